#include "core/numeric/arithmetic.h"

#include <dlfcn.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

/// The plug-in's entry point; present from the start only in the library, which links libtorch anyway.
extern "C" [[gnu::weak]] const lens::Arithmetic* shardlensTorchArithmetic();

namespace lens {
namespace {

const Arithmetic* loadTorchPlugin() {
    if (&shardlensTorchArithmetic != nullptr) return shardlensTorchArithmetic();
#ifdef SHARDLENS_PLUGIN_FROM_BIN
    std::error_code ignored;
    const auto plugin =
        std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path() / SHARDLENS_PLUGIN_FROM_BIN;
    void* library = dlopen(plugin.c_str(), RTLD_LAZY | RTLD_LOCAL);
    void* entry = library != nullptr ? dlsym(library, "shardlensTorchArithmetic") : nullptr;
    return entry != nullptr ? reinterpret_cast<const Arithmetic* (*)()>(entry)() : nullptr;
#else
    return nullptr;  // a static program cannot load one
#endif
}

}  // namespace

void Moments::merge(const Moments& other) {
    if (other.count == 0) return;
    const double otherShare = static_cast<double>(other.count) / static_cast<double>(count + other.count);
    const double step = other.mean - mean;
    squaredDeviations += other.squaredDeviations + step * static_cast<double>(count) * otherShare * step;
    mean += step * otherShare;
    count += other.count;
    min = std::min(min, other.min);
    max = std::max(max, other.max);
}

double Moments::deviation() const {
    return count > 0 ? std::sqrt(squaredDeviations / static_cast<double>(count)) : 0;
}

double Moments::norm() const {
    return std::hypot(std::sqrt(squaredDeviations), mean * std::sqrt(static_cast<double>(count)));
}

const Arithmetic* torchArithmetic() {
    static const Arithmetic* const loaded = loadTorchPlugin();
    return loaded;
}

const Arithmetic& arithmetic() {
    const Arithmetic* torch = torchArithmetic();
    return torch != nullptr ? *torch : plainArithmetic();
}

}  // namespace lens
