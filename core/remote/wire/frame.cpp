#include "core/remote/wire/frame.h"

#include <bit>
#include <cstring>

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/remote/wire/packing.h"

namespace lens::remote {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr char kFrameMark = '\x1e';
constexpr std::string_view kFrameKinds = "HUQXPNBAFC";

struct [[gnu::packed]] FrameHeader {
    char mark = kFrameMark;
    Frame::Kind kind = Frame::Kind::Pulse;
    uint32_t number = 0;
    uint32_t storedBytes = 0;
    uint32_t payloadBytes = 0;  // more than are stored if it is deflated
};
static_assert(sizeof(FrameHeader) == kFrameHeaderBytes);

struct [[gnu::packed]] PartHeader {
    int32_t file = 0;
    int64_t offset = 0;
};

template <class Header>
Header headerIn(std::string_view bytes) {
    if (bytes.size() < sizeof(Header)) throw Malformed("a frame is cut short");
    Header header;
    std::memcpy(&header, bytes.data(), sizeof header);
    return header;
}

template <class Header>
std::string behindHeader(const Header& header, std::string_view rest) {
    std::string bytes;
    bytes.reserve(sizeof header + rest.size() + 1);
    return std::move(bytes.append(reinterpret_cast<const char*>(&header), sizeof header).append(rest));
}

}  // namespace

std::string bytesOf(const Frame& frame) {
    if (std::ssize(frame.payload) > limits::kFrameBytes) {
        throw Error(Code::PastLimit,
                    "A message of {} is past the limit of {}. Run the command on the host itself.",
                    formatBytes(std::ssize(frame.payload)), formatBytes(limits::kFrameBytes));
    }
    constexpr size_t kWorthDeflating = 512;
    // Weights hardly shrink.
    const bool mayShrink = frame.kind != Frame::Kind::Part && frame.payload.size() >= kWorthDeflating;
    const std::string deflated = mayShrink ? deflatedIfSmaller(frame.payload) : "";
    const std::string_view stored = deflated.empty() ? frame.payload : deflated;
    const FrameHeader header{.kind = frame.kind,
                             .number = frame.number,
                             .storedBytes = static_cast<uint32_t>(stored.size()),
                             .payloadBytes = static_cast<uint32_t>(frame.payload.size())};
    return behindHeader(header, stored) + '\n';  // srun holds output back until a line ends
}

size_t sizeOfFrame(std::string_view header) {
    const auto fields = headerIn<FrameHeader>(header);
    if (fields.mark != kFrameMark ||
        kFrameKinds.find(static_cast<char>(fields.kind)) == std::string_view::npos) {
        constexpr size_t kMostQuoted = 60;
        throw Malformed("expected a frame, and found '{}'", header.substr(0, kMostQuoted));
    }
    if (fields.payloadBytes > limits::kFrameBytes || fields.storedBytes > fields.payloadBytes)
        throw Malformed("a frame is past the limit of {}", formatBytes(limits::kFrameBytes));
    return kFrameHeaderBytes + fields.storedBytes + 1;
}

Frame parseFrame(std::string_view bytes) {
    if (sizeOfFrame(bytes) != bytes.size() || bytes.back() != '\n')
        throw Malformed("a frame does not end where it should");
    const auto header = headerIn<FrameHeader>(bytes);
    const std::string_view stored = bytes.substr(kFrameHeaderBytes, header.storedBytes);
    return {header.kind, header.number,
            header.storedBytes < header.payloadBytes ? inflated(stored, header.payloadBytes)
                                                     : std::string(stored)};
}

Part Part::in(std::string_view payload) {
    const auto header = headerIn<PartHeader>(payload);
    return {header.file, header.offset, std::as_bytes(std::span(payload)).subspan(sizeof header)};
}

std::string Part::payload() const {
    return behindHeader(PartHeader{file, offset},
                        {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

}  // namespace lens::remote
