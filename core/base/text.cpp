#include "core/base/text.h"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

namespace lens {
namespace {

constexpr std::string_view kDigits = "0123456789";

std::string withUnit(int64_t amount, const std::array<std::string_view, 5>& units) {
    double value = static_cast<double>(amount) / 1000;
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < units.size(); ++unit) value /= 1000;
    int decimals = 0;
    if (value < 99.95) decimals = value < 9.995 ? 2 : 1;
    return fmt::format("{:.{}f} {}", value, decimals, units[unit]);
}

bool isDigit(char c) {
    return c >= '0' && c <= '9';
}

/// Removes the leading number from `text` and returns it without its leading zeros.
std::string_view takeNumber(std::string_view& text) {
    const std::string_view digits = text.substr(0, text.find_first_not_of(kDigits));
    text.remove_prefix(digits.size());
    return digits.substr(std::min(digits.find_first_not_of('0'), digits.size()));
}

}  // namespace

std::string formatBytes(int64_t bytes) {
    return bytes < 1000 ? fmt::format("{} B", bytes) : withUnit(bytes, {"KB", "MB", "GB", "TB", "PB"});
}

std::string formatCount(int64_t count) {
    return count < 1000 ? std::to_string(count) : withUnit(count, {"K", "M", "B", "T", "Q"});
}

std::string formatExact(int64_t count) {
    std::string text = std::to_string(count);
    for (int64_t at = std::ssize(text) - 3; at > (count < 0 ? 1 : 0); at -= 3) text.insert(at, ",");
    return text;
}

std::string formatDuration(double seconds) {
    if (seconds < 9.95) return fmt::format("{:.1f} s", seconds);
    const int64_t whole = std::llround(seconds);
    if (whole < 60) return fmt::format("{} s", whole);
    if (whole < 3600) return fmt::format("{} min {} s", whole / 60, whole % 60);
    return fmt::format("{} h {} min", whole / 3600, whole % 3600 / 60);
}

std::string formatDate(int64_t seconds) {
    return fmt::format("{:%F %R}", fmt::localtime(seconds));
}

std::string plural(int64_t count, std::string_view noun) {
    return fmt::format("{} {}{}", formatExact(count), noun, count == 1 ? "" : "s");
}

std::string listNames(const std::vector<std::string>& names, size_t most) {
    if (names.size() <= most + 1) return separatedBy(names, ", ");
    return fmt::format("{} and {} more", fmt::join(names.data(), names.data() + most, ", "),
                       names.size() - most);
}

std::string separatedBy(const std::vector<std::string>& words, std::string_view separator) {
    return fmt::format("{}", fmt::join(words, separator));
}

std::string_view trim(std::string_view text) {
    constexpr std::string_view kBlanks = " \t\r\n";
    text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
    return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::string lowerCase(std::string_view text) {
    std::string lower(text);
    for (char& c : lower) {
        if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
    }
    return lower;
}

std::string replaceAll(std::string_view text, std::string_view from, std::string_view to) {
    std::string replaced;
    for (size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
        replaced.append(text.substr(0, at)).append(to);
        text.remove_prefix(at + from.size());
    }
    return replaced.append(text);
}

std::optional<int64_t> parseDigits(std::string_view text) {
    int64_t value = 0;
    if (text.empty() || !std::ranges::all_of(text, isDigit)) return std::nullopt;
    if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc{}) return std::nullopt;
    return value;
}

bool naturalLess(std::string_view a, std::string_view b) {
    while (!a.empty() && !b.empty()) {
        if (isDigit(a[0]) && isDigit(b[0])) {
            const std::string_view x = takeNumber(a);
            const std::string_view y = takeNumber(b);
            if (x != y) return x.size() == y.size() ? x < y : x.size() < y.size();
        } else {
            if (a[0] != b[0]) return static_cast<unsigned char>(a[0]) < static_cast<unsigned char>(b[0]);
            a.remove_prefix(1);
            b.remove_prefix(1);
        }
    }
    return a.size() < b.size();
}

std::string printable(std::string_view text) {
    std::string safe;
    for (size_t at = 0; at < text.size(); ++at) {
        const auto byte = static_cast<unsigned char>(text[at]);
        const auto next = static_cast<unsigned char>(at + 1 < text.size() ? text[at + 1] : '\0');
        if (byte < 0x20 || byte == 0x7f) {
            safe += fmt::format("\\x{:02x}", byte);
        } else if (byte == 0xc2 && next >= 0x80 && next < 0xa0) {  // the C1 controls, in UTF-8
            safe += fmt::format("\\u00{:02x}", next);
            ++at;
        } else if (const std::string_view three = text.substr(at, 3);
                   three == "\u2028" || three == "\u2029") {
            safe += three == "\u2028" ? "\\u2028" : "\\u2029";  // Python's splitlines breaks at these too
            at += 2;
        } else {
            safe += text[at];
        }
    }
    return safe;
}

std::string shellQuote(std::string_view word) {
    const auto isPlain = [](char c) {
        return isDigit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
               std::string_view("_-./=:,+@%").find(c) != std::string_view::npos;
    };
    if (!word.empty() && std::ranges::all_of(word, isPlain)) return std::string(word);
    return fmt::format("'{}'", replaceAll(word, "'", R"('\'')"));
}

std::string pythonLiteral(const std::string& text) {
    return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace lens
