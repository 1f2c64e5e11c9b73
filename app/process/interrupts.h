#pragma once

#include <functional>
#include <thread>

namespace lens {

/// Turns Ctrl-C, SIGTERM and a lost terminal into a call on an ordinary thread, so that a job can clean up.
/// For a program's main, once.
class Interrupts {
public:
    explicit Interrupts(std::function<void()> onInterrupt);
    Interrupts(const Interrupts&) = delete;
    Interrupts& operator=(const Interrupts&) = delete;
    ~Interrupts();

private:
    std::jthread watcher_;
};

}  // namespace lens
