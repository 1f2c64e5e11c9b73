#include "core/analysis/sheets.h"

#include <fmt/format.h>

#include <fmt/ranges.h>
#include <map>

#include "core/base/checked.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/model/value_reader.h"

namespace lens {
namespace {

constexpr int64_t kSavedAtOnce = int64_t{1} << 16;

template <class Number>
void addTexts(std::span<const Number> numbers, std::vector<std::string>& texts) {
    for (const Number number : numbers) texts.push_back(fmt::to_string(number));
}

template <class Number>
std::span<const Number> rawNumbers(ValueReader& reader, const Source& source, Range range) {
    return {reinterpret_cast<const Number*>(reader.raw(source, range)), static_cast<size_t>(range.count)};
}

void addTextsOfRange(ValueReader& reader, const Source& source, Range range,
                     std::vector<std::string>& texts) {
    if (source.dtype() == DType::I64) return addTexts(rawNumbers<int64_t>(reader, source, range), texts);
    if (source.dtype() == DType::U64) return addTexts(rawNumbers<uint64_t>(reader, source, range), texts);
    if (fitsFloat(source.dtype())) return addTexts(reader.values<float>(source, range), texts);
    addTexts(reader.values<double>(source, range), texts);
}

Range elementsOfSheet(const Source& source, int64_t sheet) {
    const SheetShape shape = SheetShape::of(source.shape());
    if (sheet < 0 || sheet >= shape.sheets())
        throw Error(Code::BadUsage, "A tensor of the shape {} has no slice {}.", formatShape(source.shape()),
                    sheet);
    return {sheet * shape.rows * shape.columns, shape.rows * shape.columns};
}

void writeCsv(const Source& source, int64_t sheet, const Append& append, Job& job) {
    if (source.dtype() >= DType::C32)
        throw Error(Code::BadUsage, "CSV cannot hold complex numbers. Save them as .npy.");
    const Range all = elementsOfSheet(source, sheet);
    const int64_t columns = SheetShape::of(source.shape()).columns;
    job.beginPhase("Saving the values", all.count * sizeOf(source.dtype()));
    ValueReader reader;
    for (int64_t done = 0; done < all.count;) {
        job.throwIfCancelled();
        std::vector<std::string> texts;
        addTextsOfRange(reader, source, {all.first + done, std::min(kSavedAtOnce, all.count - done)}, texts);
        std::string lines;
        for (const std::string& text : texts)
            lines.append(text).push_back(++done % columns == 0 ? '\n' : ',');
        append(lines);
        job.advance(std::ssize(texts) * sizeOf(source.dtype()));
    }
}

/// Empty if numpy has no such dtype.
std::string_view numpyNameOf(DType dtype) {
    using enum DType;
    static const std::map<DType, std::string_view> kNames{
        {F64, "<f8"}, {F32, "<f4"},  {F16, "<f2"},  {I64, "<i8"}, {I32, "<i4"},
        {I16, "<i2"}, {I8, "|i1"},   {U64, "<u8"},  {U32, "<u4"}, {U16, "<u2"},
        {U8, "|u1"},  {F4x2, "|u1"}, {Bool, "|b1"}, {C64, "<c8"}, {C128, "<c16"}};
    const auto found = kNames.find(dtype);
    return found != kNames.end() ? found->second : "";
}

std::string npyHeaderOf(DType dtype, const Shape& shape) {
    const std::string sides = fmt::format("{}{}", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
    std::string fields =
        fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}), }}", numpyNameOf(dtype), sides);
    constexpr int64_t kBeforeFields = 10;
    fields.resize(roundUp(kBeforeFields + std::ssize(fields) + 1, 64) - kBeforeFields, ' ');
    fields.back() = '\n';
    using namespace std::string_literals;
    return "\x93NUMPY\x01\x00"s + static_cast<char>(fields.size() & 0xff) +
           static_cast<char>(fields.size() >> 8) + fields;
}

void writeNpy(const Source& source, const Append& append, Job& job) {
    if (source.dtype() == DType::C32) throw Error(Code::BadUsage, "numpy has no complex numbers of 32 bits.");
    const bool isNumpys = !numpyNameOf(source.dtype()).empty();
    const DType dtype = isNumpys ? source.dtype() : DType::F32;
    append(npyHeaderOf(dtype, source.shape()));
    job.beginPhase("Saving the values", source.bytes());
    ValueReader reader;
    for (int64_t first = 0; first < source.count(); first += kSavedAtOnce) {
        job.throwIfCancelled();
        const Range range = clampedTo({first, kSavedAtOnce}, source.count());
        const void* data = isNumpys ? static_cast<const void*>(reader.raw(source, range))
                                    : reader.values<float>(source, range).data();
        append({static_cast<const char*>(data), static_cast<size_t>(range.count * sizeOf(dtype))});
        job.advance(range.count * sizeOf(source.dtype()));
    }
}

}  // namespace

std::vector<std::string> textsOfCells(const Source& source, const SheetRegion& region) {
    const SheetShape shape = SheetShape::of(source.shape());
    const int64_t first = elementsOfSheet(source, region.sheet).first;
    const Range rows = clampedTo(region.cells.rows, shape.rows);
    const Range columns = clampedTo(region.cells.columns, shape.columns);
    ValueReader reader;
    std::vector<std::string> texts;
    for (int64_t row = rows.first; row < rows.end(); ++row)
        addTextsOfRange(reader, source, {first + row * shape.columns + columns.first, columns.count}, texts);
    return texts;
}

void writeValues(const Source& source, int64_t sheet, const std::string& fileName, const Append& append,
                 Job& job) {
    const std::string extension = lowerCase(fs::path(fileName).extension().native());
    if (extension == ".npy") return writeNpy(source, append, job);
    if (extension == ".csv") return writeCsv(source, sheet, append, job);
    throw Error(Code::BadUsage, "{} does not end in .npy or .csv. Choose a name that does.", fileName);
}

}  // namespace lens
