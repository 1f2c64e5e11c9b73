// Writes a ZeRO checkpoint of Llama's shapes, and masters.txt for the floor.
//   bench-make-checkpoint OUT STAGE RANKS VOCABULARY HIDDEN LAYERS moments|no-moments [EXPERTS MODULE]
// With EXPERTS, each layer has so many in place of its MLP, fused, and the layers lie in MODULE.

#include <fmt/format.h>

#include <fstream>

#include "tests/support/synthetic.h"

namespace {

using Modules = std::vector<std::pair<const char*, lens::Shape>>;

Modules modulesOfLayer(int64_t hidden, int64_t experts) {
    Modules modules{{"self_attn.q_proj", {hidden, hidden}},
                    {"self_attn.k_proj", {hidden / 4, hidden}},
                    {"self_attn.v_proj", {hidden / 4, hidden}},
                    {"self_attn.o_proj", {hidden, hidden}}};
    const Modules dense{{"mlp.gate_proj", {4 * hidden, hidden}},
                        {"mlp.up_proj", {4 * hidden, hidden}},
                        {"mlp.down_proj", {hidden, 4 * hidden}}};
    const int64_t inner = hidden * 3 / 8;
    const Modules mixture{{"mlp.gate", {experts, hidden}},
                          {"mlp.experts.gate_up_proj", {experts, 2 * inner, hidden}},
                          {"mlp.experts.down_proj", {experts, hidden, inner}}};
    for (const auto& module : experts > 0 ? mixture : dense) modules.push_back(module);
    modules.push_back({"input_layernorm", {hidden}});
    modules.push_back({"post_attention_layernorm", {hidden}});
    return modules;
}

}  // namespace

int main(int argc, char** argv) {
    using namespace lens;
    if (argc != 8 && argc != 10) return 2;
    const fs::path out = fs::absolute(argv[1]);
    const int64_t hidden = std::stoi(argv[5]);
    const int64_t experts = argc > 8 ? std::stoi(argv[8]) : 0;
    const std::string model = argc > 8 ? argv[9] : "model";
    testing::SyntheticRun run{.stage = std::stoi(argv[2]),
                              .ranks = std::stoi(argv[3]),
                              .groups = {{}, {}},
                              .ties = {{"lm_head.weight", model + ".embed_tokens.weight"}},
                              .hasMoments = std::string(argv[7]) == "moments"};
    uint64_t seed = 0;
    const auto add = [&](const std::string& module, const Shape& shape) {
        const std::string name = fmt::format("{}.{}{}", model, module, shape.size() == 3 ? "" : ".weight");
        run.groups[shape.size() > 1 ? 0 : 1].push_back({name, shape, testing::noise(seed++)});
    };
    add("embed_tokens", {std::stoi(argv[4]), hidden});
    const Modules modules = modulesOfLayer(hidden, experts);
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
