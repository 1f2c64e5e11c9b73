#include "core/export/side_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/base/error.h"
#include "core/base/patterns.h"
#include "core/export/tokenizer_files.h"
#include "core/formats/receipt.h"
#include "core/io/folder.h"
#include "core/io/text_file.h"

namespace lens {
namespace {

bool isCustomCode(const std::string& name) {
    return name.ends_with(".py") && name[0] != '.' && !name.starts_with("zero_to_");
}

/// Null if the folder has none that can be read. Copying it then says what is wrong.
Json tokenizerConfigIn(const fs::path& folder) {
    try {
        return readJsonFile(folder / "tokenizer_config.json");
    } catch (const Error&) {
        return nullptr;
    }
}

std::vector<std::string> wantedNamesIn(const fs::path& folder, bool takesCode, bool isQuantized) {
    std::vector<std::string> names = listFolder(folder);
    std::erase_if(names, [&](const std::string& name) {
        return !belongsToModel(name) && !(takesCode && isCustomCode(name)) &&
               !(isQuantized && isQuantizationConfig(name));
    });
    for (const std::string& name : listFolder(folder / kTemplatesFolder)) {
        if (name.ends_with(".jinja") && name[0] != '.')
            names.push_back(fmt::format("{}/{}", kTemplatesFolder, name));
    }
    std::erase_if(names, [&](const std::string& name) { return isFolder(folder / name); });
    return names;
}

/// Those of its files that nobody has edited since.
std::set<std::string> namesOfExportIn(const fs::path& folder) {
    std::set<std::string> names;
    for (const Receipt& receipt : usableReceiptsIn(folder)) {
        for (const Receipt::File& listed : receipt.files) {
            if (listed.isUneditedTextIn(folder)) names.insert(listed.name);
        }
    }
    return names;
}

void refuseDamagedSideFile(const fs::path& path, const std::string& bytes) {
    const bool mayBeEmpty =
        path.extension() == ".py" || path.extension() == ".jinja" || path.filename() == "merges.txt";
    if (bytes.starts_with("version https://git-lfs")) {
        throw Error(Code::DamagedFile,
                    "{} is a Git LFS pointer, not the data. Run `git lfs pull` in its repository.",
                    path.string());
    }
    if (bytes.empty() ? !mayBeEmpty : bytes.find_first_not_of('\0') == std::string::npos) {
        throw Error(Code::DamagedFile,
                    "{} is empty, or all zeros: its save or copy was interrupted. Copy it again.",
                    path.string());
    }
    // Most are strict JSON, which takes no memory to check.
    if (path.extension() == ".json" && !JsonTable::accept(bytes)) readJsonFile(path);
}

}  // namespace

/// A list of what belongs, since a list of training state could never be complete.
bool belongsToModel(const std::string& name) {
    static const Patterns kKnown({
        R"((generation|\w*processor|feature_extractor)_config\.json$)",
        R"((\w*tokenizer\w*|special_tokens_map|added_tokens|\w*vocab|tekken|normalizer)\.(json|txt|model|bpe)$)",
        R"(tokenizer\.model\.v\w+$|merges\.txt$|bpe\.codes$|[^.].*\.(model|spm|tiktoken)$)",
        R"(chat_template\.(jinja|json)$)",
        R"((modeling|configuration|tokenization|\w*processing|feature_extraction|generation)_\w+\.py$)",
    });
    return kKnown.matches(name);
}

bool isQuantizationConfig(const std::string& name) {
    static const Patterns kKnown(
        {R"(((hf_)?quant|quantize|quantization)_config\.json$|(quantization_|quanto_q)map\.json$)"});
    return kKnown.matches(name);
}

std::vector<SideFile> findSideFiles(const SideFileSearch& search, Findings& findings) {
    std::vector<SideFile> copies;
    std::set<std::string> taken;
    TokenizerFiles tokenizer;
    for (const fs::path& folder : search.folders) {
        std::error_code ignored;
        const std::set<std::string> exported = fs::equivalent(folder, search.destination, ignored)
                                                   ? namesOfExportIn(folder)
                                                   : std::set<std::string>();
        const Json tokenizerConfig =
            exported.contains("tokenizer_config.json") ? Json() : tokenizerConfigIn(folder);
        const bool takesCode =
            (search.hasCustomCode || tokenizerConfig.contains("auto_map")) && folder != search.runFolder;
        std::vector<std::string> names = wantedNamesIn(folder, takesCode, search.isQuantized);
        std::erase_if(names, [&](const std::string& name) { return exported.contains(name); });
        tokenizer.sift(folder, tokenizerConfig, names);

        for (const std::string& name : names) {
            if (!taken.insert(name).second) continue;
            try {
                copies.push_back(soundCopyOf(folder, name));
            } catch (const Error& error) {
                if (!search.allowDamage) throw error.inFile(folder / name).withRemedy(Remedy::AllowDamage);
                findings.push_back(
                    error.inFile(folder / name).finding().asWarning().withLines("It is left out."));
            }
        }
    }
    if (const auto text = tokenizer.templateToAdd(); text && !taken.contains("chat_template.jinja"))
        copies.push_back(SideFile::with("chat_template.jinja", *text));
    return copies;
}

SideFile soundCopyOf(const fs::path& folder, const std::string& name) {
    const fs::path path = folder / name;
    const std::string bytes = readWholeFile(path);
    refuseDamagedSideFile(path, bytes);
    return {.name = name, .copyOf = path, .bytes = std::ssize(bytes), .crc = crc32Of(bytes)};
}

std::string contentOf(const SideFile& file) {
    if (file.copyOf.empty()) return file.content;
    std::string bytes = readWholeFile(file.copyOf);
    if (std::ssize(bytes) == file.bytes && crc32Of(bytes) == file.crc) return bytes;
    throw Error(Code::ChangedInput, "{} was changed during the export. Run it again.", file.copyOf.string())
        .inFile(file.copyOf);
}

}  // namespace lens
