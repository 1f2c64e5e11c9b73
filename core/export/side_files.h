#pragma once

#include "core/export/package.h"

namespace lens {

/// The only subfolder that a model folder may have.
constexpr std::string_view kTemplatesFolder = "additional_chat_templates";

/// Whether transformers reads a file of that name with a model's config and weights. Custom code aside.
bool belongsToModel(const std::string& name);

/// Some quantizers keep their settings beside config.json.
bool isQuantizationConfig(const std::string& name);

/// Which files a model folder takes from the folders around its inputs.
struct SideFileSearch {
    std::vector<fs::path> folders;  // nearest first
    fs::path runFolder;             // whose Python files are the training script's
    fs::path destination;           // where an earlier export's files are no inputs
    bool hasCustomCode = false;
    bool isQuantized = false;
    bool allowDamage = false;  // a damaged file is then left out with a warning
};

/// Each name comes from the first folder that has it, unless it would override a nearer tokenizer or chat
/// template. Reads every file, and throws for one that is damaged.
std::vector<SideFile> findSideFiles(const SideFileSearch& search, Findings& findings);

/// Reads the file, and throws if it is damaged.
SideFile soundCopyOf(const fs::path& folder, const std::string& name);

/// The bytes to write. Throws if a copy has changed since it was found.
std::string contentOf(const SideFile& file);

}  // namespace lens
