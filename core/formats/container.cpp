#include "core/formats/container.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/text.h"

namespace lens {
namespace {

[[noreturn]] void throwAbout(const InputFile& file, Code code, std::string_view fault) {
    throw Error(code, "{} {}", file.path().string(), fault).inFile(file.path());
}

/// Says what a file is instead of weights, as far as its first bytes tell.
[[noreturn]] void throwOtherContent(const InputFile& file, std::string_view head) {
    if (head.starts_with("version https://git-lfs")) {
        throwAbout(file, Code::DamagedFile,
                   "is a Git LFS pointer, not the data. Run `git lfs pull` in its repository.");
    }
    if (head.find_first_not_of('\0') == std::string::npos) {
        throwAbout(file, Code::DamagedFile,
                   "starts with zeros where a header should be: its save or download never finished. "
                   "Copy it again, or use an earlier step.");
    }
    if (std::string_view("PK\3\4").starts_with(head) || (head[0] == '\x80' && head.size() < 16)) {
        throwTruncated(file, "it ends inside its header");
    }
    if (trim(head).starts_with('<')) {
        throwAbout(file, Code::DamagedFile, "is a web page, not weights. Download it again.");
    }
    throwAbout(file, Code::NoCheckpoint,
               "is not a checkpoint: expected a file written by torch.save or safetensors, "
               "found other content. Choose the checkpoint's folder or a weights file.");
}

}  // namespace

Container detectContainer(const InputFile& file) {
    if (file.size() == 0) {
        throwAbout(file, Code::DamagedFile,
                   "is empty (0 bytes): its save or copy was interrupted, often by a full disk. "
                   "Copy it again, or use an earlier step.");
    }
    constexpr std::string_view kLegacyMagic = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
    constexpr size_t kSafetensorsBrace = 8;
    const std::string head = file.read(0, std::min<int64_t>(file.size(), 64));
    if (head.starts_with("PK\3\4")) return Container::TorchZip;
    if (head[0] == '\x80' && head.find(kLegacyMagic) != std::string::npos) return Container::TorchLegacy;
    if (head.size() > kSafetensorsBrace && head[kSafetensorsBrace] == '{' &&
        head[kSafetensorsBrace - 1] == '\0') {
        return Container::Safetensors;
    }
    throwOtherContent(file, head);
}

void throwTruncated(const InputFile& file, std::string_view evidence) {
    throwAbout(file, Code::DamagedFile,
               fmt::format("is truncated at {} bytes: {}. Copy it again, or use an earlier step.",
                           formatExact(file.size()), evidence));
}

void throwCorrupt(const InputFile& file, std::string_view evidence) {
    throwAbout(file, Code::DamagedFile,
               fmt::format("cannot be read: {}. Copy it again, or use an earlier step.", evidence));
}

}  // namespace lens
