#pragma once

#include <QTest>
#include <functional>
#include <memory>

namespace lens::testing {

/// Makes a test class known under its file's name, so that one program can hold many.
bool addSuite(const char* file, std::function<std::unique_ptr<QObject>()> make);

template <class Suite>
bool addSuite(const char* file) {
    return addSuite(file, [] { return std::make_unique<Suite>(); });
}

/// `PROGRAM [SUITE [Qt Test's arguments]]`; with no suite, all of them.
int runSuites(int argc, char** argv);

}  // namespace lens::testing
