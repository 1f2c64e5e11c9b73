#include "core/formats/torch_archive.h"

#include <algorithm>
#include <array>
#include <bit>
#include <unordered_map>

#include "core/base/limits.h"
#include "core/formats/bytes.h"
#include "core/formats/container.h"
#include "core/formats/zip_reader.h"
#include "core/numeric/cast.h"

namespace lens {
namespace {

using pickle::Value;

/// A storage's persistent id is the tuple ("storage", class, key, device, element count[, view]).
struct StorageId {
    Value fields;

    std::string_view key() const { return fields.at(2).text().value_or(""); }
    std::string_view className() const { return fields.at(1).className(); }
    int64_t elements() const { return fields.at(4).integer().value_or(-1); }
    int64_t viewOffset() const { return fields.at(5).at(1).integer().value_or(0); }

    std::optional<DType> dtype() const {
        const std::string_view name = className().substr(className().rfind('.') + 1);
        if (name == "UntypedStorage" || name == "QUInt8Storage" || name == "QInt8Storage") return DType::U8;
        if (name == "QInt32Storage") return DType::I32;
        return findDType(&DTypeInfo::torchStorage, name);
    }
};

/// A legacy file does not say how long its pickles are, so this reads ever longer prefixes.
std::unique_ptr<const pickle::Document> takePickle(const InputFile& file, int64_t& offset) {
    for (int64_t reach = 4096;; reach = std::min(reach * 8, limits::kPickleBytes)) {
        const std::string bytes = file.read(offset, std::min(reach, file.size() - offset));
        try {
            auto document = pickle::parse(bytes);
            offset += static_cast<int64_t>(document->bytesParsed);
            return document;
        } catch (const pickle::EndOfInput& error) {
            if (std::ssize(bytes) < reach) throwTruncated(file, error.what());
            if (reach == limits::kPickleBytes) throwCorrupt(file, "its pickle is past the size limit");
        } catch (const Malformed& error) {
            throwCorrupt(file, error.what());
        }
    }
}

/// A learning rate is one wherever a schedule calls numpy. Protocol 2 spells its bytes as a text in Latin-1.
std::optional<double> numpyScalarIn(Value value) {
    if (!value.className().ends_with("core.multiarray.scalar")) return std::nullopt;
    const Value dtype = value.arguments().at(0);
    const Value data = value.arguments().at(1);
    std::string bytes(data.bytes());
    const std::string_view text = data.arguments().at(0).text().value_or("");
    for (size_t i = 0; i < text.size(); ++i) {
        const bool isTwoBytes = (text[i] & 0x80) != 0 && i + 1 < text.size();
        bytes += isTwoBytes ? static_cast<char>(text[i] << 6 | (text[i + 1] & 0x3f)) : text[i];
        i += isTwoBytes ? 1 : 0;
    }
    if (dtype.state().at(1).text() != "<") return std::nullopt;
    const std::optional<std::string_view> kind = dtype.arguments().at(0).text();
    if (kind == "f8" && bytes.size() == sizeof(double))
        return std::bit_cast<double>(loadLittle<uint64_t>(bytes));
    if (kind == "f4" && bytes.size() == sizeof(float))
        return std::bit_cast<float>(loadLittle<uint32_t>(bytes));
    return std::nullopt;
}

[[noreturn]] void throwBigEndian(const InputFile& file) {
    throw Error(Code::UnsupportedLayout,
                "{} was saved on a big-endian machine. Load and save it with torch on this one first.",
                file.path().string())
        .inFile(file.path());
}

}  // namespace

TorchArchive::TorchArchive(InputFilePtr file) : file_(std::move(file)) {
    switch (detectContainer(*file_)) {
        case Container::TorchZip: openZip({0, file_->size()}); break;
        case Container::TorchLegacy: openLegacy(); break;
        case Container::Safetensors: throwCorrupt(*file_, "expected a torch.save file, found safetensors");
    }
    sortStorages();
}

TorchArchive::TorchArchive(InputFilePtr file, Range zip) : file_(std::move(file)) {
    try {
        openZip(zip);
    } catch (const Error& error) {
        if (error.code() != Code::NoCheckpoint) throw;
        throwCorrupt(*file_, fmt::format("the item at byte {} is not as torch.save writes one", zip.first));
    }
    sortStorages();
}

void TorchArchive::sortStorages() {
    std::ranges::stable_sort(storages_, {}, &KeyedStorage::key);
    if (std::ranges::adjacent_find(storages_, {}, &KeyedStorage::key) != storages_.end()) {
        throwCorrupt(*file_, "it holds a storage twice");
    }
}

const StoragePtr& TorchArchive::storageOf(std::string_view key) const {
    const auto found = std::ranges::lower_bound(storages_, key, {}, &KeyedStorage::key);
    if (found == storages_.end() || found->key != key) {
        throwCorrupt(*file_, fmt::format("it lacks storage '{}'", key));
    }
    return found->storage;
}

const StoragePtr& TorchArchive::storageOf(Value persistentId) const {
    return storageOf(StorageId{persistentId.arguments()}.key());
}

void TorchArchive::openZip(Range zip) {
    StoragePtr pickled;
    for (const StoragePtr& entry : readZipDirectory(file_, zip)) {
        const size_t slash = entry->name().find('/');
        if (slash == std::string::npos) continue;
        const std::string_view inner = std::string_view(entry->name()).substr(slash + 1);
        if (inner == "data.pkl") {
            if (pickled) throwCorrupt(*file_, "it holds two data.pkl entries");
            pickled = entry;
            savedName_ = entry->name().substr(0, slash);
        } else if (inner.starts_with("data/")) {
            storages_.push_back({inner.substr(5), entry});
        } else if (inner == "byteorder" && readZipEntry(*entry, limits::kNameBytes) == "big") {
            throwBigEndian(*file_);
        }
    }
    if (!pickled) {
        throw Error(Code::NoCheckpoint,
                    "{} is a zip but not one from torch.save: it has no data.pkl. "
                    "If it is an archive of a checkpoint, unpack it first.",
                    file_->path().string())
            .inFile(file_->path());
    }
    const std::string bytes = readZipEntry(*pickled, limits::kPickleBytes);
    try {
        pickle_ = pickle::parse(bytes);
    } catch (const Malformed& error) {
        throwCorrupt(*file_, error.what());
    }
}

void TorchArchive::openLegacy() {
    int64_t offset = 0;
    takePickle(*file_, offset);  // the magic number
    takePickle(*file_, offset);  // the format's version
    const auto system = takePickle(*file_, offset);
    const Value littleEndian = pickle::rootOf(*system)["little_endian"];
    if (!littleEndian.isNone() && !littleEndian.isTrue()) throwBigEndian(*file_);
    pickle_ = takePickle(*file_, offset);
    const auto keys = takePickle(*file_, offset);

    std::unordered_map<std::string, StorageId> declared;
    for (const pickle::NodeId node : pickle_->persistentIds) {
        const StorageId id{Value(*pickle_, node).arguments()};
        declared.emplace(id.key(), id);
    }
    for (const Value& key : pickle::rootOf(*keys).items()) {
        const auto found = declared.find(std::string(key.text().value_or("")));
        if (found == declared.end() || !found->second.dtype() || found->second.elements() < 0) {
            throwCorrupt(*file_, "it lists a storage that its pickle does not describe");
        }
        const int64_t elements = found->second.elements();
        const int64_t width = sizeOf(*found->second.dtype());
        const int64_t dataAt = offset + static_cast<int64_t>(sizeof elements);
        if (dataAt > file_->size() || elements > (file_->size() - dataAt) / width) {
            throwTruncated(*file_, fmt::format("storage {} runs past its end", found->first));
        }
        const auto locate = [offset, dataAt, elements](const Storage& storage) {
            if (loadLittle<int64_t>(storage.file().read(offset, dataAt - offset)) != elements) {
                throwCorrupt(storage.file(),
                             fmt::format("the length of storage {} is corrupt", storage.name()));
            }
            return dataAt;
        };
        const auto storage =
            std::make_shared<const Storage>(file_, found->first, elements * width, std::nullopt, locate);
        storages_.push_back({storage->name(), storage});
        offset = dataAt + elements * width;
    }
}

std::vector<StoragePtr> TorchArchive::storages() const {
    std::vector<StoragePtr> all;
    all.reserve(storages_.size());
    for (const auto& [key, storage] : storages_) all.push_back(storage);
    std::ranges::sort(all, {}, &Storage::name);
    return all;
}

bool TorchArchive::isTensor(Value value) {
    const std::string_view name = value.className();
    return value.kind() == pickle::Kind::Object &&
           (name.starts_with("torch._utils._rebuild_") || name.starts_with("torch._tensor._rebuild_"));
}

std::optional<StoredTensor> TorchArchive::tensor(Value value) const {
    if (!isTensor(value)) return std::nullopt;
    std::string_view function = value.className();
    Value arguments = value.arguments();
    constexpr int kMostWrappers = 8;
    for (int depth = 0; depth < kMostWrappers; ++depth) {
        function = function.substr(function.rfind('.') + 1);
        if (function == "_rebuild_tensor" || function == "_rebuild_tensor_v2") return view(arguments, false);
        if (function == "_rebuild_tensor_v3") return view(arguments, true);
        if (function.starts_with("_rebuild_from_type")) {
            function = arguments.at(0).className();
            arguments = arguments.at(2);
        } else if (function.starts_with("_rebuild_parameter") ||
                   function == "_rebuild_device_tensor_from_cpu_tensor") {
            function = arguments.at(0).className();
            arguments = arguments.at(0).arguments();
        } else {
            break;
        }
    }
    throw UnsupportedTensor("it is a sparse, quantized or otherwise special tensor ({})", function);
}

StoredTensor TorchArchive::view(Value arguments, bool namesItsDType) const {
    const StorageId id{arguments.at(0).arguments()};
    const StoragePtr& storage = storageOf(id.key());

    const std::string_view typeName = namesItsDType ? arguments.at(6).className() : id.className();
    const auto dtype = namesItsDType
                           ? findDType(&DTypeInfo::torchName, typeName.substr(typeName.rfind('.') + 1))
                           : id.dtype();
    if (!dtype) throw UnsupportedTensor("its dtype, {}, is unknown", typeName);
    for (const auto& [flag, set] : arguments.at(namesItsDType ? 7 : 6).entries()) {
        if (set.isTrue()) throw UnsupportedTensor("it is a lazy '{}' view", flag.text().value_or("?"));
    }

    const int64_t offset = arguments.at(1).integer().value_or(-1);
    const bool plausible = offset >= 0 && offset <= limits::kElements && id.viewOffset() >= 0 &&
                           id.viewOffset() <= limits::kElements;
    StoredTensor stored{storage, *dtype, shape(arguments.at(2)), shape(arguments.at(3)),
                        plausible ? offset + id.viewOffset() : -1};
    try {
        stored.validate();
    } catch (const Malformed& error) {
        throwCorrupt(*file_, error.what());
    }
    return stored;
}

Value TorchArchive::attribute(Value tensor, std::string_view name) {
    const Value state = tensor.arguments().at(3);
    return state.isDict() ? state[name] : state.at(0)[name];  // with slots, the state is a pair of dicts
}

Shape TorchArchive::shape(Value value) const {
    const Value sizes = value.className() == "torch.Size" ? value.arguments().at(0) : value;
    if (!sizes.isSequence()) throwCorrupt(*file_, "a shape is not a list of integers");
    if (sizes.size() > limits::kDimensions) {
        throwCorrupt(*file_, fmt::format("a tensor has {} dimensions; the limit is {}", sizes.size(),
                                         limits::kDimensions));
    }
    Shape result;
    result.reserve(sizes.size());
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
        const auto size = sizes.at(axis).integer();
        if (!size) throwCorrupt(*file_, "a shape is not a list of integers");
        result.push_back(*size);
    }
    return result;
}

std::optional<double> TorchArchive::scalar(Value value) const {
    const auto stored = tensor(value);
    if (!stored) return value.number() ? value.number() : numpyScalarIn(value);
    if (elementCount(stored->shape) != 1) return std::nullopt;
    alignas(16) std::array<std::byte, 16> raw{};
    const int64_t width = sizeOf(stored->dtype);
    file_->read(stored->storage->offset() + stored->offset * width,
                std::span(raw).first(static_cast<size_t>(width)));
    double number = 0;
    decodeElements(stored->dtype, raw.data(), std::span(&number, 1));
    return number;
}

}  // namespace lens
