#include "core/layouts/deepspeed/ordered_match.h"
#include "core/model/value_reader.h"
#include "tests/support/helpers.h"

namespace lens::testing {

class ZeroPropertiesTest : public QObject {
    Q_OBJECT

    static SyntheticRun randomRun(std::mt19937& random) {
        SyntheticRun run{.stage = 1 + static_cast<int>(random() % 3),
                         .ranks = 1 + static_cast<int>(random() % 13),
                         .keepsPadding = random() % 2 == 0};
        run.groups.resize(1 + random() % 3);
        for (size_t i = 0; i < run.groups.size(); ++i)
            run.groups[i] =
                randomParameters(random, 1 + static_cast<int>(random() % 6), fmt::format("group{}", i));
        return run;
    }

    static Parameters allOf(const SyntheticRun& run) {
        Parameters all;
        for (const Parameters& group : run.groups) all.insert(all.end(), group.begin(), group.end());
        return all;
    }

private slots:
    void anyModelOnAnyRanksReadsBackInAnyRange() {
        std::mt19937 random(2);
        ValueReader reader;
        for (int round = 0; round < 80; ++round) {
            const Scratch scratch;
            const SyntheticRun run = randomRun(random);
            run.save(scratch / "tag");
            const CheckpointPtr checkpoint = opened(scratch / "tag");
            VERIFY_NO_FAULT(faultAgainst(*checkpoint, allOf(run)));
            for (const Parameter& parameter : allOf(run)) {
                const Source& moment = *checkpoint->tensors.find(parameter.name)->states[State::ExpAvg];
                const auto first = static_cast<int64_t>(random() % (moment.count() + 1));
                const auto values = reader.values<float>(
                    moment, {first, static_cast<int64_t>(random() % (moment.count() - first + 1))});
                for (int64_t i = 0; i < std::ssize(values); ++i)
                    QVERIFY(values[i] == parameter.values(first + i) / 2);
            }
        }
    }

    void anyThreadCountWritesTheSameBytes() {
        std::mt19937 random(3);
        for (int round = 0; round < 6; ++round) {
            const Scratch scratch;
            SyntheticRun run = randomRun(random);
            run.hasMoments = false;
            run.groups[0].push_back({"large", {701, 1013}, noise(round)});  // several pieces, ending mid-row
            run.save(scratch / "tag");
            ExportOptions options{.format = round % 2 == 0 ? "bin" : "safetensors",
                                  .maxShardBytes = 1 + static_cast<int64_t>(random() % 4'000'000)};
            for (const int threads : {1, 2, 7}) {
                options.destination = scratch / std::to_string(threads);
                exportNow(scratch / "tag", options, threads);
                QVERIFY(snapshotOf(options.destination) == snapshotOf(scratch / "1"));
            }
            VERIFY_NO_FAULT(faultAgainst(*opened(scratch / "7"), allOf(run)));
        }
    }

    void micsHasFewerShardsThanRanks() {
        const Scratch scratch;
        const SyntheticRun run{
            .ranks = 2, .groups = {{{"a", {5, 3}, noise(1)}}}, .clientState = {{"dp_world_size", 8}}};
        run.save(scratch / "tag");
        VERIFY_NO_FAULT(faultAgainst(*opened(scratch / "tag"), run.groups[0]));
        QCOMPARE(opened(scratch / "tag")->facts.grid.worldSize(), 8);
    }

    void sequenceParallelRanksFormOneSet() {
        const Scratch scratch;
        const SyntheticRun run{.ranks = 4, .groups = {{{"a", {5, 3}, noise(1)}}}, .modelRanks = 2};
        run.save(scratch / "tag");
        for (const int rank : {1, 3}) {
            for (const char* name : {"bf16_zero_pp_rank_{}_mp_rank_0{}_optim_states.pt",
                                     "zero_pp_rank_{}_mp_rank_0{}_model_states.pt"}) {
                fs::rename(scratch / "tag" / fmt::format(fmt::runtime(name), rank, 0),
                           scratch / "tag" / fmt::format(fmt::runtime(name), rank, 1));
            }
        }
        VERIFY_NO_FAULT(faultAgainst(*opened(scratch / "tag"), run.groups[0]));
    }

    /// With a list of candidates for each, this takes gigabytes.
    void thousandsOfEqualTensorsFindTheirMasters_data() {
        QTest::addColumn<bool>("isFused");
        QTest::newRow("fused") << true;
        QTest::newRow("unfused") << false;
    }
    void thousandsOfEqualTensorsFindTheirMasters() {
        QFETCH(bool, isFused);
        constexpr int kTensors = 10'000;
        // They all round to 1, and so only their order tells them apart.
        const auto masterOf = [](int64_t tensor) { return 1 + static_cast<float>(tensor) / (1 << 23); };
        Parameters expected;
        Py::Dict module;
        std::vector<Py> masters;
        std::vector<Py> members;
        for (int index = 0; index < kTensors; ++index) {
            expected.push_back({fmt::format("norm{}", index), {2}, [=](int64_t) { return masterOf(index); }});
            module.emplace_back(expected.back().name, Py::tensor({2}, expected.back().values, DType::BF16));
            masters.push_back(Py::tensor({2}, expected.back().values));
            members.emplace_back(index);
        }
        const Py flat =
            Py::tensor({int64_t{2} * kTensors}, [=](int64_t index) { return masterOf(index / 2); });
        const Py groups = Py::list({Py::dict({{"params", isFused ? Py::list({0}) : Py::list(members)}})});
        const Py optimizer = Py::dict(
            {{isFused ? "fp32_groups_flat" : "fp32_groups", Py::list({isFused ? flat : Py::list(masters)})},
             {"optimizer_state_dict", Py::dict({{"param_groups", groups}})}});
        const Scratch scratch;
        Py::dict({{"module", Py::dict(module)}, {"optimizer", optimizer}})
            .save(scratch / "tag/mp_rank_00_model_states.pt");
        VERIFY_NO_FAULT(faultAgainst(*opened(scratch / "tag"), expected));
    }

    void sharedListsInClientStateHaveOneBudget() {
        Py nested = 1;
        for (int level = 0; level < 12; ++level) nested = Py::list({nested, nested});
        SyntheticRun run{.ranks = 1, .groups = {{{"a", {5}, noise(1)}}}};
        for (int key = 0; key < 30; ++key) run.clientState.emplace_back(fmt::format("key{}", key), nested);
        run.clientState.emplace_back("epoch", 31);
        const Scratch scratch;
        run.save(scratch / "tag");
        const std::string shown = opened(scratch / "tag")->facts.clientStateJson;
        QVERIFY(shown.size() < 3'000'000);
        VERIFY_SAYS(shown, R"("key29": "…")", R"("epoch": 31)");
    }

    void unnamedEntriesMatchOnlyWhereOneOrderFits() {
        const auto matchInOrder = [](const std::vector<std::vector<std::vector<size_t>>>& groups) {
            std::vector<std::vector<deepspeed::Candidates>> shared(groups.size());
            for (size_t group = 0; group < groups.size(); ++group) {
                for (const auto& positions : groups[group]) {
                    shared[group].push_back(std::make_shared<std::vector<size_t>>(positions));
                }
            }
            return deepspeed::matchInOrder(shared);
        };
        using Matches = std::vector<std::vector<std::optional<size_t>>>;
        QVERIFY(matchInOrder({{{1, 4}, {2}, {1, 4}}}) == Matches({{1, 2, 4}}));
        QVERIFY(matchInOrder({{{1, 4}}, {{1, 4}}}) == Matches({{std::nullopt}, {std::nullopt}}));
        QVERIFY(matchInOrder({{{5}, {3}, {1, 4}, {1, 4}}}) == Matches({{5, 3, std::nullopt, std::nullopt}}));
    }
};

const bool kZeroPropertiesTest = addSuite<ZeroPropertiesTest>(__FILE__);

}  // namespace lens::testing

#include "zero_properties_test.moc"
