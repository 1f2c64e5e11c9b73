#include "core/io/folder_walk.h"

#include <deque>

#include "core/base/error.h"
#include "core/io/folder.h"

namespace lens {

void walkFolders(const fs::path& top, WalkBounds most, Job& job,
                 const std::function<bool(const fs::path& folder)>& visit) {
    std::deque<std::pair<fs::path, int>> waiting{{top, 0}};
    for (int visited = 0; !waiting.empty() && visited < most.folders; ++visited, waiting.pop_front()) {
        job.throwIfCancelled();
        const auto& [folder, depth] = waiting.front();
        try {
            if (!visit(folder) || depth == most.depth) continue;
            for (const std::string& name : listFolder(folder)) {
                if (!name.starts_with('.') && isFolder(folder / name))
                    waiting.emplace_back(folder / name, depth + 1);
            }
        } catch (const Error&) {
            continue;  // it is closed to us
        }
    }
}

}  // namespace lens
