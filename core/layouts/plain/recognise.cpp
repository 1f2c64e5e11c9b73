#include <algorithm>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/weight_names.h"
#include "core/io/folder.h"
#include "core/layouts/plain/plain.h"
#include "core/layouts/plain/shards.h"
#include "core/layouts/runs.h"

namespace lens::plain {
namespace {

bool mayHoldWeights(const std::string& name) {
    return name[0] != '.' && !isTrainingStateName(name) && (hasWeightsExtension(name) || isIndexName(name));
}

/// Empty if there are none.
fs::path weightsIn(const fs::path& folder) {
    for (const std::string_view name : kEntryFiles) {
        if (nameExists(folder / name)) return folder / name;
    }
    std::vector<std::string> names = listFolder(folder);
    std::erase_if(names,
                  [&](const std::string& name) { return !mayHoldWeights(name) || !isFile(folder / name); });
    if (std::ranges::any_of(names, isIndexName)) {
        std::erase_if(names, [](const std::string& name) { return indexOfShard(name).has_value(); });
    }
    if (names.empty()) return {};
    if (const auto index = indexOfShard(names[0])) {
        throw Error(Code::NoCheckpoint,
                    "{} holds shards such as {} but not their index, {}: "
                    "the export or copy is unfinished. Run it again.",
                    folder.string(), names[0], *index)
            .inFile(folder / *index);
    }
    if (names.size() > 1) {
        throw Error(Code::NoCheckpoint, "{} holds several weights files: {}. Open one of them.",
                    folder.string(), listNames(names))
            .inFile(folder);
    }
    return folder / names[0];
}

Match recogniseFolder(const fs::path& folder) {
    if (fs::path weights = weightsIn(folder); !weights.empty()) return {std::move(weights)};
    std::vector<std::string> saves = lightningSavesIn(folder);
    if (saves.empty()) saves = lightningFilesIn(folder);
    return saves.empty() ? Match{} : newestSave(folder, saves);
}

}  // namespace

Match recognise(const fs::path& path) {
    if (isFolder(path)) return recogniseFolder(path);
    return {indexNaming(path).value_or(path)};
}

}  // namespace lens::plain
