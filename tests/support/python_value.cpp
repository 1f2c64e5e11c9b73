#include "tests/support/python_value.h"

#include "core/base/crc.h"
#include "core/formats/torch_writer.h"
#include "core/io/output_file.h"
#include "core/numeric/cast.h"

namespace lens::testing {

using pickle::Op;

Py Py::emitting(Emit step) {
    Py value;
    value.emit_ = std::make_shared<const Emit>(std::move(step));
    return value;
}

Py::Py()
    : emit_(std::make_shared<const Emit>([](pickle::Writer& out, auto& /*data*/) { out.op(Op::None); })) {}
Py::Py(bool value)
    : Py(emitting(
          [value](pickle::Writer& out, auto& /*data*/) { out.op(value ? Op::NewTrue : Op::NewFalse); })) {}
Py::Py(int64_t value) : Py(emitting([value](pickle::Writer& out, auto& /*data*/) { out.integer(value); })) {}
Py::Py(const std::string& text)
    : Py(emitting([text](pickle::Writer& out, auto& /*data*/) { out.text(text); })) {}

Py Py::list(std::vector<Py> items) {
    return emitting([items = std::move(items)](pickle::Writer& out, auto& data) {
        out.op(Op::EmptyList).op(Op::Mark);
        for (const Py& item : items) (*item.emit_)(out, data);
        out.op(Op::Appends);
    });
}

Py Py::dict(Dict entries) {
    return emitting([entries = std::move(entries)](pickle::Writer& out, auto& data) {
        out.op(Op::EmptyDict).op(Op::Mark);
        for (const auto& [key, value] : entries) {
            (*key.emit_)(out, data);
            (*value.emit_)(out, data);
        }
        out.op(Op::SetItems);
    });
}

Py Py::size(const Shape& shape) {
    return emitting([shape](pickle::Writer& out, auto& /*data*/) {
        out.global("torch", "Size").tuple(shape).op(Op::Tuple1).op(Op::Reduce);
    });
}

Py Py::call(const std::string& module, const std::string& name, std::vector<Py> arguments) {
    return emitting([module, name, arguments = std::move(arguments)](pickle::Writer& out, auto& data) {
        out.global(module, name).op(Op::Mark);
        for (const Py& argument : arguments) (*argument.emit_)(out, data);
        out.op(Op::Tuple).op(Op::Reduce);
    });
}

Py Py::tensor(const Shape& shape, Values values, DType dtype) {
    return emitting([shape, values = std::move(values), dtype](pickle::Writer& out, std::vector<Data>& data) {
        out.tensor(dtype, shape, std::ssize(data));
        data.push_back({dtype, elementCount(shape), values});
    });
}

Py Py::transposed(int64_t rows, int64_t columns, Values values) {
    return emitting(
        [rows, columns, values = std::move(values)](pickle::Writer& out, std::vector<Data>& data) {
            out.tensor(DType::F32, {columns, rows}, std::ssize(data), {1, columns});
            data.push_back({DType::F32, rows * columns, values});
        });
}

std::vector<Range> Py::save(const fs::path& path) const {
    pickle::Writer writer;
    std::vector<Data> storages;
    (*emit_)(writer, storages);
    std::vector<int64_t> sizes;
    sizes.reserve(storages.size());
    for (const Data& data : storages) sizes.push_back(data.count * sizeOf(data.dtype));
    const FileLayout layout = layOutTorchArchive(writer.finish(), sizes);

    constexpr int64_t kChunk = 1 << 18;
    fs::create_directories(path.parent_path());
    OutputFile file(path, layout.fileBytes, Durability::Cached);
    std::vector<uint32_t> crcs(storages.size());
    std::vector<Range> places;
    for (size_t key = 0; key < storages.size(); ++key) {
        const auto& [dtype, count, values] = storages[key];
        places.push_back({layout.dataOffsets[key], sizes[key]});
        for (int64_t first = 0; first < count; first += kChunk) {
            std::vector<float> floats(std::min(kChunk, count - first));
            for (int64_t i = 0; i < std::ssize(floats); ++i) floats[i] = values(first + i);
            std::vector<std::byte> bytes(floats.size() * sizeOf(dtype));
            if (isCastTarget(dtype))
                castElements(DType::F32, reinterpret_cast<const std::byte*>(floats.data()), dtype,
                             bytes.data(), std::ssize(floats));
            crcs[key] ^= crc32Share(crc32Of(bytes), (count - first - std::ssize(floats)) * sizeOf(dtype));
            file.write(layout.dataOffsets[key] + first * sizeOf(dtype), bytes);
        }
    }
    layout.writeFraming(crcs, [&](int64_t offset, std::string_view bytes) { file.write(offset, bytes); });
    file.finish();
    return places;
}

}  // namespace lens::testing
