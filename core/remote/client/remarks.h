#pragma once

#include <mutex>
#include <thread>

#include "core/io/descriptor.h"

namespace lens::remote {

/// Keeps the end of what ssh writes to its standard error, which it drains so that ssh never has to wait.
class Remarks {
public:
    explicit Remarks(Descriptor pipe);
    Remarks(const Remarks&) = delete;
    Remarks& operator=(const Remarks&) = delete;
    ~Remarks();

    /// The lines since the last `forget`, the last of which may be unfinished.
    std::vector<std::string> lines();
    void forget();

private:
    /// False once the pipe has ended.
    bool drain();

    Descriptor pipe_;
    Descriptor ending_;
    std::mutex mutex_;
    std::string text_;
    std::jthread reader_;
};

/// Without the empty ones.
std::vector<std::string> trimmedLinesOf(std::string_view text);

}  // namespace lens::remote
