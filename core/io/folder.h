#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/io/descriptor.h"

namespace lens {

/// The names in a folder, in natural order; none if there is no such folder.
std::vector<std::string> listFolder(const fs::path& folder);

/// The same, with "folder/name" for all that is below each real subfolder, in place of that folder.
std::vector<std::string> listFilesBelow(const fs::path& folder);

/// These two follow links.
bool isFolder(const fs::path& path);
bool isFile(const fs::path& path);

/// True for a dangling link too.
bool nameExists(const fs::path& path);

/// Whether joining `name` to a folder gives a direct child of that folder.
bool isPlainName(std::string_view name);

/// Plain names with slashes between them, and so a path that leads nowhere but down.
bool isNameBelowFolder(std::string_view name);

/// Absolute, without dots or a trailing slash. Links are resolved only where ".." would otherwise mislead.
fs::path tidyPath(const fs::path& path);

/// False if it was there already.
bool makeFolder(const fs::path& folder);

void movePath(const fs::path& from, const fs::path& to);

/// Removes a file or a whole folder, never following links. An absent path is fine.
void removeTree(const fs::path& path);

void removeFolderIfEmpty(const fs::path& folder) noexcept;
void flushFolder(const fs::path& folder);

/// The space left on the disk where `path` is, or would be created.
int64_t freeBytesAt(const fs::path& path);

}  // namespace lens
