#include "core/remote/wire/packing.h"

#include <libdeflate.h>

#include <memory>

#include "core/base/error.h"
#include "core/base/limits.h"

namespace lens::remote {
namespace {

/// Goes through a message before its tree is built, since the parser recurses and believes any count.
class MessageGauge final : public Packed::json_sax_t {
public:
    bool null() override { return count(); }
    bool boolean(bool /*value*/) override { return count(); }
    bool number_integer(int64_t /*value*/) override { return count(); }
    bool number_unsigned(uint64_t /*value*/) override { return count(); }
    bool number_float(double /*value*/, const std::string& /*text*/) override { return count(); }
    bool string(std::string& /*value*/) override { return count(); }
    bool binary(Packed::binary_t& /*value*/) override { return count(); }

    bool start_array(size_t /*size*/) override { return ++depth_ <= kDeepest && count(); }
    bool end_array() override { return --depth_ >= 0; }

    bool start_object(size_t /*size*/) override { return false; }
    bool key(std::string& /*key*/) override { return false; }
    bool end_object() override { return false; }
    bool parse_error(size_t /*at*/, const std::string& /*token*/,
                     const Packed::exception& /*error*/) override {
        return false;
    }

private:
    static constexpr int kDeepest = 32;

    bool count() { return ++values_ <= limits::kMessageValues; }

    int depth_ = 0;
    int64_t values_ = 0;
};

template <class Engine>
std::unique_ptr<Engine, void (*)(Engine*)> owned(Engine* engine, void (*release)(Engine*)) {
    if (engine == nullptr) throw std::bad_alloc();
    return {engine, release};
}

}  // namespace

std::string toMessagePack(const Packed& message) {
    std::string bytes;
    Packed::to_msgpack(message, bytes);
    return bytes;
}

Packed fromMessagePack(std::string_view bytes) {
    MessageGauge gauge;
    if (!Packed::sax_parse(bytes, &gauge, Packed::input_format_t::msgpack))
        throw Malformed("a message is no MessagePack, or is too deep or too long");
    return Packed::from_msgpack(bytes);
}

std::string deflatedIfSmaller(std::string_view bytes) {
    constexpr int kFastest = 1;
    const auto engine = owned(libdeflate_alloc_compressor(kFastest), libdeflate_free_compressor);
    std::string out(bytes.size() - 1, '\0');
    out.resize(libdeflate_deflate_compress(engine.get(), bytes.data(), bytes.size(), out.data(), out.size()));
    return out;
}

std::string inflated(std::string_view deflated, size_t size) {
    constexpr size_t kBestRatio = 1032;  // of the format, so that a few bytes cannot claim much memory
    const auto engine = owned(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
    std::string out(std::min(size, deflated.size() * kBestRatio), '\0');
    if (out.size() != size || libdeflate_deflate_decompress(engine.get(), deflated.data(), deflated.size(),
                                                            out.data(), size, nullptr) != LIBDEFLATE_SUCCESS)
        throw Malformed("a frame does not inflate to its size");
    return out;
}

std::string gzipped(std::string_view bytes) {
    constexpr int kUsualLevel = 6;
    const auto engine = owned(libdeflate_alloc_compressor(kUsualLevel), libdeflate_free_compressor);
    std::string out(libdeflate_gzip_compress_bound(engine.get(), bytes.size()), '\0');
    out.resize(libdeflate_gzip_compress(engine.get(), bytes.data(), bytes.size(), out.data(), out.size()));
    return out;
}

}  // namespace lens::remote
