#pragma once

#include <string>
#include <string_view>

#include "core/io/input_file.h"

namespace lens::pickle {

/// The bytes of a pickle, from memory or a stretch at a time from a file. What a call returns lasts until the
/// next. Both throw EndOfInput.
class Input {
public:
    explicit Input(std::string_view bytes) : rest_(bytes), end_(bytes.size()) {}
    explicit Input(const InputFile& file) : file_(&file) {}

    std::string_view take(uint64_t count) {
        if (count > rest_.size()) fetch(count);
        const std::string_view taken(rest_.data(), count);
        rest_.remove_prefix(count);
        return taken;
    }

    /// Without its line break.
    std::string_view takeLine();

    size_t position() const { return end_ - rest_.size(); }

private:
    void fetch(uint64_t count);

    const InputFile* file_ = nullptr;
    std::string stretch_;
    std::string_view rest_;
    size_t end_ = 0;  // where `rest_` ends in the pickle
};

}  // namespace lens::pickle
