// No code is known before the largest value of its tile is. So a matrix is cut into bands of whole tiles, and
// whoever needs a band first finds its scales. A band is read in strips that fit a core's cache:
//
//     per channel    a band is one strip of a few rows, so its values are still at hand for the codes
//     per block      a band is 128 rows, and its strips are read again, from the system's cache
//
// The strips depend only on the shape. A merge, whose last bits depend on the range that is asked for, thus
// gives the same values for the scales as for the codes.
//
// The scales are a tensor of their own, written right after the codes. The newest are kept until then.

#include "core/model/fp8_weights.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <deque>
#include <map>
#include <mutex>

#include "core/base/checked.h"
#include "core/model/nodes.h"
#include "core/model/value_reader.h"
#include "core/numeric/fp8.h"
#include "core/numeric/kernels.h"

namespace lens {

class Fp8Quantizer::Memo {
public:
    struct Band {
        std::mutex mutex;
        std::vector<float> scales;  // row by row; none until they are found
    };

    std::shared_ptr<Band> bandOf(int64_t matrix, int64_t band) {
        constexpr size_t kMostBands = 4096;
        const std::scoped_lock lock(mutex_);
        const auto [entry, isNew] = bands_.try_emplace({matrix, band});
        if (!isNew) return entry->second;
        entry->second = std::make_shared<Band>();
        oldestFirst_.push_back(entry);
        if (oldestFirst_.size() > kMostBands) {
            bands_.erase(oldestFirst_.front());
            oldestFirst_.pop_front();
        }
        return entry->second;
    }

private:
    using Bands = std::map<std::pair<int64_t, int64_t>, std::shared_ptr<Band>>;

    std::mutex mutex_;
    Bands bands_;
    std::deque<Bands::iterator> oldestFirst_;
};

namespace {

DType scaleDTypeOf(Scaling scaling) {
    return scaling == Scaling::PerChannel ? DType::BF16 : DType::F32;
}

/// How a matrix is cut. All sizes are at least one.
struct Fp8Cuts {
    static Fp8Cuts of(const Shape& matrix, Scaling scaling) {
        constexpr int64_t kStripElements = 1 << 17;
        constexpr int64_t kMostStripRows = 1024;
        const int64_t columns = std::max<int64_t>(matrix[1], 1);
        const int64_t fitting = std::clamp<int64_t>(kStripElements / columns, 1, kMostStripRows);
        if (scaling == Scaling::PerChannel) return {1, columns, fitting, fitting, 1};
        const auto dividing =
            static_cast<int64_t>(std::bit_floor<uint64_t>(std::min(fitting, kFp8BlockSize)));
        return {kFp8BlockSize, kFp8BlockSize, dividing, kFp8BlockSize, ceilDivide(columns, kFp8BlockSize)};
    }

    Shape shapeOfScales(const Shape& matrix) const { return {ceilDivide(matrix[0], tileRows), tilesAcross}; }
    int64_t scalesInBand() const { return bandRows / tileRows * tilesAcross; }
    /// The place of that element's scale among those of its band.
    int64_t scaleOf(int64_t row, int64_t column) const {
        return row % bandRows / tileRows * tilesAcross + column / tileColumns;
    }

    int64_t tileRows;
    int64_t tileColumns;
    int64_t stripRows;
    int64_t bandRows;
    int64_t tilesAcross;
};

/// Keeps the strip that it read last.
class StripReader {
public:
    StripReader(const Source& matrix, int64_t stripRows) : matrix_(matrix), stripRows_(stripRows) {}

    std::span<const float> row(int64_t row) {
        const int64_t columns = matrix_.shape()[1];
        if (row / stripRows_ != strip_) {
            strip_ = row / stripRows_;
            const Range strip{strip_ * stripRows_ * columns, stripRows_ * columns};
            values_ = reader_.values<float>(matrix_, clampedTo(strip, matrix_.count()));
        }
        return values_.subspan(row % stripRows_ * columns, columns);
    }

private:
    const Source& matrix_;
    int64_t stripRows_;
    ValueReader reader_;
    int64_t strip_ = -1;
    std::span<const float> values_;
};

struct Fp8Matrix {
    using BandPtr = std::shared_ptr<const Fp8Quantizer::Memo::Band>;
    using UseRun = std::function<void(std::span<const float> values, float scale, int64_t place)>;

    int64_t rows() const { return weights->shape()[0]; }
    int64_t columns() const { return weights->shape()[1]; }

    std::vector<float> findScales(int64_t band, StripReader& strips) const {
        std::vector<float> extremes(cuts.scalesInBand());
        for (int64_t row = band * cuts.bandRows; row < std::min((band + 1) * cuts.bandRows, rows()); ++row) {
            const std::span<const float> values = strips.row(row);
            for (int64_t column = 0; column < columns(); column += cuts.tileColumns) {
                const float own =
                    extremeOf(values.subspan(column, std::min(cuts.tileColumns, columns() - column)));
                float& extreme = extremes[cuts.scaleOf(row, column)];
                if (std::isnan(own) || std::abs(own) > extreme) extreme = std::abs(own);
            }
        }
        for (float& extreme : extremes) {
            if (!std::isfinite(extreme) && onNonFinite) onNonFinite();
            extreme = fp8ScaleFor(extreme, scaleDType);
        }
        return extremes;
    }

    BandPtr bandAt(int64_t band, StripReader& strips) const {
        const auto known = memo->bandOf(number, band);
        const std::scoped_lock lock(known->mutex);
        if (known->scales.empty()) known->scales = findScales(band, strips);
        return known;
    }

    /// Cuts a range into runs that have one scale, and tells each one's place in the range.
    void forEachRun(Range range, const UseRun& use) const {
        StripReader strips(*weights, cuts.stripRows);
        BandPtr band;
        for (int64_t first = range.first; first < range.end();) {
            const int64_t row = first / columns();
            const int64_t column = first % columns();
            if (!band || (column == 0 && row % cuts.bandRows == 0))
                band = bandAt(row / cuts.bandRows, strips);
            const int64_t count = std::min(
                {cuts.tileColumns - column % cuts.tileColumns, columns() - column, range.end() - first});
            use(strips.row(row).subspan(column, count), band->scales[cuts.scaleOf(row, column)],
                first - range.first);
            first += count;
        }
    }

    void writeCodes(Range range, std::byte* out) const {
        forEachRun(range, [out](std::span<const float> values, float scale, int64_t place) {
            encodeFp8(values, scale, out + place);
        });
    }

    void writeValues(Range range, std::byte* out) const {
        std::vector<std::byte> codes(range.count);
        std::vector<float> scales(range.count);
        forEachRun(range, [&](std::span<const float> values, float scale, int64_t place) {
            encodeFp8(values, scale, &codes[place]);
            std::fill_n(&scales[place], values.size(), scale);
        });
        const std::span values(reinterpret_cast<float*>(out), codes.size());
        decodeElements(DType::F8E4M3, codes.data(), values);
        std::ranges::transform(values, scales, values.begin(), std::multiplies());
    }

    void writeScales(Range range, std::byte* out) const {
        StripReader strips(*weights, cuts.stripRows);
        for (int64_t first = range.first; first < range.end();) {
            const BandPtr band = bandAt(first / cuts.scalesInBand(), strips);
            const int64_t inBand = first % cuts.scalesInBand();
            const int64_t count = std::min(cuts.scalesInBand() - inBand, range.end() - first);
            castElements(DType::F32, reinterpret_cast<const std::byte*>(&band->scales[inBand]), scaleDType,
                         out + (first - range.first) * sizeOf(scaleDType), count);
            first += count;
        }
    }

    SourcePtr weights;
    Fp8Cuts cuts;
    DType scaleDType;
    std::function<void()> onNonFinite;
    std::shared_ptr<Fp8Quantizer::Memo> memo;
    int64_t number;  // in the memo
};

}  // namespace

int64_t bytesInFp8(const Shape& matrix, Scaling scaling) {
    const Shape scales = Fp8Cuts::of(matrix, scaling).shapeOfScales(matrix);
    return elementCount(matrix) + elementCount(scales) * sizeOf(scaleDTypeOf(scaling));
}

Fp8Quantizer::Fp8Quantizer(Scaling scaling) : scaling_(scaling), memo_(std::make_shared<Memo>()) {}

Fp8Weight Fp8Quantizer::quantize(SourcePtr matrix, std::function<void()> onNonFinite) {
    const Shape shape = matrix->shape();
    const Fp8Cuts cuts = Fp8Cuts::of(shape, scaling_);
    const DType scaleDType = scaleDTypeOf(scaling_);
    const auto shared = std::make_shared<const Fp8Matrix>(
        Fp8Matrix{std::move(matrix), cuts, scaleDType, std::move(onNonFinite), memo_, matrices_++});

    const std::vector inputs{shared->weights};
    const int64_t codesOfBand = cuts.bandRows * shape[1];  // so that each thread has a band of its own
    return {.codes = computed(DType::F8E4M3, shape, inputs, std::bind_front(&Fp8Matrix::writeCodes, shared),
                              codesOfBand),
            .scales = computed(scaleDType, cuts.shapeOfScales(shape), inputs,
                               std::bind_front(&Fp8Matrix::writeScales, shared)),
            .values = computed(DType::F32, shape, inputs, std::bind_front(&Fp8Matrix::writeValues, shared))};
}

}  // namespace lens
