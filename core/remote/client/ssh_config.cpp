#include <glob.h>

#include <algorithm>
#include <iomanip>
#include <set>
#include <sstream>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/io/text_file.h"
#include "core/remote/remote.h"

namespace lens {
namespace {

/// The keyword in lower case, and then its arguments.
std::vector<std::string> wordsOfSetting(std::string line) {
    const size_t afterKeyword =
        line.find_first_not_of(" \t", line.find_first_of(" \t=", line.find_first_not_of(" \t")));
    if (afterKeyword != std::string::npos && line[afterKeyword] == '=') line[afterKeyword] = ' ';
    std::istringstream stream(line);
    std::vector<std::string> words;
    for (std::string word; stream >> std::quoted(word) && !word.starts_with('#');)
        words.push_back(words.empty() ? lowerCase(word) : word);
    return words;
}

std::vector<fs::path> filesMatching(const fs::path& pattern) {
    glob_t found{};
    ::glob(pattern.c_str(), 0, nullptr, &found);
    std::vector<fs::path> files(found.gl_pathv, found.gl_pathv + found.gl_pathc);
    ::globfree(&found);
    return files;
}

struct HostSearch {
    void read(const fs::path& file, int depth) {
        constexpr int kDeepest = 16;  // as for ssh
        if (depth > kDeepest || !files.insert(file).second) return;
        try {
            std::istringstream lines(readTextFile(file));
            for (std::string line; std::getline(lines, line);) take(wordsOfSetting(line), depth);
        } catch (const Error&) {
            return;  // ssh says what is wrong with it, on connecting
        }
    }

    void take(const std::vector<std::string>& words, int depth) {
        for (size_t place = 1; place < words.size(); ++place) {
            const std::string& word = words[place];
            if (words[0] == "include") {
                for (const fs::path& file :
                     filesMatching(word.starts_with("~/") ? home / word.substr(2) : home / ".ssh" / word))
                    read(file, depth + 1);
            }
            const bool isName = !word.empty() && word.find_first_of("*?!") == std::string::npos;
            if (words[0] == "host" && isName && std::ranges::count(hosts, word) == 0) hosts.push_back(word);
        }
    }

    fs::path home;
    std::set<fs::path> files;
    std::vector<std::string> hosts;
};

}  // namespace

std::vector<std::string> hostsInSshConfig(const fs::path& home) {
    HostSearch search{home};
    search.read(home / ".ssh/config", 0);
    return search.hosts;
}

}  // namespace lens
