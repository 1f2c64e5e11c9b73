#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace lens::remote {

struct Frame {
    enum class Kind : char {
        Hello = 'H',
        Pulse = 'U',
        Ask = 'Q',
        Cancel = 'X',
        Progress = 'P',
        Note = 'N',
        Part = 'B',
        Answer = 'A',
        Failure = 'F',
        Cancelled = 'C',
    };

    Kind kind = Kind::Pulse;
    uint32_t number = 0;  // of the question
    std::string payload;
};

/// Ready for the wire. Throws if it is past the limit.
std::string bytesOf(const Frame& frame);

constexpr size_t kFrameHeaderBytes = 14;

/// Of the whole frame that begins with that header. These two throw Malformed.
size_t sizeOfFrame(std::string_view header);
Frame parseFrame(std::string_view bytes);

/// The payload of a frame of raw bytes.
struct Part {
    static Part in(std::string_view payload);
    std::string payload() const;

    int32_t file = 0;
    int64_t offset = 0;
    std::span<const std::byte> bytes;
};

}  // namespace lens::remote
