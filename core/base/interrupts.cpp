#include "core/base/interrupts.h"

#include <pthread.h>

#include <csignal>

namespace lens {

Interrupts::Interrupts(std::function<void()> onInterrupt) {
    // Both then show as a failed write, which is reported and cleaned up like any other.
    std::signal(SIGXFSZ, SIG_IGN);
    std::signal(SIGPIPE, SIG_IGN);

    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    struct sigaction hangUp {};
    sigaction(SIGHUP, nullptr, &hangUp);
    if (hangUp.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);  // nohup must keep its meaning
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);

    watcher_ = std::jthread([signals, call = std::move(onInterrupt)](const std::stop_token& stop) {
        for (int signal = 0; sigwait(&signals, &signal) == 0 && !stop.stop_requested();) call();
    });
}

Interrupts::~Interrupts() {
    watcher_.request_stop();
    pthread_kill(watcher_.native_handle(), SIGINT);
}

}  // namespace lens
