// The least that any converter must do: two threads pread the masters in 1 MiB chunks, round, and pwrite
// once.
//   bench-floor MASTERS.txt OUT bf16|fp32 sync|no-sync

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <fstream>
#include <iomanip>
#include <map>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr int64_t kChunkBytes = 1 << 20;

struct Chunk {
    int file;
    int64_t offset;
    int64_t bytes;
    int64_t bytesBefore;
};

std::vector<Chunk> chunksListedIn(const char* path) {
    std::vector<Chunk> chunks;
    std::ifstream list(path);
    std::map<std::string, int> files;
    std::string name;
    for (int64_t offset = 0, bytes = 0, before = 0; list >> std::quoted(name) >> offset >> bytes;
         before += bytes) {
        if (!files.contains(name)) files[name] = open(name.c_str(), O_RDONLY);
        const int file = files[name];
        for (int64_t done = 0; done < bytes; done += kChunkBytes)
            chunks.push_back({file, offset + done, std::min(kChunkBytes, bytes - done), before + done});
    }
    return chunks;
}

}  // namespace

int main(int argc, char** argv) {
    if (argc != 5) return 2;
    const std::vector<Chunk> chunks = chunksListedIn(argv[1]);
    const int out = open(argv[2], O_WRONLY | O_CREAT | O_TRUNC, 0644);
    const int shrink = std::string(argv[3]) == "bf16" ? 2 : 1;
    std::atomic<size_t> next = 0;
    std::atomic<bool> failed = false;
    const auto work = [&] {
        std::vector<uint32_t> floats(kChunkBytes / 4);
        std::vector<uint16_t> halves(floats.size());
        for (size_t index = next++; index < chunks.size(); index = next++) {
            const Chunk& chunk = chunks[index];
            if (pread(chunk.file, floats.data(), chunk.bytes, chunk.offset) != chunk.bytes) failed = true;
            for (int64_t i = 0, count = shrink == 2 ? chunk.bytes / 4 : 0; i < count; ++i)
                halves[i] = (floats[i] + 0x7fff + (floats[i] >> 16 & 1)) >> 16;
            const void* bytes = shrink == 2 ? static_cast<void*>(halves.data()) : floats.data();
            if (pwrite(out, bytes, chunk.bytes / shrink, chunk.bytesBefore / shrink) != chunk.bytes / shrink)
                failed = true;
        }
    };
    std::thread helper(work);
    work();
    helper.join();
    return failed || (std::string(argv[4]) == "sync" && fsync(out) != 0) ? 1 : 0;
}
