// A DTensor does not record its box, only how to find it. Each axis of its mesh either replicates it, or cuts
// what is left of one dimension into pieces of equal length, of which the last are short or empty. Strided
// cuts come after all others, whatever their axis. So 30 rows on a mesh of 2 x 2 become:
//
//     Shard, Shard                8 7 | 8 7       for the ranks (0, 0) (0, 1) | (1, 0) (1, 1)
//     _StridedShard, Shard        8 7 | 8 7       for the ranks (0, 0) (1, 0) | (0, 1) (1, 1)

#include "core/layouts/torch/local_tensor.h"

#include <algorithm>

#include "core/base/checked.h"
#include "core/base/limits.h"
#include "core/base/text.h"

namespace lens::torch {
namespace {

using pickle::Value;

/// The modules have moved between releases.
std::string_view lastNameOf(Value value) {
    return value.className().substr(value.className().rfind('.') + 1);
}

/// With slots, a state is a pair of dicts.
Value inState(Value state, std::string_view name) {
    if (state.isDict()) return state[name];
    return state.at(0).contains(name) ? state.at(0)[name] : state.at(1)[name];
}

Value attributeOf(Value object, std::string_view name) {
    return inState(object.state(), name);
}

int64_t productOf(Value sizes, int depth = 0) {
    if (const auto size = sizes.integer()) return *size;
    if (depth > 2 || !sizes.isSequence() || sizes.size() > limits::kDimensions) return 0;
    int64_t product = 1;
    for (const Value& size : sizes.items()) product = checkedMultiply(product, productOf(size, depth + 1));
    return product;
}

struct MeshAxis {
    enum class Cut { None, Plain, Strided };

    int64_t size = 1;
    int64_t position = 0;
    Cut cut = Cut::None;
    size_t dimension = 0;
    int64_t splitFactor = 1;
};

Shape sizesOfMesh(const TorchArchive& archive, Value mesh) {
    if (const auto ranks = archive.tensor(attributeOf(mesh, "mesh"))) return ranks->shape;
    const Value layout = attributeOf(mesh, "_layout");
    Shape sizes;
    for (const Value& size : attributeOf(layout, "shape").items()) sizes.push_back(productOf(size));
    for (const Value& axis : attributeOf(layout, "axes").items())
        sizes.push_back(productOf(attributeOf(axis, "shape")));
    return sizes;
}

std::string describeMesh(Value mesh, const Shape& sizes) {
    const Value names =
        attributeOf(mesh, mesh.state().contains("mesh") ? "mesh_dim_names" : "_mesh_dim_names");
    constexpr size_t kLongestName = 40;
    std::vector<std::string> axes;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
        const auto name = names.at(axis).text();
        axes.push_back(name ? fmt::format("{} {}", sizes[axis], printable(name->substr(0, kLongestName)))
                            : std::to_string(sizes[axis]));
    }
    return separatedBy(axes, " × ");
}

void readPlacement(Value placement, int64_t dimensions, MeshAxis& axis) {
    const std::string_view kind = lastNameOf(placement);
    if (kind == "Replicate") return;
    if (kind != "Shard" && kind != "_StridedShard")
        throw UnsupportedTensor("its placement is {}, which is neither a shard nor a replica", kind);
    const int64_t dimension = attributeOf(placement, "dim").integer().value_or(dimensions);
    if (dimension < -dimensions || dimension >= dimensions)
        throw UnsupportedTensor("its placement cuts no dimension that it has");
    axis.dimension = (dimension + dimensions) % dimensions;
    if (kind == "_StridedShard")
        axis.splitFactor = attributeOf(placement, "split_factor").integer().value_or(0);
    if (axis.size > 1) axis.cut = axis.splitFactor == 1 ? MeshAxis::Cut::Plain : MeshAxis::Cut::Strided;
}

/// The axes that cut a dimension, in the order in which they do.
std::vector<size_t> cutsOf(size_t dimension, const std::vector<MeshAxis>& axes) {
    std::vector<size_t> cuts;
    bool isStrided = false;
    for (size_t axis = 0; axis < axes.size(); ++axis) {
        if (axes[axis].cut == MeshAxis::Cut::None || axes[axis].dimension != dimension) continue;
        cuts.push_back(axis);
        isStrided = isStrided || axes[axis].cut == MeshAxis::Cut::Strided;
    }
    if (!isStrided) return cuts;
    if (cuts.size() == 2 && axes[cuts[1]].cut == MeshAxis::Cut::Plain &&
        axes[cuts[0]].splitFactor == axes[cuts[1]].size)
        return {cuts[1], cuts[0]};
    throw UnsupportedTensor(
        "its placement is a _StridedShard other than that of FSDP over tensor parallelism");
}

/// Later releases can cut in any order. By default they list the axes as they come, even strided ones.
void requireUsualOrder(Value shardOrder, size_t dimension, const std::vector<size_t>& cuts) {
    for (const Value& entry : shardOrder.items()) {
        if (entry.arguments().at(0).integer() != dimension) continue;
        std::vector<size_t> listed;
        for (const Value& axis : entry.arguments().at(1).items()) {
            const auto number = static_cast<size_t>(axis.integer().value_or(-1));
            if (std::ranges::count(cuts, number) > 0) listed.push_back(number);
        }
        if (listed != cuts && !std::ranges::is_sorted(listed))
            throw UnsupportedTensor("its placement has a shard_order of its own");
    }
}

std::vector<MeshAxis> axesOf(Value spec, const Shape& sizes, const Shape& position, const Shape& shape) {
    const Value placements = attributeOf(spec, "placements");
    if (position.size() != sizes.size() || placements.size() != sizes.size())
        throw UnsupportedTensor("its mesh, its placements and its rank's position differ in their axes");
    std::vector<MeshAxis> axes;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
        if (position[axis] < 0 || position[axis] >= sizes[axis])
            throw UnsupportedTensor("its rank's position is outside its mesh");
        axes.push_back({sizes[axis], position[axis]});
        readPlacement(placements.at(axis), std::ssize(shape), axes.back());
    }
    return axes;
}

void addPiece(const TorchArchive& archive, Value local, Shape corner, const Shape& shape,
              LocalTensor& tensor) {
    const std::optional<StoredTensor> values = archive.tensor(local);
    if (!values) throw UnsupportedTensor("it has no local tensor");
    if (elementCount(shape) == 0 && elementCount(values->shape) == 0) return;
    if (values->shape != shape || values->dtype != tensor.dtype) {
        throw UnsupportedTensor("by its placement the rank has {} of {}, but it holds {} of {}",
                                formatShape(shape), nameOf(tensor.dtype), formatShape(values->shape),
                                nameOf(values->dtype));
    }
    tensor.pieces.push_back({std::move(corner), *values});
}

void readDTensor(const TorchArchive& archive, Value state, LocalTensor& tensor) {
    const Value spec = inState(state, "_spec");
    const Value mesh = attributeOf(spec, "mesh");
    const Shape sizes = sizesOfMesh(archive, mesh);
    tensor.meshRanks = elementCount(sizes);
    if (sizes.empty() || tensor.meshRanks == 0)
        throw UnsupportedTensor("its mesh is of a form that is not known");
    tensor.mesh = describeMesh(mesh, sizes);
    const Value position = attributeOf(mesh, "_coordinate_on_dim");
    if (position.isNone()) return;  // the rank is not in this mesh
    const std::vector<MeshAxis> axes = axesOf(spec, sizes, archive.shape(position), tensor.shape);

    Shape corner(tensor.shape.size());
    Shape shape = tensor.shape;
    for (size_t dimension = 0; dimension < shape.size(); ++dimension) {
        const std::vector<size_t> cuts = cutsOf(dimension, axes);
        requireUsualOrder(attributeOf(spec, "shard_order"), dimension, cuts);
        for (const size_t axis : cuts) {
            const int64_t length = ceilDivide(shape[dimension], axes[axis].size);
            const Range kept = clampedTo({length * axes[axis].position, length}, shape[dimension]);
            corner[dimension] += kept.first;
            shape[dimension] = kept.count;
        }
    }
    addPiece(archive, inState(state, "_local_tensor"), std::move(corner), shape, tensor);
}

void readShardedTensor(const TorchArchive& archive, Value state, LocalTensor& tensor) {
    for (const Value& shard : state.at(0).items()) {
        const Value place = attributeOf(shard, "metadata");
        addPiece(archive, attributeOf(shard, "tensor"), archive.shape(attributeOf(place, "shard_offsets")),
                 archive.shape(attributeOf(place, "shard_sizes")), tensor);
    }
}

}  // namespace

LocalTensor readLocalTensor(const TorchArchive& archive, Value tensor) {
    const Value call = tensor.arguments();
    if (lastNameOf(tensor).starts_with("_rebuild_parameter") &&
        lastNameOf(call.at(0)).starts_with("_rebuild_from_type"))
        return readLocalTensor(archive, call.at(0));

    const std::string_view type =
        lastNameOf(tensor).starts_with("_rebuild_from_type") ? lastNameOf(call.at(1)) : "";
    if (type != "DTensor" && type != "ShardedTensor") {
        const StoredTensor whole = archive.tensor(tensor).value();
        LocalTensor plain{whole.dtype, whole.shape};
        if (elementCount(whole.shape) > 0) plain.pieces.push_back({Shape(whole.shape.size()), whole});
        return plain;
    }

    const std::string_view typeName = lastNameOf(call.at(2).at(1));
    const std::optional<DType> dtype = findDType(&DTypeInfo::torchName, typeName);
    if (!dtype) throw UnsupportedTensor("its dtype, {}, is unknown", typeName);
    LocalTensor local{*dtype, archive.shape(call.at(2).at(2))};
    elementCount(local.shape);
    (type == "DTensor" ? readDTensor : readShardedTensor)(archive, call.at(3), local);
    return local;
}

}  // namespace lens::torch
