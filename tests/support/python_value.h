#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/formats/pickle_writer.h"
#include "core/io/descriptor.h"

namespace lens::testing {

/// A tensor's value at each flat index.
using Values = std::function<float(int64_t)>;

/// A Python value, to be written as `torch.save` would.
class Py {
public:
    using Dict = std::vector<std::pair<Py, Py>>;

    Py();  // None
    // NOLINTBEGIN(google-explicit-constructor): literals should read as they do in Python
    Py(bool value);
    Py(int value) : Py(int64_t{value}) {}
    Py(int64_t value);
    Py(const char* text) : Py(std::string(text)) {}
    Py(const std::string& text);
    // NOLINTEND(google-explicit-constructor)

    static Py list(std::vector<Py> items);
    static Py dict(Dict entries);
    static Py size(const Shape& shape);
    static Py call(const std::string& module, const std::string& name, std::vector<Py> arguments);
    static Py tensor(const Shape& shape, Values values, DType dtype = DType::F32);
    /// `tensor({rows, columns}, values).t()`.
    static Py transposed(int64_t rows, int64_t columns, Values values);

    /// Streams, so tensors may be of any size. Returns where each storage lies in the file.
    std::vector<Range> save(const fs::path& path) const;

private:
    struct Data {
        DType dtype;
        int64_t count;
        Values values;
    };
    using Emit = std::function<void(pickle::Writer&, std::vector<Data>&)>;

    static Py emitting(Emit step);

    std::shared_ptr<const Emit> emit_;
};

}  // namespace lens::testing
