#include "app/process/interrupts.h"

#include <semaphore.h>

#include <cerrno>
#include <csignal>

namespace lens {
namespace {

sem_t interruptsSeen;  // posting is one of the few things that a handler may do

/// A handler, unlike a blocked or ignored signal, is not passed on to the programs that we start.
void handle(int signal, void (*handler)(int)) {
    struct sigaction action {};
    action.sa_handler = handler;
    action.sa_flags = SA_RESTART;
    sigaction(signal, &action, nullptr);
}

void postInterrupt(int /*signal*/) {
    const int saved = errno;
    sem_post(&interruptsSeen);
    errno = saved;
}

}  // namespace

Interrupts::Interrupts(std::function<void()> onInterrupt) {
    // Both then show as a failed write, which is reported and cleaned up like any other.
    for (const int signal : {SIGXFSZ, SIGPIPE}) handle(signal, [](int /*signal*/) {});

    sem_init(&interruptsSeen, 0, 0);
    for (const int signal : {SIGINT, SIGTERM}) handle(signal, postInterrupt);
    struct sigaction hangUp {};
    sigaction(SIGHUP, nullptr, &hangUp);
    if (hangUp.sa_handler != SIG_IGN) handle(SIGHUP, postInterrupt);  // nohup must keep its meaning

    watcher_ = std::jthread([call = std::move(onInterrupt)](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
            if (sem_wait(&interruptsSeen) == 0 && !stop.stop_requested()) call();
        }
    });
}

Interrupts::~Interrupts() {
    watcher_.request_stop();
    sem_post(&interruptsSeen);
}

}  // namespace lens
