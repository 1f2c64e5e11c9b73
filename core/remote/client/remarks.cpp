#include "core/remote/client/remarks.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <sstream>

#include "core/base/text.h"

namespace lens::remote {

Remarks::Remarks(Descriptor pipe) : pipe_(std::move(pipe)), ending_(::eventfd(0, EFD_CLOEXEC)) {
    if (!ending_ || ::fcntl(pipe_.get(), F_SETFL, O_NONBLOCK) != 0) throwSystemError("start", "ssh");
    reader_ = std::jthread([this] {
        std::array<pollfd, 2> watched{{{pipe_.get(), POLLIN, 0}, {ending_.get(), POLLIN, 0}}};
        while (watched[1].revents == 0 && drain()) ::poll(watched.data(), watched.size(), -1);
    });
}

Remarks::~Remarks() {
    ::eventfd_write(ending_.get(), 1);
}

bool Remarks::drain() {
    constexpr size_t kPipeBytes = 64 << 10;
    constexpr size_t kMostKept = 8 << 10;
    std::string news(kPipeBytes, '\0');
    const std::scoped_lock lock(mutex_);
    const ssize_t got = ::read(pipe_.get(), news.data(), news.size());
    if (got <= 0) return got < 0 && (errno == EAGAIN || errno == EINTR);
    text_.append(news, 0, got);
    text_.erase(0, text_.size() - std::min(text_.size(), kMostKept));
    return true;
}

std::vector<std::string> Remarks::lines() {
    drain();
    const std::scoped_lock lock(mutex_);
    return trimmedLinesOf(text_);
}

void Remarks::forget() {
    drain();
    const std::scoped_lock lock(mutex_);
    text_.clear();
}

std::vector<std::string> trimmedLinesOf(std::string_view text) {
    std::istringstream stream{std::string(text)};
    std::vector<std::string> lines;
    for (std::string line; std::getline(stream, line);) {
        if (!trim(line).empty()) lines.emplace_back(trim(line));
    }
    return lines;
}

}  // namespace lens::remote
