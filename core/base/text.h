#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lens {

/// "14.8 GB", in powers of 1000.
std::string formatBytes(int64_t bytes);

/// "1.24 B", "67.6 K", "689".
std::string formatCount(int64_t count);

/// "128,256".
std::string formatExact(int64_t count);

/// "0.4 s", "2 min 5 s".
std::string formatDuration(double seconds);

/// "2026-03-14 09:26", in local time, of seconds since 1970.
std::string formatDate(int64_t seconds);

/// "1 rank", "8 ranks".
std::string plural(int64_t count, std::string_view noun);

/// "a, b, c and 4 more".
std::string listNames(const std::vector<std::string>& names, size_t most = 5);

std::string separatedBy(const std::vector<std::string>& words, std::string_view separator);
std::string_view trim(std::string_view text);
std::string lowerCase(std::string_view text);
std::string replaceAll(std::string_view text, std::string_view from, std::string_view to);

/// A whole string of decimal digits, or nothing.
std::optional<int64_t> parseDigits(std::string_view text);

/// Orders "layers.9" before "layers.10".
bool naturalLess(std::string_view a, std::string_view b);

/// Spells out control characters and line breaks, so that a name can neither drive a terminal nor forge a
/// line.
std::string printable(std::string_view text);

/// One word for a POSIX shell.
std::string shellQuote(std::string_view word);

/// A string in Python.
std::string pythonLiteral(const std::string& text);

}  // namespace lens
