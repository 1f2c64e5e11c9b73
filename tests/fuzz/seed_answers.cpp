// Writes sound answers of a host into a corpus.
//   fuzz-seed-answers TEST_DATA CORPUS

#include <fmt/core.h>

#include "core/io/output_file.h"
#include "tests/fuzz/answers.h"

int main(int argc, char** argv) {
    using namespace lens;
    if (argc != 3) return 2;
    int count = 0;
    for (const std::string& answer : testing::sampleAnswers(argv[1]))
        writeWholeFile(fmt::format("{}/seed{}", argv[2], ++count), answer, Durability::Cached);
}
