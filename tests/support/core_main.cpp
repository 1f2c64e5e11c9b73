#include <QCoreApplication>

#include "tests/support/suites.h"

/// Qt is not built with ThreadSanitizer, which so misreads how Qt Test's watchdog thread ends. The core has
/// no Qt.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" [[gnu::visibility("default"), gnu::used]] const char* __tsan_default_suppressions() {
    return "race:QWaitCondition::~QWaitCondition\ncalled_from_lib:libQt6Test.so.6\n";
}

/// QProcess's fork makes it take the parent for a child, which could start no thread.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" [[gnu::visibility("default"), gnu::used]] const char* __tsan_default_options() {
    return "die_after_fork=0";
}

int main(int argc, char** argv) {
    const QCoreApplication application(argc, argv);
    return lens::testing::runSuites(argc, argv);
}
