#include "core/io/text_file.h"

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/io/input_file.h"

namespace lens {

std::string readWholeFile(const fs::path& path) {
    const InputFile file(path);
    if (file.size() > limits::kTextFileBytes) {
        throw Error("{} has {}; the limit for such a file is {}.", path.string(), formatBytes(file.size()),
                    formatBytes(limits::kTextFileBytes));
    }
    return file.read(0, file.size());
}

std::string readTextFile(const fs::path& path) {
    std::string bytes = readWholeFile(path);
    if (bytes.starts_with("\xef\xbb\xbf")) return bytes.substr(3);
    const bool littleEndian = bytes.starts_with("\xff\xfe");
    if (!littleEndian && !bytes.starts_with("\xfe\xff")) return bytes;

    std::u16string units;
    for (size_t at = 2; at + 1 < bytes.size(); at += 2) {
        const auto first = static_cast<unsigned char>(bytes[at]);
        const auto second = static_cast<unsigned char>(bytes[at + 1]);
        units += static_cast<char16_t>(littleEndian ? second << 8 | first : first << 8 | second);
    }
    try {
        return fs::path(units).string();  // the standard's one remaining converter from UTF-16
    } catch (const fs::filesystem_error&) {
        throw Error("{} starts as UTF-16 text but is not. Save it as UTF-8.", path.string());
    }
}

}  // namespace lens
