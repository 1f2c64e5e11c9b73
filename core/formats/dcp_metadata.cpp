#include "core/formats/dcp_metadata.h"

#include <algorithm>
#include <unordered_map>

#include "core/base/checked.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/formats/container.h"
#include "core/formats/pickle_records.h"
#include "core/io/folder.h"

namespace lens {
namespace {

using pickle::NodeId;

enum DcpClass { kMetadata, kTensorItem, kBytesItem, kProperties, kChunk, kIndex, kStorageInfo };

const std::vector<pickle::Schema>& dcpSchemas() {
    static const std::vector<pickle::Schema> kSchemas{
        {"Metadata", {"state_dict_metadata", "planner_data", "storage_data"}},
        {"TensorStorageMetadata", {"properties", "size", "chunks"}},
        {"BytesStorageMetadata", {}},
        {"TensorProperties", {"dtype"}},
        {"ChunkStorageMetadata", {"offsets", "sizes"}},
        {"MetadataIndex", {"fqn", "offset"}},
        {"_StorageInfo", {"relative_path", "offset", "length", "transform_descriptors"}},
    };
    return kSchemas;
}

class MetadataReader {
public:
    explicit MetadataReader(const InputFile& file) : records_(file, dcpSchemas()) {}

    DcpMetadata read() && {
        if (!isOf(records_.root(), kMetadata)) throw Malformed("it holds no Metadata of torch's");
        indexStorages();
        // Only the paths are in the order of the state dict. Items move to the rank that writes them.
        std::unordered_map<NodeId, NodeId> unread;
        forEachEntry("state_dict_metadata", [&](NodeId key, NodeId item) { unread[key] = item; });
        const auto take = [&](NodeId key, NodeId path) {
            if (const auto found = unread.extract(key)) addItem(key, found.mapped(), path);
        };
        forEachEntry("planner_data", take);
        forEachEntry("state_dict_metadata", [&](NodeId key, NodeId /*item*/) { take(key, 0); });
        return std::move(metadata_);
    }

private:
    struct Stored {
        NodeId key = 0;
        NodeId corner = 0;
        NodeId info = 0;

        auto index() const { return std::pair(key, corner); }
    };

    bool isOf(NodeId id, DcpClass kind) const { return records_.isOf(id, dcpSchemas()[kind]); }

    NodeId field(NodeId id, DcpClass kind, std::string_view name) const {
        return records_.field(id, dcpSchemas()[kind], name);
    }

    template <class Use>
    void forEachEntry(std::string_view dict, Use use) const {
        const std::span<const NodeId> items = records_.items(field(records_.root(), kMetadata, dict));
        for (size_t key = 0; key + 1 < items.size(); key += 2) use(items[key], items[key + 1]);
    }

    void indexStorages() {
        forEachEntry("storage_data", [this](NodeId index, NodeId info) {
            storages_.push_back({field(index, kIndex, "fqn"), field(index, kIndex, "offset"), info});
        });
        std::ranges::sort(storages_, {}, &Stored::index);
    }

    std::string nameIn(NodeId id) const {
        const auto text = records_.text(id);
        if (!text) throw Malformed("it has a name that is no text");
        if (std::ssize(*text) > limits::kNameBytes)
            throw Malformed("it is past the limit of {} bytes in a name", limits::kNameBytes);
        return std::string(*text);
    }

    /// The file has no checksum, but a path must spell its key.
    std::vector<std::string> pathOf(const std::string& key, NodeId steps) const {
        std::vector<std::string> path;
        size_t bytes = 0;
        for (const NodeId step : records_.items(steps)) {
            const auto number = records_.integer(step);
            path.emplace_back(number ? std::to_string(*number)
                                     : std::string(records_.text(step).value_or("")));
            bytes += path.back().size() + 1;
            if (bytes > key.size() + 1) break;
        }
        if (path.empty()) return {key};
        if (separatedBy(path, ".") != key) throw Malformed("its path is {}", separatedBy(path, ", "));
        return path;
    }

    void addItem(NodeId key, NodeId saved, NodeId path) {
        if (std::ssize(metadata_.items) == limits::kTensors)
            throw Malformed("it is past the limit of {} tensors", limits::kTensors);
        DcpMetadata::Item item{.key = nameIn(key)};
        try {
            item.path = pathOf(item.key, path);
            if (isOf(saved, kBytesItem)) {
                item.chunks.push_back(storedChunk(key, 0));
            } else {
                describeTensor(key, saved, item);
            }
        } catch (const Malformed& fault) {
            throw Malformed("{}: {}", item.key, fault.what());
        }
        metadata_.items.push_back(std::move(item));
    }

    void describeTensor(NodeId key, NodeId saved, DcpMetadata::Item& item) {
        const NodeId dtype = field(field(saved, kTensorItem, "properties"), kProperties, "dtype");
        const std::string_view global = records_.text(dtype).value_or("");
        item.dtype = global.substr(global.rfind('.') + 1, limits::kNameBytes);
        if (item.dtype.empty()) throw Malformed("it has no dtype");
        item.shape = shapeIn(field(saved, kTensorItem, "size"));
        elementCount(item.shape);

        const std::span<const NodeId> chunks = records_.items(field(saved, kTensorItem, "chunks"));
        chunkCount_ += std::ssize(chunks);
        if (chunkCount_ > limits::kChunks)
            throw Malformed("it is past the limit of {} chunks", limits::kChunks);
        item.chunks.reserve(chunks.size());
        for (const NodeId chunk : chunks) {
            const NodeId corner = field(chunk, kChunk, "offsets");
            item.chunks.push_back(storedChunk(key, corner));
            item.chunks.back().corner = placeOfShape(corner);
            item.chunks.back().shape = placeOfShape(field(chunk, kChunk, "sizes"));
        }
    }

    DcpMetadata::Chunk storedChunk(NodeId key, NodeId corner) {
        const auto found = std::ranges::lower_bound(storages_, std::pair(key, corner), {}, &Stored::index);
        if (found == storages_.end() || found->index() != std::pair(key, corner))
            throw Malformed("a chunk of it is in no file");

        const int64_t offset = records_.integer(field(found->info, kStorageInfo, "offset")).value_or(-1);
        const int64_t length = records_.integer(field(found->info, kStorageInfo, "length")).value_or(-1);
        if (offset < 0 || length < 0) throw Malformed("a chunk of it has no place in its file");
        checkedAdd(offset, length);
        const auto transforms = records_.items(field(found->info, kStorageInfo, "transform_descriptors"));
        if (!transforms.empty()) metadata_.transform = nameIn(transforms[0]);
        return {.file = placeOfFile(field(found->info, kStorageInfo, "relative_path")),
                .bytes = {offset, length}};
    }

    Shape shapeIn(NodeId sizes) const {
        if (!records_.isTuple(sizes) || std::ssize(records_.items(sizes)) > limits::kDimensions)
            throw Malformed("a shape is no torch.Size of up to {} dimensions", limits::kDimensions);
        Shape shape;
        for (const NodeId size : records_.items(sizes)) {
            shape.push_back(records_.integer(size).value_or(-1));
            if (shape.back() < 0) throw Malformed("a shape holds something other than a size");
        }
        return shape;
    }

    uint32_t placeOfShape(NodeId sizes) {
        const auto [known, isNew] = shapes_.try_emplace(sizes, metadata_.shapes.size());
        if (isNew) metadata_.shapes.push_back(shapeIn(sizes));
        return known->second;
    }

    uint32_t placeOfFile(NodeId path) {
        const auto [known, isNew] = files_.try_emplace(path, metadata_.files.size());
        if (!isNew) return known->second;
        const std::string& name = metadata_.files.emplace_back(nameIn(path));
        if (!isPlainName(name))
            throw Malformed("its file, '{}', is not a plain name in the same folder", name);
        return known->second;
    }

    pickle::Records records_;
    std::vector<Stored> storages_;
    std::unordered_map<NodeId, uint32_t> shapes_;
    std::unordered_map<NodeId, uint32_t> files_;
    int64_t chunkCount_ = 0;
    DcpMetadata metadata_;
};

}  // namespace

DcpMetadata readDcpMetadata(const InputFile& file) {
    try {
        return MetadataReader(file).read();
    } catch (const pickle::EndOfInput& fault) {
        throwTruncated(file, fault.what());
    } catch (const Malformed& fault) {
        throwCorrupt(file, fault.what());
    }
}

}  // namespace lens
