#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace lens::testing {

/// While it lives, sees each system call by which the core touches a file, and may fail it.
/// Flushes are seen but skipped, as thousands would take minutes.
class FaultInjector {
public:
    /// Returns an errno to fail the call with, or 0. For one thread at a time.
    using Hook = std::function<int(const std::string& call)>;

    explicit FaultInjector(Hook hook);
    FaultInjector(const FaultInjector&) = delete;
    FaultInjector& operator=(const FaultInjector&) = delete;
    ~FaultInjector();
};

/// By the core, in this process.
int64_t bytesReadSoFar();

}  // namespace lens::testing
