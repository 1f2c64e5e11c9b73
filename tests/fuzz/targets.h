#pragma once

#include <string_view>

namespace lens::testing {

/// Gives the bytes to the reader of that name, and reads some of what it finds. Returns false if the reader
/// refused them with an Error; anything else that goes wrong is a bug.
///
/// "zip" and "safetensors" take a file, and "pickle" a pickle. "checkpoint" takes the pickles of a model file
/// and an optimizer file, with "@@@@" between them. "metadata" takes a `.metadata`, with "@@@@" and its first
/// data file, and "ranks" the pickles of two ranks' state dicts.
bool feedReader(std::string_view reader, std::string_view bytes);

}  // namespace lens::testing
