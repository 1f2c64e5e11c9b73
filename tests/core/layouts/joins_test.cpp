#include "core/analysis/check.h"
#include "tests/support/helpers.h"

namespace lens::testing {

/// Whole tensors are cut as the frameworks cut them, saved under ZeRO, and must come back whole.
class JoinsTest : public QObject {
    Q_OBJECT

    static Py patterns(const char* pattern) { return Py::list({pattern}); }

    /// The entries of `whole` along an axis, in the given order.
    static Parameter pick(const Parameter& whole, size_t axis, const std::vector<int64_t>& entries) {
        Shape shape = whole.shape;
        shape[axis] = std::ssize(entries);
        return {whole.name, shape, [whole, axis, entries, shape](int64_t index) {
                    Shape at = unravel(index, shape);
                    at[axis] = entries[at[axis]];
                    return at[0] < whole.shape[0] ? whole.values(at[0] * whole.shape[1] + at[1])
                                                  : 7.0F;  // padding
                }};
    }

    /// A rank's piece of each sub-parameter in turn; `widths[sub][rank]`.
    static std::vector<int64_t> entriesOf(const std::vector<std::vector<int64_t>>& widths, int rank) {
        std::vector<int64_t> entries;
        int64_t next = 0;
        for (const auto& byRank : widths) {
            for (int other = 0; other < std::ssize(byRank); ++other) {
                for (int64_t i = 0; i < byRank[other]; ++i, ++next) {
                    if (other == rank) entries.push_back(next);
                }
            }
        }
        return entries;
    }

    struct Layer {
        Parameters whole;
        std::vector<Parameters> byRank;
    };

    static Layer randomLayer(std::mt19937& random, const std::string& prefix, int ranks) {
        Layer layer{.byRank = std::vector<Parameters>(ranks)};
        const auto size = [&] { return 1 + static_cast<int64_t>(random() % 5); };
        const auto even = [&](int64_t width) { return std::vector<int64_t>(ranks, width); };
        const auto add = [&](const char* name, size_t axis, const std::vector<std::vector<int64_t>>& widths,
                             int64_t rows = 0) {
            Parameter whole{prefix + name, {3 + size(), 3 + size()}, noise(random() % 100'000)};
            if (!widths.empty()) whole.shape[axis] = 0;
            for (const auto& byRank : widths) whole.shape[axis] += std::reduce(byRank.begin(), byRank.end());
            if (rows > 0) whole.shape[0] = rows;
            for (int rank = 0; rank < ranks; ++rank)
                layer.byRank[rank].push_back(widths.empty() ? whole
                                                            : pick(whole, axis, entriesOf(widths, rank)));
            layer.whole.push_back(whole);
        };
        std::vector<int64_t> uneven = even(0);
        std::ranges::generate(uneven, size);
        const int64_t half = size();
        add("norm", 0, {});
        add("up", 0, {uneven});
        add("down", 1, {uneven});
        add("gate_up", 0, {even(half), even(half)});
        add("qkv", 0, {even(4), even(1), even(1)});
        add("conv_qkv", 1, {even(half), even(half), even(half)});
        add("embedding", 0, {even(7)}, 13);
        return layer;
    }

    static Py rulesFor(int ranks) {
        return Py::dict({{"tp_replicated_parameter_patterns", patterns(".*norm")},
                         {"parameter_with_row_parallelism_patterns", patterns(".*down")},
                         {"parameter_with_2_sub_params_cat_dim_0", patterns(".*gate_up")},
                         {"vocabulary_parameter_patterns", patterns(".*embedding")},
                         {"original_vocab_size", 13},
                         {"parameter_with_sub_params",
                          Py::list({Py::dict({{"patterns", patterns(".*conv_qkv")},
                                              {"shape", Py::list({-1, 3})},
                                              {"partition_dim", 1}}),
                                    Py::dict({{"patterns", patterns(".*qkv")},
                                              {"shape", Py::list({Py::list({4 * ranks, ranks, ranks}), -1})},
                                              {"partition_dim", 0}})})}});
    }

    static void saveSlices(const fs::path& tag, const std::vector<Parameters>& byRank, const Py& rules) {
        for (int rank = 0; rank < std::ssize(byRank); ++rank) {
            SyntheticRun{.stage = 1,
                         .groups = {byRank[rank]},
                         .modelRank = rank,
                         .modelRanks = static_cast<int>(byRank.size()),
                         .clientState = {{"universal_checkpoint_info", rules}}}
                .save(tag);
        }
    }

    static Values constant(float value) {
        return [value](int64_t) { return value; };
    }

    /// Each of two ranks has half of the rows.
    static std::vector<Parameters> splitByRows(const Parameters& whole) {
        std::vector<Parameters> byRank(2);
        for (const Parameter& one : whole) {
            Shape half = one.shape;
            half[0] /= 2;
            const int64_t count = elementCount(half);
            byRank[0].push_back({one.name, half, one.values});
            byRank[1].push_back(
                {one.name, half, [one, count](int64_t index) { return one.values(count + index); }});
        }
        return byRank;
    }

private slots:
    /// Odd rank counts make ZeRO's partitions end in the middle of the rows that a column-wise join
    /// interleaves.
    void tensorParallelJoinsOverAnyZeroPartition() {
        std::mt19937 random(4);
        for (int round = 0; round < 30; ++round) {
            const Scratch scratch;
            const int ranks = 2 + static_cast<int>(random() % 3);
            const Layer layer = randomLayer(random, "", ranks);
            SyntheticRun run{.stage = 1 + round % 3,
                             .ranks = 1 + static_cast<int>(random() % 7),
                             .modelRanks = ranks,
                             .clientState = {{"universal_checkpoint_info", rulesFor(ranks)}}};
            for (run.modelRank = 0; run.modelRank < ranks; ++run.modelRank) {
                run.groups = {layer.byRank[run.modelRank]};
                run.save(scratch / "tag");
            }
            exportNow(scratch / "tag", {scratch / "out"});
            VERIFY_NO_FAULT(faultAgainst(*opened(scratch / "out"), layer.whole));
        }
    }

    void tensorParallelCombinesWithPipeline() {
        std::mt19937 random(5);
        for (int round = 0; round < 12; ++round) {
            const Scratch scratch;
            const int ranks = 2 + round % 2;
            const int stages = 2 + round % 3;
            const Layer tied = randomLayer(random, "tied_modules.shared.", ranks);
            Parameters expected = tied.whole;
            const auto saveLayerFile = [&](int index, int rank, const Parameters& parameters) {
                Py::Dict tensors;
                for (const Parameter& one : parameters)
                    tensors.emplace_back(one.name.substr(one.name.rfind('.') + 1),
                                         Py::tensor(one.shape, one.values, DType::BF16));
                Py::dict(tensors).save(
                    scratch / fmt::format("tag/layer_{:02}-model_{:02}-model_states.pt", index, rank));
            };
            SyntheticRun run{
                .stage = 1,
                .ranks = 1 + static_cast<int>(random() % 5),
                .modelRanks = ranks * stages,
                .clientState = {{"module", Py()}, {"universal_checkpoint_info", rulesFor(ranks)}}};
            for (int stage = 0; stage < stages; ++stage) {
                const int index = 5 * stage + 1;
                const Layer own = randomLayer(random, fmt::format("{}.", index), ranks);
                expected.insert(expected.end(), own.whole.begin(), own.whole.end());
                for (int rank = 0; rank < ranks; ++rank) {
                    run.modelRank = stage * ranks + rank;
                    run.groups = {own.byRank[rank]};
                    saveLayerFile(index, rank, own.byRank[rank]);
                    if (stage == 0 || stage == stages - 1) {
                        run.groups.push_back(tied.byRank[rank]);
                        saveLayerFile(index + 1, rank, tied.byRank[rank]);
                    }
                    run.save(scratch / "tag");
                }
            }
            const CheckpointPtr checkpoint = opened(scratch / "tag");
            QCOMPARE(checkpoint->facts.grid.worldSize(), run.ranks * ranks * stages);
            QCOMPARE(checkpoint->tensors.find("tied_modules.shared.down")->copies.size(), 1U);
            Job job;
            QCOMPARE(countOf(check(*checkpoint, job), Severity::Error), 0);
            exportNow(scratch / "tag", {scratch / "out"});
            VERIFY_NO_FAULT(faultAgainst(*opened(scratch / "out"), expected));
        }
    }

    void expertsGetTheirGlobalNumbers() {
        std::mt19937 random(6);
        for (int round = 0; round < 16; ++round) {
            const Scratch scratch;
            const int expertRanks = 2 + round % 2;
            const int shards = 1 + round % 3;
            const int local = 1 + static_cast<int>(random() % 6);
            const bool dataFirst = round % 4 >= 2;
            const auto nameOfExpert = [](int number) {
                return fmt::format("mlp.deepspeed_moe.experts.deepspeed_experts.{}.weight", number);
            };
            Parameters expected{{"dense", {2 * expertRanks * shards}, noise(round)}};
            for (int expert = 0; expert < expertRanks * local; ++expert) {
                expected.push_back({nameOfExpert(expert), {2, shards}, noise(100 + expert)});
                Py::dict({{nameOfExpert(expert), Py::tensor({2, shards}, noise(100 + expert), DType::BF16)}})
                    .save(scratch / fmt::format("tag/layer_0_expert_{}_mp_rank_00_model_states.pt", expert));
            }
            Py::Dict localShapes;
            for (int expert = 0; expert < local; ++expert)
                localShapes.emplace_back(nameOfExpert(expert), Py::size({2, shards}));
            SyntheticRun{
                .stage = 2,
                .ranks = expertRanks * shards,
                .groups = {{expected[0]}},
                .clientState = {{"num_experts", Py::list({expertRanks * local})},
                                {"ds_config", Py::dict({{"use_data_before_expert_parallelism", dataFirst}})},
                                {"param_shapes", Py::list({Py::dict({{"dense", Py::size(expected[0].shape)}}),
                                                           Py::dict(localShapes)})}}}
                .save(scratch / "tag");
            for (int rank = 0; rank < expertRanks * shards; ++rank) {
                const int expertRank = dataFirst ? rank / shards : rank % expertRanks;
                const int shard = dataFirst ? rank % shards : rank / expertRanks;
                const Py dense = Py::tensor({2}, [&](int64_t i) { return expected[0].values(2 * rank + i); });
                const Py experts = Py::tensor({2 * local}, [&](int64_t i) {
                    const int64_t flat = 2 * local * shard + i;
                    return expected[1 + expertRank * local + flat / (2 * shards)].values(flat % (2 * shards));
                });
                Py::dict({{"optimizer_state_dict",
                           Py::dict({{"zero_stage", 2},
                                     {"partition_count", Py::list({expertRanks * shards, shards})},
                                     {"single_partition_of_fp32_groups", Py::list({dense, experts})}})}})
                    .save(scratch / fmt::format("tag/bf16_zero_pp_rank_{}_mp_rank_00_optim_states.pt", rank));
            }
            VERIFY_NO_FAULT(faultAgainst(*opened(scratch / "tag"), expected));
        }
    }

    void recordedWidthsAllowAnEmptyPiece() {
        const Scratch scratch;
        const Parameter whole{"qkv", {7, 3}, noise(1)};
        const std::vector<std::vector<int64_t>> widths{{3, 2}, {1, 0}, {1, 0}};
        saveSlices(scratch / "tag",
                   {{pick(whole, 0, entriesOf(widths, 0))}, {pick(whole, 0, entriesOf(widths, 1))}}, Py());
        writeFile(
            scratch / "rules.json",
            R"({"universal_checkpoint_version": 0.4, "sub_param_shard_widths": {"^qkv$": [[3, 2], [1, 0], [1, 0]]},
            "parameter_with_sub_params": [{"patterns": ["^qkv$"], "shape": [[5, 1, 1], -1], "partition_dim": 0}]})");
        VERIFY_NO_FAULT(
            faultAgainst(*opened(scratch / "tag", {.tensorParallelRules = scratch / "rules.json"}), {whole}));
    }

    void widthsInAnObjectHaveNoOrderAndAreRefused() {
        const Scratch scratch;
        const Parameter half{"qkv", {2, 3}, noise(1)};
        saveSlices(scratch / "tag", {{half}, {half}}, Py());
        for (const char* widths : {R"([{"0": 1, "1": 1}, [1, 1]])", R"({"q": [1, 1], "k": [1, 1]})"}) {
            writeFile(scratch / "rules.json",
                      fmt::format(R"({{"sub_param_shard_widths": {{"qkv": {}}}, "parameter_with_sub_params":
                                  [{{"patterns": ["qkv"], "shape": [[2, 2], -1], "partition_dim": 0}}]}})",
                                  widths));
            const auto checkpoint = opened(scratch / "tag", {.tensorParallelRules = scratch / "rules.json"});
            QCOMPARE(std::ranges::count(checkpoint->findings, Code::TpRules, &Finding::code), 1);
        }
    }

    void averagedParametersAreAveraged() {
        const Scratch scratch;
        saveSlices(scratch / "tag", {{{"bias", {3}, constant(1)}}, {{"bias", {3}, constant(4)}}},
                   Py::dict({{"parameter_to_average_patterns", patterns("bias")}}));
        VERIFY_NO_FAULT(faultAgainst(*opened(scratch / "tag"), {{"bias", {3}, constant(2.5F)}}));
    }

    void freshSlicesMayBeEqual() {
        const Scratch scratch;
        const Parameters whole{{"up.weight", {8, 3}, noise(1)},
                               {"up.bias", {8}, constant(0)},
                               {"up.lora_B.weight", {8, 2}, constant(0)}};
        saveSlices(scratch / "tag", splitByRows(whole), rulesFor(2));
        VERIFY_NO_FAULT(faultAgainst(*opened(scratch / "tag"), whole));
    }

    void aFreshReplicaIsNotDoubled() {
        const Scratch scratch;
        const Parameter down{"down.weight", {4, 6}, noise(1)};
        const Parameter bias{"down.bias", {4}, constant(0)};
        const Parameter gain{"gain.weight", {4}, constant(1)};
        saveSlices(scratch / "tag",
                   {{pick(down, 1, {0, 1, 2}), bias, gain}, {pick(down, 1, {3, 4, 5}), bias, gain}},
                   Py::dict({{"parameter_with_row_parallelism_patterns", patterns("down.weight")}}));
        VERIFY_SAYS(textOf(opened(scratch / "tag")->findings), "error wrong-shape", "[down.bias]",
                    "error tp-rules", "[gain.weight]");
    }

    void aBiasFollowsItsFusedWeight() {
        const Scratch scratch;
        const Parameter weight{"fused.weight", {4, 3}, noise(1)};
        const Parameter bias{"fused.bias", {4, 1}, noise(2)};
        std::vector<Parameters> byRank;
        for (int rank = 0; rank < 2; ++rank) {
            const Parameter slice = pick(bias, 0, {rank, 2 + rank});
            byRank.push_back({pick(weight, 0, {rank, 2 + rank}), {bias.name, {2}, slice.values}});
        }
        saveSlices(scratch / "tag", byRank,
                   Py::dict({{"parameter_with_2_sub_params_cat_dim_0", patterns("fused.weight")}}));
        VERIFY_NO_FAULT(faultAgainst(*opened(scratch / "tag"), {weight, {bias.name, {4}, bias.values}}));
    }

    void theVocabularySizeCutsNoOtherLayer() {
        const Scratch scratch;
        saveSlices(scratch / "tag",
                   splitByRows({{"embed.words", {8, 2}, noise(1)}, {"embed.places", {12, 2}, noise(2)}}),
                   Py::dict({{"vocabulary_parameter_patterns", patterns("embed")},
                             {"original_vocab_size", 7},
                             {"padded_vocab_size", 8}}));
        const CheckpointPtr checkpoint = opened(scratch / "tag");
        QCOMPARE(checkpoint->tensors.find("embed.words")->weights().shape(), (Shape{7, 2}));
        VERIFY_SAYS(textOf(checkpoint->findings), "error tp-rules", "[embed.places]");
    }

    void replicasThatDisagreeAreRefused() {
        const Scratch scratch;
        saveSlices(scratch / "tag", {{{"norm", {3}, constant(1)}}, {{"norm", {3}, constant(4)}}},
                   rulesFor(2));
        VERIFY_SAYS(exportError(scratch / "tag", {scratch / "out"}), "norm differs",
                    "tensor-parallel rank 1");
    }

    void recordedRulesAreTakenExactly() {
        const Scratch scratch;
        const Parameter whole{"down", {2, 4}, noise(1)};
        const std::string longPattern = std::string(5000, 'x') + "|down";
        saveSlices(scratch / "tag", {{pick(whole, 1, {0, 1})}, {pick(whole, 1, {2, 3})}},
                   Py::dict({{"parameter_with_row_parallelism_patterns", Py::list({"…", longPattern})},
                             {"no_rule", Py::call("argparse", "Namespace", {})}}));
        VERIFY_NO_FAULT(faultAgainst(*opened(scratch / "tag"), {whole}));
    }

    void unreadableRulesStopOnlyWhatNeedsThem() {
        const Scratch scratch;
        const Parameters slice{{"down", {2, 2}, noise(1)}};
        const Py rules =
            Py::dict({{"parameter_with_row_parallelism_patterns", Py::list({Py::tensor({1}, noise(2))})}});
        saveSlices(scratch / "split", {slice, slice}, rules);
        const Finding refusal = refusalOf([&] { opened(scratch / "split"); }).value();
        QCOMPARE(refusal.code, Code::BadRules);
        QVERIFY(refusal.offers(Remedy::ChooseRules));

        writeFile(scratch / "rules.json", R"({"tp_replicated_parameter_patterns": ["down"]})");
        VERIFY_NO_FAULT(
            faultAgainst(*opened(scratch / "split", {.tensorParallelRules = scratch / "rules.json"}), slice));
        saveSlices(scratch / "whole", {slice}, rules);
        VERIFY_NO_FAULT(faultAgainst(*opened(scratch / "whole"), slice));
    }

    void aMistypedRulesFileIsMissingAndNoDamage() {
        const OpenOptions options{.tensorParallelRules = "typo.json"};
        const Finding refusal =
            refusalOf([&] { opened(realCheckpoint("llama-z1-bf16-w4-tp2"), options); }).value();
        QCOMPARE(refusal.code, Code::NotFound);
        QCOMPARE(refusal.file, "typo.json");
        QVERIFY(refusal.message.starts_with("typo.json is missing"));
    }

    void anAxisIsNeverGuessed() {
        const Scratch scratch;
        const Parameter whole{"down", {2, 4}, noise(1)};
        const std::vector<Parameters> slices{{pick(whole, 1, {0, 1})}, {pick(whole, 1, {2, 3})}};
        saveSlices(scratch / "tag", slices, Py());
        VERIFY_SAYS(exportError(scratch / "tag", {scratch / "out"}), "--tp-rules",
                    "parameter_with_row_parallelism_patterns", "down");

        const auto withRules = [&](std::string_view json) {
            writeFile(scratch / "rules.json", json);
            return opened(scratch / "tag", {.tensorParallelRules = scratch / "rules.json"});
        };
        VERIFY_NO_FAULT(
            faultAgainst(*withRules(R"({"parameter_with_row_parallelism_patterns": ["down"]})"), {whole}));
        VERIFY_SAYS(textOf(withRules(R"({"parameter_with_column_parallelism_patterns": ["up"]})")->findings),
                    "warning bad-rules", "matches up", "error tp-rules", "no rule", "[down]");
        VERIFY_SAYS(errorOf([&] { withRules(R"({"row_patterns": ["down"]})"); }),
                    "'row_patterns' is not a known rule");

        saveSlices(scratch / "marked", slices,
                   Py::dict({{"autotp_unsupported_parameter_patterns",
                              Py::dict({{"down", "its heads interleave"}})}}));
        VERIFY_SAYS(exportError(scratch / "marked", {scratch / "out"}), "its heads interleave", "down");
    }
};

const bool kJoinsTest = addSuite<JoinsTest>(__FILE__);

}  // namespace lens::testing

#include "joins_test.moc"
