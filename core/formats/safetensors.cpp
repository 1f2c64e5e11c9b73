#include "core/formats/safetensors.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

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

Shape sizesIn(const JsonTable& entry, const char* key) {
    const auto list = entry.find(key);
    if (list == entry.end() || !list->is_array()) throw Error("it has no list '{}'", key);
    Shape sizes;
    for (const JsonTable& size : *list) {
        if (!size.is_number_unsigned() || !std::in_range<int64_t>(size.get<uint64_t>())) {
            throw Error("its '{}' holds something other than a size", key);
        }
        sizes.push_back(size.get<int64_t>());
    }
    return sizes;
}

StoredTensor describeEntry(const InputFilePtr& file, const std::string& name, const JsonTable& entry,
                           int64_t dataAt) {
    if (!entry.is_object() || !entry.contains("dtype") || !entry["dtype"].is_string())
        throw Error("it has no dtype");
    const auto typeName = entry["dtype"].get<std::string>();
    const auto dtype = findDType(&DTypeInfo::safetensorsName, typeName);
    if (!dtype) throw Error("its dtype, {}, has no counterpart in torch", typeName);

    Shape shape = sizesIn(entry, "shape");
    if (*dtype == DType::F4x2) {  // safetensors counts the halves of a byte, torch the bytes
        if (shape.empty() || shape.back() % 2 != 0) throw Error("its rows do not fill whole bytes");
        shape.back() /= 2;
    }
    const int64_t bytes = elementCount(shape) * sizeOf(*dtype);
    const Shape offsets = sizesIn(entry, "data_offsets");
    if (offsets.size() != 2 || offsets[1] - offsets[0] != bytes) {
        throw Error("its shape, {}, needs {} bytes, but its offsets are [{}]", formatShape(shape), bytes,
                    fmt::join(offsets, ", "));
    }
    checkedAdd(dataAt, offsets[1]);
    auto storage = std::make_shared<const Storage>(file, name, Range{dataAt + offsets[0], bytes});
    return StoredTensor::contiguous(std::move(storage), *dtype, std::move(shape));
}

JsonTable readHeader(const InputFile& file, int64_t headerBytes) {
    if (headerBytes < 0 || headerBytes > limits::kSafetensorsHeaderBytes) {
        throwCorrupt(file, fmt::format("its header claims {} bytes; the limit is {}", headerBytes,
                                       limits::kSafetensorsHeaderBytes));
    }
    if (headerBytes > file.size() - kLengthBytes) throwTruncated(file, "it ends inside its header");
    const std::string text = file.read(kLengthBytes, headerBytes);
    try {
        JsonTable header = parseJsonTable(text);
        if (!header.is_object()) throw Error("it is not an object");
        return header;
    } catch (const Error& error) {
        throwCorrupt(file, fmt::format("its header is not valid JSON: {}", error.what()));
    }
}

}  // namespace

std::vector<NamedTensor> readSafetensors(const InputFilePtr& file) {
    const auto headerBytes = loadLittle<int64_t>(file->read(0, kLengthBytes));
    const JsonTable header = readHeader(*file, headerBytes);
    int64_t end = kLengthBytes + headerBytes;

    std::vector<NamedTensor> tensors;
    for (const auto& [name, entry] : header.get_ref<const JsonTable::object_t&>()) {
        if (name == kMetadataKey) continue;
        try {
            tensors.push_back({name, describeEntry(file, name, entry, end)});
        } catch (const Error& error) {
            throwCorrupt(*file, fmt::format("{}: {}", name, error.what()));
        }
    }
    std::ranges::stable_sort(tensors, {}, [](const NamedTensor& named) {
        return std::pair(named.tensor.storage->offset(), named.tensor.storage->bytes());
    });
    for (const auto& [name, tensor] : tensors) {
        if (tensor.storage->offset() != end)
            throwCorrupt(*file, fmt::format("{} overlaps or leaves a hole", name));
        end += tensor.storage->bytes();
    }
    if (end > file->size())
        throwTruncated(*file, fmt::format("its header describes {} bytes", formatExact(end)));
    if (end < file->size())
        throwCorrupt(*file, fmt::format("{} stray bytes follow its last tensor", file->size() - end));
    return tensors;
}

FileLayout layOutSafetensors(std::span<const TensorHeader> tensors) {
    std::vector<size_t> order(tensors.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater{}, [&](size_t i) { return sizeOf(tensors[i].dtype); });

    FileLayout layout{.dataOffsets = std::vector<int64_t>(tensors.size())};
    std::string json = R"({"__metadata__":{"format":"pt"})";
    int64_t end = 0;
    for (const size_t i : order) {
        const TensorHeader& tensor = tensors[i];
        const std::string_view typeName = infoOf(tensor.dtype).safetensorsName;
        Shape shape = tensor.shape;
        if (typeName.empty() || tensor.names[0] == kMetadataKey ||
            (tensor.dtype == DType::F4x2 && shape.empty())) {
            throw Error("safetensors cannot hold {} ({}). Use --format bin.", tensor.names[0],
                        nameOf(tensor.dtype));
        }
        if (tensor.dtype == DType::F4x2) shape.back() *= 2;
        layout.dataOffsets[i] = end;
        end = checkedAdd(end, tensor.bytes());
        json += fmt::format(R"(,{}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})",
                            quoteJson(tensor.names[0]), typeName, fmt::join(shape, ","),
                            layout.dataOffsets[i], end);
    }
    json += '}';
    json.resize(static_cast<size_t>(roundUp(std::ssize(json), kLengthBytes)), ' ');
    if (std::ssize(json) > limits::kSafetensorsHeaderBytes) {
        throw Error("{} are too many for one safetensors header. Choose a smaller --max-shard-size.",
                    plural(std::ssize(tensors), "tensor"));
    }

    std::string header;
    appendLittle<uint64_t>(header, json.size());
    header += json;
    for (int64_t& offset : layout.dataOffsets) offset += std::ssize(header);
    layout.fileBytes = std::ssize(header) + end;
    layout.writeFraming = [header = std::move(header)](std::span<const uint32_t> /*crcs*/,
                                                       const FileLayout::Write& write) { write(0, header); };
    return layout;
}

}  // namespace lens
