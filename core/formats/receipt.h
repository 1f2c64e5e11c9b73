#pragma once

#include <string>
#include <vector>

#include "core/formats/json.h"
#include "core/values/proof.h"

namespace lens {

/// What an export says of itself, in the folder that it wrote. docs/proofs.md has the format.
struct Receipt {
    struct File {
        std::string name;  // below the receipt's folder
        int64_t bytes = 0;
        uint32_t crc = 0;

        /// For a config or a tokenizer file. False for one that is too large to be either.
        bool isUneditedTextIn(const fs::path& folder) const;
        bool operator==(const File&) const = default;
    };

    std::string kind;  // a folder may hold one export of each: "model", "adapter" and "universal"
    Json source;
    Json options;
    std::vector<File> files;
    std::vector<Proof> proofs;

    /// Null if it lists no such file.
    const File* find(std::string_view name) const;
};

/// At least one. Throws Malformed.
std::vector<Receipt> parseReceipts(std::string_view text);

/// None if the folder has no receipt. Throws if it has one that cannot be used.
std::vector<Receipt> readReceipts(const fs::path& folder);
/// The same, but none for one that cannot be used.
std::vector<Receipt> usableReceiptsIn(const fs::path& folder);

/// The file for the newest export, which is first, and for those of other kinds beside it.
std::string formatReceipts(const std::vector<Receipt>& receipts);

}  // namespace lens
