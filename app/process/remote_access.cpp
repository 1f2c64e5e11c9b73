#include "app/process/remote_access.h"

#include <sys/auxv.h>
#include <sys/utsname.h>

#include <cstdlib>

namespace lens {
namespace {

std::string variableOr(const char* name, const std::string& usual) {
    const char* value = std::getenv(name);
    return value != nullptr && *value != '\0' ? value : usual;
}

}  // namespace

RemoteAccess usualRemoteAccess() {
    RemoteAccess access{.ssh = variableOr("SHARDLENS_SSH", "ssh")};
    std::error_code ignored;
    const fs::path own = fs::read_symlink("/proc/self/exe", ignored);
    for (const std::string processor : {"x86_64", "aarch64"})
        access.staticPrograms[processor] =
            own.parent_path() / ".." / SHARDLENS_STATIC_DIR / ("shardlens-cli-" + processor);

    const bool isStatic = getauxval(AT_BASE) == 0;  // no loader started it
    if (utsname system{}; isStatic && uname(&system) == 0) access.staticPrograms[system.machine] = own;
    return access;
}

fs::path homeFolder() {
    return variableOr("HOME", "/");
}

fs::path cacheFolder() {
    return fs::path(variableOr("XDG_CACHE_HOME", homeFolder() / ".cache")) / "shardlens";
}

}  // namespace lens
