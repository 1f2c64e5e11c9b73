#pragma once

#include <vector>

#include "core/formats/storage.h"

namespace lens {

/// Reads only the central directory, and gives each entry as a storage under its name.
///
/// Written here because zip libraries stream an entry's bytes but do not say where in the file they lie,
/// and positioned reads from many threads need just that.
std::vector<StoragePtr> readZipDirectory(const InputFilePtr& file);
/// The same for a zip that is only those bytes of the file.
std::vector<StoragePtr> readZipDirectory(const InputFilePtr& file, Range zip);

/// Throws if the file does not end as a zip does. Much cheaper than reading the directory.
void verifyZipIsComplete(const InputFile& file);

/// A small entry's bytes, checked against its CRC.
std::string readZipEntry(const Storage& entry, int64_t mostBytes);

/// For a number that is carried over, and so must not go unchecked. Throws if its CRC does not match.
void requireSoundEntry(const Storage& entry);

}  // namespace lens
