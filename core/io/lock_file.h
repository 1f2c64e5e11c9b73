#pragma once

#include <cstdint>

#include "core/io/descriptor.h"

namespace lens {

/// Numbered locks, shared between threads, processes and the nodes of a network file system. The system
/// releases them when their holder dies, so none is ever stale.
class LockFile {
public:
    enum class Mode { Shared, Exclusive };

    /// Creates the file if needed. Empty if its folder has just been removed.
    explicit LockFile(fs::path path);

    explicit operator bool() const { return static_cast<bool>(descriptor_); }

    bool tryLock(int64_t slot, Mode mode);
    void unlock(int64_t slot) noexcept;

    /// False once an earlier holder has removed the file, which makes its locks meaningless.
    bool isStillLinked() const;

private:
    fs::path path_;
    Descriptor descriptor_;
};

}  // namespace lens
