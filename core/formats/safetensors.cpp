#include "core/formats/safetensors.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <tuple>

#include "core/base/checked.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/formats/bytes.h"
#include "core/formats/container.h"
#include "core/formats/json.h"

namespace lens {
namespace {

constexpr int64_t kLengthBytes = 8;
constexpr std::string_view kMetadataKey = "__metadata__";

Shape sizesIn(const Json& entry, const char* key) {
    const auto list = entry.find(key);
    if (list == entry.end() || !list->is_array()) throw Malformed("it has no list '{}'", key);
    Shape sizes;
    for (const Json& size : *list) {
        if (!size.is_number_unsigned() || !std::in_range<int64_t>(size.get<uint64_t>())) {
            throw Malformed("its '{}' holds something other than a size", key);
        }
        sizes.push_back(size.get<int64_t>());
    }
    return sizes;
}

StoredTensor describeEntry(const InputFilePtr& file, const std::string& name, const Json& entry,
                           int64_t dataAt) {
    if (!entry.is_object() || !entry.contains("dtype") || !entry["dtype"].is_string()) {
        throw Malformed("it has no dtype");
    }
    const auto typeName = entry["dtype"].get<std::string>();
    const auto dtype = findDType(&DTypeInfo::safetensorsName, typeName);
    if (!dtype) throw Malformed("its dtype, {}, has no counterpart in torch", typeName);

    Shape shape = sizesIn(entry, "shape");
    if (*dtype == DType::F4x2) {  // safetensors counts the halves of a byte, torch the bytes
        if (shape.empty() || shape.back() % 2 != 0) throw Malformed("its rows do not fill whole bytes");
        shape.back() /= 2;
    }
    const int64_t bytes = elementCount(shape) * sizeOf(*dtype);
    const Shape offsets = sizesIn(entry, "data_offsets");
    if (offsets.size() != 2 || offsets[1] - offsets[0] != bytes) {
        throw Malformed("its shape, {}, needs {} bytes, but its offsets are [{}]", formatShape(shape), bytes,
                        fmt::join(offsets, ", "));
    }
    checkedAdd(dataAt, offsets[1]);
    auto storage = std::make_shared<const Storage>(file, name, Range{dataAt + offsets[0], bytes});
    return StoredTensor::contiguous(std::move(storage), *dtype, std::move(shape));
}

SafetensorsImage readHeader(const InputFilePtr& input, int64_t headerAt, int64_t headerBytes) {
    const InputFile& file = *input;
    if (headerBytes < 0 || headerBytes > limits::kSafetensorsHeaderBytes) {
        throwCorrupt(file, fmt::format("its header claims {} bytes; the limit is {}", headerBytes,
                                       limits::kSafetensorsHeaderBytes));
    }
    if (headerBytes > file.size() - headerAt) throwTruncated(file, "it ends inside its header");
    const std::string text = file.read(headerAt, headerBytes);
    SafetensorsImage image;
    const auto addEntry = [&](const std::string& name, const Json& entry) {
        if (name == kMetadataKey) {
            const Json& info = member(entry, "DCP_SHARDING_INFO");
            if (info.is_string()) image.shardingInfo = info.get<std::string>();
            return;
        }
        if (std::ssize(name) > limits::kNameBytes)
            throwCorrupt(file, fmt::format("it is past the limit of {} bytes in a name", limits::kNameBytes));
        try {
            image.tensors.push_back({name, describeEntry(input, name, entry, headerAt + headerBytes)});
        } catch (const Malformed& error) {
            throwCorrupt(file, fmt::format("{}: {}", name, error.what()));
        }
    };
    try {
        forEachMember(text, addEntry);
        return image;
    } catch (const Malformed& error) {
        throwCorrupt(file, fmt::format("its header is not valid JSON: {}", error.what()));
    }
}

/// Of a name that is listed twice, the safetensors library takes the last entry.
void dropShadowed(std::vector<NamedTensor>& tensors) {
    std::ranges::reverse(tensors);
    std::ranges::stable_sort(tensors, {}, &NamedTensor::name);
    const auto sameName = [](const NamedTensor& a, const NamedTensor& b) { return a.name == b.name; };
    tensors.erase(std::unique(tensors.begin(), tensors.end(), sameName), tensors.end());
}

}  // namespace

std::vector<NamedTensor> readSafetensors(const InputFilePtr& file) {
    return readSafetensorsImage(file, 0).tensors;
}

SafetensorsImage readSafetensorsImage(const InputFilePtr& file, int64_t start) {
    const auto headerBytes = loadLittle<int64_t>(file->read(start, kLengthBytes));
    SafetensorsImage image = readHeader(file, start + kLengthBytes, headerBytes);
    std::vector<NamedTensor>& tensors = image.tensors;
    dropShadowed(tensors);
    std::ranges::sort(tensors, {}, [](const NamedTensor& named) {
        const Storage& storage = *named.tensor.storage;
        return std::tuple(storage.offset(), storage.bytes(), std::string_view(named.name));
    });

    int64_t end = start + kLengthBytes + headerBytes;
    for (const auto& [name, tensor] : tensors) {
        if (tensor.storage->offset() != end) {
            throwCorrupt(*file, fmt::format("{} overlaps or leaves a hole", name));
        }
        end += tensor.storage->bytes();
    }
    if (end > file->size()) {
        throwTruncated(*file, fmt::format("its header describes {} bytes", formatExact(end)));
    }
    if (end < file->size()) {
        throwCorrupt(*file, fmt::format("{} stray bytes follow its last tensor", file->size() - end));
    }
    return image;
}

std::map<std::string, Shape> cornersIn(const SafetensorsImage& image) {
    std::map<std::string, Shape> corners;
    if (image.shardingInfo.empty()) return corners;
    try {
        forEachMember(image.shardingInfo, [&](const std::string& name, const Json& entry) {
            corners[name] = sizesIn(entry, "saved_offsets");
        });
    } catch (const Malformed& fault) {
        throw Malformed("its DCP_SHARDING_INFO is not valid: {}", fault.what());
    }
    return corners;
}

FileLayout layOutSafetensors(std::span<const TensorHeader> tensors) {
    return layOutSafetensorsWith(tensors, {});
}

FileLayout layOutSafetensorsWith(std::span<const TensorHeader> tensors,
                                 const std::map<std::string, std::string>& metadata) {
    std::vector<size_t> order(tensors.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater{}, [&](size_t i) { return sizeOf(tensors[i].dtype); });

    FileLayout layout{.dataOffsets = std::vector<int64_t>(tensors.size())};
    std::string json = R"({"__metadata__":{"format":"pt")";
    for (const auto& [key, value] : metadata) json += fmt::format(",{}:{}", quoteJson(key), quoteJson(value));
    json += '}';
    // Growing would hold it twice, and pages that stay unused cost nothing.
    constexpr size_t kRoomyEntry = 200;
    json.reserve(tensors.size() * kRoomyEntry);
    int64_t end = 0;
    for (const size_t i : order) {
        const TensorHeader& tensor = tensors[i];
        const std::string_view typeName = infoOf(tensor.dtype).safetensorsName;
        Shape shape = tensor.shape;
        if (typeName.empty() || tensor.name == kMetadataKey ||
            (tensor.dtype == DType::F4x2 && shape.empty())) {
            throw Error(Code::FormatCannotHold, "safetensors cannot hold {} ({}).", tensor.name,
                        nameOf(tensor.dtype))
                .withRemedy(Remedy::ChooseBinFormat);
        }
        if (tensor.dtype == DType::F4x2) shape.back() *= 2;
        layout.dataOffsets[i] = end;
        end = checkedAdd(end, tensor.bytes());
        json +=
            fmt::format(R"(,{}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})", quoteJson(tensor.name),
                        typeName, fmt::join(shape, ","), layout.dataOffsets[i], end);
    }
    json += '}';
    json.resize(static_cast<size_t>(roundUp(std::ssize(json), kLengthBytes)), ' ');
    if (std::ssize(json) > limits::kSafetensorsHeaderBytes) {
        throw Error(Code::FormatCannotHold, "{} are too many for one safetensors header.",
                    plural(std::ssize(tensors), "tensor"))
            .withRemedy(Remedy::ChooseSmallerShards);
    }

    std::string length;
    appendLittle<uint64_t>(length, json.size());
    std::string header = length + std::move(json);
    for (int64_t& offset : layout.dataOffsets) offset += std::ssize(header);
    layout.fileBytes = std::ssize(header) + end;
    layout.writeFraming = [header = std::move(header)](std::span<const uint32_t> /*crcs*/,
                                                       const FileLayout::Write& write) { write(0, header); };
    return layout;
}

}  // namespace lens
