#include "core/formats/pickle_input.h"

#include <algorithm>

#include "core/base/limits.h"
#include "core/formats/pickle.h"

namespace lens::pickle {

std::string_view Input::takeLine() {
    if (file_ != nullptr && rest_.find('\n') == std::string_view::npos) fetch(rest_.size() + 1);
    const size_t end = rest_.find('\n');
    if (end == std::string_view::npos) throw EndOfInput();
    return take(end + 1).substr(0, end);
}

void Input::fetch(uint64_t count) {
    const auto first = static_cast<int64_t>(position());
    if (file_ == nullptr || count > static_cast<uint64_t>(file_->size() - first)) throw EndOfInput();
    if (count > limits::kPickleBytes) throw Malformed("its pickle holds too much text");
    const int64_t wanted = std::max(static_cast<int64_t>(count), limits::kMiB);
    stretch_ = file_->read(first, std::min(wanted, file_->size() - first));
    rest_ = stretch_;
    end_ = first + stretch_.size();
}

}  // namespace lens::pickle
