#include "core/io/text_file.h"

#include <codecvt>
#include <locale>
#include <optional>
#include <stdexcept>

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/io/input_file.h"

namespace lens {
namespace {

// <codecvt> is deprecated with no successor, and iconv needs modules that a static program cannot load.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

/// The byte-order mark at the front says which order the bytes have.
std::optional<std::string> decodeUtf16(std::string_view bytes) {
    constexpr char32_t kLastCharacter = 0x10ffff;
    std::wstring_convert<std::codecvt_utf16<char32_t, kLastCharacter, std::consume_header>, char32_t> utf16;
    std::wstring_convert<std::codecvt_utf8<char32_t>, char32_t> utf8;
    bytes.remove_suffix(bytes.size() % 2);  // a line break that some other tool appended
    try {
        const std::u32string characters = utf16.from_bytes(bytes.data(), bytes.data() + bytes.size());
        if (utf16.converted() != bytes.size()) return std::nullopt;
        return utf8.to_bytes(characters);
    } catch (const std::range_error&) {
        return std::nullopt;
    }
}

#pragma GCC diagnostic pop

}  // namespace

std::string readWholeFile(const fs::path& path) {
    const InputFile file(path);
    if (file.size() > limits::kTextFileBytes) {
        throw Error(Code::PastLimit, "{} has {}; the limit for such a file is {}.", path.string(),
                    formatBytes(file.size()), formatBytes(limits::kTextFileBytes))
            .inFile(path);
    }
    return file.read(0, file.size());
}

std::string readTextFile(const fs::path& path) {
    std::string bytes = readWholeFile(path);
    if (bytes.starts_with("\xef\xbb\xbf")) return bytes.substr(3);
    if (!bytes.starts_with("\xff\xfe") && !bytes.starts_with("\xfe\xff")) return bytes;

    if (auto text = decodeUtf16(bytes)) return std::move(*text);
    throw Error(Code::BadConfig, "{} starts as UTF-16 text but is not. Save it as UTF-8.", path.string())
        .inFile(path);
}

}  // namespace lens
