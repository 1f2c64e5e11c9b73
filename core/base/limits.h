#pragma once

#include <cstdint>

/// Bounds on untrusted input, each well above real use. docs/promises.md lists them for users.
namespace lens::limits {

constexpr int64_t kMiB = int64_t{1} << 20;

constexpr int64_t kPickleBytes = 256 * kMiB;
constexpr int64_t kPickleValues = 16'000'000;
constexpr int64_t kChunks = 20'000'000;
constexpr int64_t kMetadataValues = 50 * kChunks;
constexpr int kNesting = 200;
constexpr int64_t kZipDirectoryBytes = 256 * kMiB;
constexpr int64_t kSafetensorsHeaderBytes = 100'000'000;
constexpr int64_t kTextFileBytes = 128 * kMiB;
constexpr int64_t kNameBytes = 4096;
constexpr int64_t kTensors = 2'000'000;
constexpr int kDimensions = 32;
constexpr int64_t kElements = int64_t{1} << 42;
constexpr int64_t kOverlappingElements = int64_t{1} << 24;
constexpr int kRanks = 131'072;
constexpr int64_t kFrameBytes = 256 * kMiB;
constexpr int64_t kMessageValues = 32'000'000;

/// How many times the stored bytes the tensors may amount to: as views, and with each tied name written out.
constexpr int kViewGrowth = 8;
constexpr int kTieGrowth = 128;
constexpr int64_t kFreeGrowthBytes = 2'000'000'000;  // on top of either

}  // namespace lens::limits
