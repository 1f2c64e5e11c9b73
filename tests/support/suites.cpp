#include "tests/support/suites.h"

#include <QFileInfo>
#include <map>

namespace lens::testing {
namespace {

std::map<QString, std::function<std::unique_ptr<QObject>()>>& suites() {
    static std::map<QString, std::function<std::unique_ptr<QObject>()>> all;
    return all;
}

}  // namespace

bool addSuite(const char* file, std::function<std::unique_ptr<QObject>()> make) {
    return suites().emplace(QFileInfo(file).baseName(), std::move(make)).second;
}

int runSuites(int argc, char** argv) {
    if (argc > 1) return QTest::qExec(suites().at(argv[1])().get(), argc - 1, argv + 1);
    int failures = 0;
    for (const auto& [name, make] : suites()) failures += QTest::qExec(make().get());
    return failures;
}

}  // namespace lens::testing
