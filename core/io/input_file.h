#pragma once

#include <sys/uio.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "core/io/descriptor.h"

namespace lens {

/// Enough of a file's status to notice that it was replaced or rewritten.
struct FileIdentity {
    uint64_t device = 0;
    uint64_t inode = 0;
    int64_t bytes = 0;
    int64_t modifiedNs = 0;
    int64_t changedNs = 0;

    /// Follows links. Nothing if there is no such file.
    static std::optional<FileIdentity> of(const fs::path& path);

    bool operator==(const FileIdentity&) const = default;
};

/// A file that any thread may read at any offset.
///
/// The first files opened keep their descriptors, up to half the process's limit; the rest reopen for each
/// read. ZeRO-3 cycles through all ranks, so a least-recently-used cache would never hit. Nothing is mapped:
/// trainers rotate checkpoints, and a truncated mapping kills the process.
class InputFile {
public:
    explicit InputFile(fs::path path);
    InputFile(const InputFile&) = delete;
    InputFile& operator=(const InputFile&) = delete;
    ~InputFile();

    const fs::path& path() const { return path_; }
    const FileIdentity& identity() const { return identity_; }
    int64_t size() const { return identity_.bytes; }

    void read(int64_t offset, std::span<std::byte> into) const;
    std::string read(int64_t offset, int64_t bytes) const;

    /// Throws if the path no longer leads to the bytes that were opened.
    void verifyUnchanged() const;

    /// Holds the file open across several reads.
    class Reader {
    public:
        explicit Reader(const InputFile& file);

        /// Fills the buffers, which it may alter, from consecutive bytes.
        void read(int64_t offset, std::span<iovec> buffers) const;

    private:
        const InputFile& file_;
        Descriptor reopened_;
    };

private:
    [[noreturn]] void throwChanged() const;

    fs::path path_;
    FileIdentity identity_;
    Descriptor kept_;
};

using InputFilePtr = std::shared_ptr<const InputFile>;

inline InputFilePtr openInput(const fs::path& path) {
    return std::make_shared<const InputFile>(path);
}

}  // namespace lens
