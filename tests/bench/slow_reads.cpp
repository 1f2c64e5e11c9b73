// For LD_PRELOAD: each read waits two milliseconds first, as on a network file system.

#include <dlfcn.h>
#include <unistd.h>

struct iovec;

extern "C" [[gnu::visibility("default")]] ssize_t preadv(int file, const iovec* buffers, int count,
                                                         off_t offset) {
    static const auto real = reinterpret_cast<decltype(&preadv)>(dlsym(RTLD_NEXT, "preadv"));
    usleep(2000);
    return real(file, buffers, count, offset);
}
