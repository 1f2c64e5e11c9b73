#pragma once

#include <string>
#include <vector>

namespace lens::cli {

/// DeepSpeed's scripts parse with argparse, which takes any unambiguous start of a flag, such as `--safe`.
/// This spells those out for the drop-in commands. `words` starts with the command.
std::vector<std::string> withoutAbbreviations(std::vector<std::string> words);

}  // namespace lens::cli
