#include <QCoreApplication>

#include "tests/support/suites.h"

int main(int argc, char** argv) {
    const QCoreApplication application(argc, argv);
    return lens::testing::runSuites(argc, argv);
}
