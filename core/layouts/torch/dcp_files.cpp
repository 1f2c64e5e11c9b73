#include "core/layouts/torch/dcp_files.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "core/formats/container.h"
#include "core/formats/safetensors.h"
#include "core/io/folder.h"
#include "core/layouts/torch/pieces.h"

namespace lens::torch {
namespace {

/// Under safetensors serialization every file ends in an image, even one without tensors.
constexpr int64_t kLargestEmptyImage = 200;

/// What the metadata says of one data file.
struct Expectation {
    struct InImage {
        const DcpMetadata::Item* item = nullptr;
        const DcpMetadata::Chunk* chunk = nullptr;
    };

    std::vector<Range> archives;
    std::vector<InImage> inImage;
    int64_t bytes = 0;  // of the archives
};

std::vector<Expectation> expectationsOf(const DcpMetadata& metadata) {
    std::vector<Expectation> files(metadata.files.size());
    for (const DcpMetadata::Item& item : metadata.items) {
        const std::optional<DType> dtype = findDType(&DTypeInfo::torchName, item.dtype);
        for (const DcpMetadata::Chunk& chunk : item.chunks) {
            Expectation& file = files[chunk.file];
            if (item.isTensor() && dtype && liesInImage(metadata, chunk, *dtype)) {
                file.inImage.push_back({&item, &chunk});
            } else {
                file.archives.push_back(chunk.bytes);
                file.bytes = std::max(file.bytes, chunk.bytes.end());
            }
        }
    }
    return files;
}

void readImage(DataFile& file, const DcpMetadata& metadata, const Expectation& expected) {
    const SafetensorsImage image = readSafetensorsImage(file.input, expected.inImage[0].chunk->bytes.first);
    const std::map<std::string, Shape> corners = cornersIn(image);
    for (const auto& [key, tensor] : image.tensors) file.image[key] = stored(tensor);

    std::set<const DcpMetadata::Item*> seen;
    for (const auto& [item, chunk] : expected.inImage) {
        const Shape& shape = metadata.shapes[chunk->shape];
        const Shape& corner = metadata.shapes[chunk->corner];
        if (elementCount(shape) == 0) continue;
        if (!seen.insert(item).second)
            throw Malformed("it has room for only one of its pieces of {}", item->key);
        const auto held = file.image.find(item->key);
        const auto recorded = corners.find(item->key);
        if (held == file.image.end() || held->second->shape() != shape ||
            infoOf(held->second->dtype()).torchName != item->dtype ||
            (recorded != corners.end() && recorded->second != corner)) {
            throw Malformed("it lacks the {} at [{}] of {} that the metadata expects there",
                            formatShape(shape), fmt::join(corner, ", "), item->key);
        }
    }
}

/// Its items have no names, so its length is all that tells a file from one of another save or rank.
DataFile openDataFile(Reading& reading, const fs::path& path, const DcpMetadata& metadata,
                      const Expectation& expected, bool isOfImages) {
    try {
        DataFile file{reading.open(path)};
        const int64_t bytes = file.input->size();
        if (bytes < expected.bytes)
            throwTruncated(*file.input,
                           fmt::format("the metadata describes {}", formatExact(expected.bytes)));
        if (!expected.inImage.empty()) {
            readImage(file, metadata, expected);
        } else if (bytes > expected.bytes + (isOfImages ? kLargestEmptyImage : 0)) {
            const std::string message = fmt::format(
                "{} has {} bytes, where its .metadata describes {}: it may be from another save or "
                "rank. Copy this save's files again, or use an earlier step.",
                path.string(), formatExact(bytes), formatExact(expected.bytes));
            reading.distrust({Code::ForeignRank, message, path});
        }
        return file;
    } catch (const Error& error) {
        return {.loss = reading.lose(damageIn(path, error))};
    }
}

/// A rank that had nothing to write still leaves a file, with no item in it.
void warnOfUnnamedFiles(Reading& reading, const SaveFolder& save, const DcpMetadata& metadata) {
    const std::set<std::string> named(metadata.files.begin(), metadata.files.end());
    std::vector<std::string> names;
    for (const SavedFile& file : save.filesOf(FileName::Role::Data)) {
        const auto identity =
            named.contains(file.path.filename()) ? std::nullopt : FileIdentity::of(file.path);
        if (identity && identity->bytes > kLargestEmptyImage) names.push_back(file.path.filename());
    }
    if (names.empty()) return;
    reading.report(
        {Code::LeftoverFiles, fmt::format("The metadata in {} does not name {}, which were ignored.",
                                          save.path().string(), listNames(names))});
}

}  // namespace

bool liesInImage(const DcpMetadata& metadata, const DcpMetadata::Chunk& chunk, DType dtype) {
    return chunk.bytes.count == elementCount(metadata.shapes[chunk.shape]) * sizeOf(dtype);
}

std::vector<DataFile> openDataFiles(Reading& reading, const SaveFolder& save, const Catalogue& catalogue) {
    const DcpMetadata& metadata = catalogue.metadata;
    std::vector<Expectation> expected = expectationsOf(metadata);
    const bool isOfImages =
        std::ranges::any_of(expected, [](const Expectation& file) { return !file.inImage.empty(); });
    std::vector<DataFile> files(metadata.files.size());
    std::vector<CheckpointFile> listed(files.size());
    reading.job().parallelFor(std::ssize(files), [&](int64_t index, int /*worker*/) {
        const std::optional<FileName> name = FileName::parse(metadata.files[index]);
        listed[index] = {
            .path = save.find(metadata.files[index]), .role = "data", .rank = name ? name->rank : -1};
        if (nameExists(listed[index].path))
            files[index] = openDataFile(reading, listed[index].path, metadata, expected[index], isOfImages);
    });

    std::vector<CheckpointFile> absent;
    std::set<std::string> namers;
    for (size_t index = 0; index < files.size(); ++index) {
        if (!files[index].input && !files[index].loss) {
            absent.push_back(listed[index]);
            namers.insert(catalogue.namersOfFiles[index]);
            continue;
        }
        listed[index].isRaw = !expected[index].inImage.empty();
        reading.listWithArchives(listed[index], std::move(expected[index].archives));
    }
    if (!absent.empty()) {
        std::ranges::sort(absent, {}, &CheckpointFile::rank);
        const std::string expectation =
            fmt::format("the save has {}, by {}", plural(std::ssize(files), "data file"),
                        listNames({namers.begin(), namers.end()}));
        const LossPtr loss = reading.lose(reportAbsent(reading, absent, expectation));
        for (DataFile& file : files) {
            if (!file.input && !file.loss) file.loss = loss;
        }
    }
    warnOfUnnamedFiles(reading, save, metadata);
    return files;
}

}  // namespace lens::torch
