#include "core/numeric/arithmetic.h"

#include <dlfcn.h>

#include <filesystem>

/// The plug-in's entry point; present from the start only in the library, which links libtorch anyway.
extern "C" [[gnu::weak]] const lens::Arithmetic* shardlensTorchArithmetic();

namespace lens {
namespace {

ArithmeticChoice chooseArithmetic() {
    if (&shardlensTorchArithmetic != nullptr) return {*shardlensTorchArithmetic()};
#ifdef SHARDLENS_PLUGIN_FROM_BIN
    std::error_code ignored;
    const auto programs = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
    void* library = dlopen((programs / SHARDLENS_PLUGIN_FROM_BIN).c_str(), RTLD_LAZY | RTLD_LOCAL);
    void* entry = library != nullptr ? dlsym(library, "shardlensTorchArithmetic") : nullptr;
    if (entry == nullptr) return {plainArithmetic(), std::string("its plug-in did not load: ") + dlerror()};
    return {*reinterpret_cast<const Arithmetic* (*)()>(entry)()};
#else
    return {plainArithmetic(), "the static program does not include it"};
#endif
}

}  // namespace

const ArithmeticChoice& chosenArithmetic() {
    static const ArithmeticChoice choice = chooseArithmetic();
    return choice;
}

}  // namespace lens
