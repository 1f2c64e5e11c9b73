#pragma once

#include <fmt/core.h>

#include <exception>
#include <stdexcept>
#include <string>
#include <utility>

namespace lens {

/// A job cannot be done. The message says which file or tensor, what is wrong, and what to do.
class Error : public std::runtime_error {
public:
    explicit Error(const std::string& message) : std::runtime_error(message) {}

    template <class First, class... Rest>
    Error(fmt::format_string<First, Rest...> pattern, First&& first, Rest&&... rest)
        : std::runtime_error(fmt::format(pattern, std::forward<First>(first), std::forward<Rest>(rest)...)) {}
};

/// The request is malformed, whatever the checkpoint holds.
class UsageError : public Error {
public:
    using Error::Error;
};

/// The user stopped the job. Not an Error, so that code which tolerates damage does not swallow it.
class Cancelled : public std::exception {
public:
    const char* what() const noexcept override { return "Cancelled"; }
};

}  // namespace lens
