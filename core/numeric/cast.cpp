#include "core/numeric/cast.h"

// Header-only: libtorch's own rounding, without the second that loading libtorch takes.
#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/numeric/vectorize.h"
#include "core/values/statistics.h"

namespace lens {
namespace {

constexpr int64_t kCastBlock = 2048;

#ifdef __x86_64__
constexpr int64_t kHalfLanes = 8;

[[gnu::target("avx2,f16c")]] int64_t roundToHalfWithF16c(const float* in, c10::Half* out, int64_t count) {
    int64_t done = 0;
    for (; done + kHalfLanes <= count; done += kHalfLanes) {
        _mm_storeu_si128(reinterpret_cast<__m128i*>(out + done),
                         _mm256_cvtps_ph(_mm256_loadu_ps(in + done), _MM_FROUND_TO_NEAREST_INT));
    }
    return done;
}
#endif

void roundToHalf(const float* in, c10::Half* out, int64_t count) {
    int64_t done = 0;
#ifdef __x86_64__
    if (cpuHasAvx2()) done = roundToHalfWithF16c(in, out, count);
#endif
    for (; done < count; ++done) {
        // F16C keeps the top of a NaN's payload, which c10 drops.
        const uint32_t payload = std::isnan(in[done]) ? std::bit_cast<uint32_t>(in[done]) >> 13 & 0x3ff : 0;
        out[done].x = static_cast<uint16_t>(c10::Half(in[done]).x | payload);
    }
}

template <class From, class To>
void convertEach(const std::byte* bytes, std::span<To> out) {
    vectorized([in = reinterpret_cast<const From*>(bytes), to = out.data(), count = out.size()] {
        for (size_t i = 0; i < count; ++i) to[i] = static_cast<To>(in[i]);
    });
}

template <class Component, class To>
void takeMagnitudes(const std::byte* bytes, std::span<To> out) {
    const auto* components = reinterpret_cast<const Component*>(bytes);
    for (size_t i = 0; i < out.size(); ++i) {
        out[i] = static_cast<To>(
            hypotenuse(static_cast<double>(components[2 * i]), static_cast<double>(components[2 * i + 1])));
    }
}

float decodeFp8(DType dtype, int code) {
    constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
    if (dtype == DType::F8E8M0) return code == 0xff ? kNan : std::ldexp(1.0F, code - 127);

    const bool noNegativeZero = dtype == DType::F8E4M3Fnuz || dtype == DType::F8E5M2Fnuz;
    const int mantissaBits = dtype == DType::F8E4M3 || dtype == DType::F8E4M3Fnuz ? 3 : 2;
    const int bias = (1 << (6 - mantissaBits)) - (noNegativeZero ? 0 : 1);
    const int magnitude = code & 0x7f;
    const float sign = code == magnitude ? 1.0F : -1.0F;
    if (noNegativeZero && code == 0x80) return kNan;
    if (dtype == DType::F8E4M3 && magnitude == 0x7f) return kNan;
    if (dtype == DType::F8E5M2 && magnitude >= 0x7c) {
        return magnitude == 0x7c ? sign * std::numeric_limits<float>::infinity() : kNan;
    }
    const int exponent = magnitude >> mantissaBits;
    const int mantissa = (magnitude & ((1 << mantissaBits) - 1)) | (exponent > 0 ? 1 << mantissaBits : 0);
    return sign * std::ldexp(static_cast<float>(mantissa), std::max(exponent, 1) - bias - mantissaBits);
}

template <class To>
void decodeFp8Elements(DType dtype, const std::byte* in, std::span<To> out) {
    std::array<To, 256> table{};
    for (int code = 0; code < 256; ++code) table[code] = decodeFp8(dtype, code);
    for (size_t i = 0; i < out.size(); ++i) out[i] = table[static_cast<size_t>(in[i])];
}

template <class To>
void decodeAny(DType from, const std::byte* in, std::span<To> out) {
    switch (from) {
        case DType::F64: return convertEach<double>(in, out);
        case DType::F32: return convertEach<float>(in, out);
        case DType::F16: return convertEach<c10::Half>(in, out);
        case DType::BF16: return convertEach<c10::BFloat16>(in, out);
        case DType::F8E4M3:
        case DType::F8E5M2:
        case DType::F8E4M3Fnuz:
        case DType::F8E5M2Fnuz:
        case DType::F8E8M0: return decodeFp8Elements(from, in, out);
        case DType::I64: return convertEach<int64_t>(in, out);
        case DType::I32: return convertEach<int32_t>(in, out);
        case DType::I16: return convertEach<int16_t>(in, out);
        case DType::I8: return convertEach<int8_t>(in, out);
        case DType::U64: return convertEach<uint64_t>(in, out);
        case DType::U32: return convertEach<uint32_t>(in, out);
        case DType::U16: return convertEach<uint16_t>(in, out);
        case DType::U8:
        case DType::F4x2:
        case DType::Bool: return convertEach<uint8_t>(in, out);
        case DType::C32: return takeMagnitudes<c10::Half>(in, out);
        case DType::C64: return takeMagnitudes<float>(in, out);
        case DType::C128: return takeMagnitudes<double>(in, out);
    }
}

void roundFloats(const float* in, DType to, std::byte* out, int64_t count) {
    if (to == DType::F16) return roundToHalf(in, reinterpret_cast<c10::Half*>(out), count);
    vectorized([in, bits = reinterpret_cast<uint16_t*>(out), count] {
        for (int64_t i = 0; i < count; ++i) bits[i] = c10::BFloat16(in[i]).x;
    });
}

bool holdsHalfInfinity(const std::byte* bytes, int64_t count) {
    return vectorized([halves = reinterpret_cast<const uint16_t*>(bytes), count] {
        uint16_t found = 0;
        for (int64_t i = 0; i < count; ++i) found |= (halves[i] & 0x7fff) == 0x7c00 ? 1 : 0;
        return found != 0;
    });
}

}  // namespace

bool isCastTarget(DType dtype) {
    return dtype == DType::F32 || dtype == DType::F16 || dtype == DType::BF16;
}

void castElements(DType from, const std::byte* in, DType to, std::byte* out, int64_t count) {
    if (count == 0) return;
    if (from == to) {
        std::memcpy(out, in, static_cast<size_t>(count * sizeOf(from)));
    } else if (to == DType::F32) {
        decodeAny(from, in, std::span(reinterpret_cast<float*>(out), static_cast<size_t>(count)));
    } else if (from == DType::F32) {
        roundFloats(reinterpret_cast<const float*>(in), to, out, count);
    } else {  // torch goes through fp32 too, even from fp64
        std::array<float, kCastBlock> floats;
        for (int64_t done = 0; done < count; done += kCastBlock) {
            const int64_t now = std::min(kCastBlock, count - done);
            decodeAny(from, in + done * sizeOf(from), std::span(floats.data(), static_cast<size_t>(now)));
            roundFloats(floats.data(), to, out + done * sizeOf(to), now);
        }
    }
}

bool castOverflowed(DType from, const std::byte* in, DType to, const std::byte* out, int64_t count) {
    if (from == to || (to == DType::F16 ? !holdsHalfInfinity(out, count) : from != DType::F64)) return false;
    std::array<double, kCastBlock> before;
    std::array<double, kCastBlock> after;
    for (int64_t done = 0; done < count; done += kCastBlock) {
        const auto now = static_cast<size_t>(std::min(kCastBlock, count - done));
        decodeAny(from, in + done * sizeOf(from), std::span(before.data(), now));
        decodeAny(to, out + done * sizeOf(to), std::span(after.data(), now));
        for (size_t i = 0; i < now; ++i) {
            if (std::isinf(after[i]) && std::isfinite(before[i])) return true;
        }
    }
    return false;
}

bool fitsFloat(DType dtype) {
    return dtype == DType::F32 || sizeOf(dtype) <= 2;
}

void decodeElements(DType from, const std::byte* in, std::span<float> out) {
    decodeAny(from, in, out);
}

void decodeElements(DType from, const std::byte* in, std::span<double> out) {
    decodeAny(from, in, out);
}

}  // namespace lens
