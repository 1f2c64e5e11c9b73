#pragma once

#include <filesystem>
#include <functional>

namespace lens {

/// What only a program may do, since it concerns the whole process. The library does without.
struct Host {
    /// Takes over the last descriptor of a large, removed file, and closes it so that nobody waits for its
    /// blocks to be freed.
    std::function<void(int descriptor)> closeElsewhere;
    /// Where measures are kept between runs. With none, they are not.
    std::filesystem::path cacheFolder;
};

}  // namespace lens
