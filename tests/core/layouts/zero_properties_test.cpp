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

    void unnamedEntriesMatchOnlyWhereOneOrderFits() {
        using deepspeed::matchInOrder;
        using Matches = std::vector<std::vector<std::optional<size_t>>>;
        QVERIFY(matchInOrder({{{1, 4}, {2}, {1, 4}}}) == Matches({{1, 2, 4}}));
        QVERIFY(matchInOrder({{{1, 4}}, {{1, 4}}}) == Matches({{std::nullopt}, {std::nullopt}}));
        QVERIFY(matchInOrder({{{5}, {3}, {1, 4}, {1, 4}}}) == Matches({{5, 3, std::nullopt, std::nullopt}}));
    }
};

const bool kZeroPropertiesTest = addSuite<ZeroPropertiesTest>(__FILE__);

}  // namespace lens::testing

#include "zero_properties_test.moc"
