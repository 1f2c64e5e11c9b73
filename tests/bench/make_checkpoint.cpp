// Writes a ZeRO checkpoint of Llama's shapes, and masters.txt for the floor.
//   bench-make-checkpoint OUT STAGE RANKS VOCABULARY HIDDEN LAYERS moments|no-moments

#include <fmt/format.h>

#include <fstream>

#include "tests/support/synthetic.h"

int main(int argc, char** argv) {
    using namespace lens;
    if (argc != 8) return 2;
    const fs::path out = fs::absolute(argv[1]);
    const int64_t hidden = std::stoi(argv[5]);
    testing::SyntheticRun run{.stage = std::stoi(argv[2]),
                              .ranks = std::stoi(argv[3]),
                              .groups = {{}, {}},
                              .ties = {{"lm_head.weight", "model.embed_tokens.weight"}},
                              .hasMoments = std::string(argv[7]) == "moments"};
    uint64_t seed = 0;
    const auto add = [&](const std::string& module, const Shape& shape) {
        run.groups[shape.size() == 2 ? 0 : 1].push_back(
            {fmt::format("model.{}.weight", module), shape, testing::noise(seed++)});
    };
    add("embed_tokens", {std::stoi(argv[4]), hidden});
    const std::vector<std::pair<const char*, Shape>> modules{
        {"self_attn.q_proj", {hidden, hidden}},     {"self_attn.k_proj", {hidden / 4, hidden}},
        {"self_attn.v_proj", {hidden / 4, hidden}}, {"self_attn.o_proj", {hidden, hidden}},
        {"mlp.gate_proj", {4 * hidden, hidden}},    {"mlp.up_proj", {4 * hidden, hidden}},
        {"mlp.down_proj", {hidden, 4 * hidden}},    {"input_layernorm", {hidden}},
        {"post_attention_layernorm", {hidden}}};
    for (int layer = 0; layer < std::stoi(argv[6]); ++layer) {
        for (const auto& [module, shape] : modules) add(fmt::format("layers.{}.{}", layer, module), shape);
    }
    add("norm", {hidden});

    const auto shards = run.save(out / "global_step1");
    std::ofstream(out / "latest") << "global_step1";
    std::ofstream masters(out / "masters.txt");
    for (const auto& [file, bytes] : shards)
        masters << file << ' ' << bytes.first << ' ' << bytes.count << '\n';
    return masters ? 0 : 1;
}
