// Squares whose rows are one vector long are turned in registers. Zipping the upper half of the rows with the
// lower half, once for each doubling of the side, transposes a square:
//
//     a b c d      a i b j      a e i m
//     e f g h  ->  c k d l  ->  b f j n
//     i j k l      e m f n      c g k o
//     m n o p      g o h p      d h l p

#include "core/numeric/transpose.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace lens {
namespace {

constexpr int kVectorBytes = 16;

template <class Element, int... kLane>
void turnSquare(const std::byte* in, int64_t inStride, std::byte* out, int64_t outStride,
                std::integer_sequence<int, kLane...> /*lanes*/) {
    using Vector [[gnu::vector_size(kVectorBytes)]] = Element;
    constexpr int kSide = sizeof...(kLane);
    constexpr int kHalf = kSide / 2;

    Vector rows[kSide];
    for (int i = 0; i < kSide; ++i) std::memcpy(&rows[i], in + i * inStride * sizeof(Element), kVectorBytes);
    for (int zipped = 1; zipped < kSide; zipped *= 2) {
        Vector next[kSide];
        for (int i = 0; i < kHalf; ++i) {
            const Vector upper = rows[i];
            const Vector lower = rows[kHalf + i];
            next[2 * i] = __builtin_shufflevector(upper, lower, (kLane / 2 + kLane % 2 * kSide)...);
            next[2 * i + 1] =
                __builtin_shufflevector(upper, lower, (kHalf + kLane / 2 + kLane % 2 * kSide)...);
        }
        for (int i = 0; i < kSide; ++i) rows[i] = next[i];
    }
    for (int i = 0; i < kSide; ++i)
        std::memcpy(out + i * outStride * sizeof(Element), &rows[i], kVectorBytes);
}

void transposeOneByOne(const Transposition& matrix, int64_t width, int64_t firstRow, int64_t firstColumn) {
    for (int64_t i = firstRow; i < matrix.rows; ++i) {
        for (int64_t j = firstColumn; j < matrix.columns; ++j) {
            std::memcpy(matrix.out + (i * matrix.outStride + j) * width,
                        matrix.in + (j * matrix.inStride + i) * width, width);
        }
    }
}

template <class Element>
void transposeInSquares(Transposition matrix) {
    constexpr int64_t kWidth = sizeof(Element);
    constexpr int kSide = kVectorBytes / kWidth;
    constexpr int64_t kRowsAhead = 16;  // each row is on another page, which no prefetcher foresees
    const int64_t rows = matrix.rows - matrix.rows % kSide;
    const int64_t columns = matrix.columns - matrix.columns % kSide;
    for (int64_t i = 0; i < rows; i += kSide) {
        for (int64_t ahead = i + kRowsAhead; ahead < std::min(i + kRowsAhead + kSide, rows); ++ahead) {
            for (int64_t at = 0; at < columns * kWidth; at += 64)
                __builtin_prefetch(matrix.out + ahead * matrix.outStride * kWidth + at, 1);
        }
        for (int64_t j = 0; j < columns; j += kSide) {
            turnSquare<Element>(matrix.in + (j * matrix.inStride + i) * kWidth, matrix.inStride,
                                matrix.out + (i * matrix.outStride + j) * kWidth, matrix.outStride,
                                std::make_integer_sequence<int, kSide>());
        }
    }
    transposeOneByOne(matrix, kWidth, rows, 0);
    matrix.rows = rows;
    transposeOneByOne(matrix, kWidth, 0, columns);
}

}  // namespace

void transpose(const Transposition& matrix, int64_t elementBytes) {
    switch (elementBytes) {
        case 1: return transposeInSquares<uint8_t>(matrix);
        case 2: return transposeInSquares<uint16_t>(matrix);
        case 4: return transposeInSquares<uint32_t>(matrix);
        case 8: return transposeInSquares<uint64_t>(matrix);
        default: return transposeOneByOne(matrix, elementBytes, 0, 0);
    }
}

}  // namespace lens
