// consumer CHECKPOINT OUT: exports a checkpoint, and fails unless the export reads back the same.

#include <shardlens/shardlens.h>

#include <iostream>

int main(int argc, char** argv) {
    if (argc != 3) return 2;
    try {
        const shardlens::Checkpoint checkpoint(argv[1]);
        checkpoint.exportTo(argv[2]);
        const shardlens::Checkpoint exported(argv[2]);
        for (const auto& [name, tensor] : checkpoint.readAll(at::kBFloat16)) {
            if (!tensor.equal(exported.read(name, at::kBFloat16))) return 1;
        }
        std::cout << checkpoint.tensors().size() << " tensors read back the same\n";
    } catch (const shardlens::Error& error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}
