#include "core/base/limits.h"
#include "core/base/patterns.h"
#include "core/formats/json.h"
#include "core/formats/pickle_json.h"
#include "core/formats/torch_writer.h"
#include "core/io/output_file.h"
#include "tests/support/helpers.h"

namespace lens::testing {

/// Small files that stand for a great deal, and large ones that must cost no more than their size.
class GrowthTest : public QObject {
    Q_OBJECT

    struct View {
        Shape shape;
        Shape strides;
    };

    /// Views named w0, w1 and so on, all of one storage of zero bytes.
    static void saveViews(const fs::path& path, int64_t storageBytes, const std::vector<View>& views) {
        pickle::Writer writer;
        writer.op(pickle::Op::EmptyDict).op(pickle::Op::Mark);
        for (size_t i = 0; i < views.size(); ++i)
            writer.text(fmt::format("w{}", i)).tensor(DType::U8, views[i].shape, 0, views[i].strides);
        writer.op(pickle::Op::SetItems);
        const FileLayout layout = layOutTorchArchive(writer.finish(), std::vector{storageBytes});
        OutputFile file(path, layout.fileBytes, Durability::Cached);
        layout.writeFraming(std::vector<uint32_t>(1),
                            [&](int64_t offset, std::string_view bytes) { file.write(offset, bytes); });
        file.finish();
    }

    /// The pickle of `x = [x, x]`, done thirty times.
    static std::string sharedLists() {
        std::string bytes("\x80\x02K\x01q\0", 6);
        for (char level = 0; level < 30; ++level)
            bytes += fmt::format("0](h{0}h{0}eq{1}", level, static_cast<char>(level + 1));
        return bytes + '.';
    }

private slots:
    void aLargeConfigKeepsItsOrder() {
        std::string text = "{\n";
        for (int label = 50'000; label > 0; --label) text += fmt::format("  \"{}\": NaN,\n", label);
        text += "  \"0\": {}\n}\n";
        QVERIFY(formatJson(parseConfig(text)) == text);
    }

    /// As `json.loads` has it.
    void aRepeatedKeyKeepsItsFirstPlaceAndLastValue() {
        QCOMPARE(parseConfig(R"({"b": 1, "a": [{"x": -1, "x": 0.5}, null], "b": true})").dump(),
                 R"({"b":true,"a":[{"x":0.5},null]})");
    }

    /// The numbers are those of the first pattern for which Python's `re.match` succeeds.
    void spelledOutPatternsMatchAsInPython() {
        const Patterns patterns(
            {R"(^a\.b$)", "x.*z", "a.b$", R"((.*\.)?(^c.d)$)", R"((.*\.)?(c.d)$)", "xyz$", "a"});
        const std::vector<std::pair<std::string, int>> firstMatches{{"a.b", 0},    {"a_b", 2},   {"a.bc", 6},
                                                                    {"c.d", 3},    {"e.c_d", 4}, {"ec.d", -1},
                                                                    {"c.d.e", -1}, {"xyz", 1}};
        for (const auto& [name, number] : firstMatches)
            QCOMPARE(static_cast<int>(patterns.find(name).value_or(-1)), number);
    }

    void thereMayBeAPatternForEachParameter() {
        std::vector<std::string> spellings(20'000);
        for (size_t layer = 0; layer < spellings.size(); ++layer)
            spellings[layer] = fmt::format(R"((.*\.)?(layers.{}.q_proj)$)", layer);
        const Patterns patterns(spellings);
        for (size_t layer = 0; layer < spellings.size(); ++layer)
            QCOMPARE(patterns.find(fmt::format("model.layers.{}.q_proj", layer)).value(), layer);
    }

    void sharedListsDoNotUnfold() {
        const auto document = pickle::parse(sharedLists());
        const std::string shown = formatJson(pickle::toJson(pickle::rootOf(*document), 200));
        QVERIFY(std::ssize(shown) < limits::kMiB);
        VERIFY_SAYS(shown, "more");
        VERIFY_SAYS(errorOf([&] { pickle::toExactJson(pickle::rootOf(*document)); }), "size limit");
    }

    void aNameInSafetensorsHasALimit() {
        const Scratch scratch;
        const auto openWithNameOf = [&](int64_t bytes) {
            const std::string header = fmt::format(
                R"({{"{}":{{"dtype":"U8","shape":[1],"data_offsets":[0,1]}}}})", std::string(bytes, 'n'));
            const uint64_t length = header.size();
            writeFile(scratch / "a.safetensors",
                      std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + 'x');
            return opened(scratch / "a.safetensors");
        };
        QCOMPARE(openWithNameOf(4096)->tensors.size(), 1U);
        VERIFY_SAYS(errorOf([&] { openWithNameOf(4097); }), "a.safetensors", "limit of 4096 bytes in a name");
    }

    void viewsOutOfProportionAreRefused() {
        const Scratch scratch;
        saveViews(scratch / "modest.pt", 1, {{{1 << 28}, {0}}});
        QCOMPARE(opened(scratch / "modest.pt")->tensors.size(), 1U);

        saveViews(scratch / "expanded.pt", 1, {{{1 << 21, 1 << 21}, {0, 0}}});
        std::vector<View> prefixes;
        for (int64_t i = 0; i < 3000; ++i) prefixes.push_back({{limits::kMiB - i}, {1}});
        saveViews(scratch / "prefixes.pt", limits::kMiB, prefixes);
        for (const char* name : {"expanded.pt", "prefixes.pt"}) {
            const Finding refusal = refusalOf([&] { opened(scratch / name); }).value();
            QCOMPARE(refusal.code, Code::PastLimit);
            QCOMPARE(refusal.file, scratch / name);
        }
    }

    void aViewMayOverlapItselfOnlySoFar() {
        const Scratch scratch;
        saveViews(scratch / "windows.pt", 1 << 13, {{{1 << 12, 1 << 12}, {1, 1}}});
        QCOMPARE(opened(scratch / "windows.pt")->tensors.size(), 1U);
        saveViews(scratch / "scattered.pt", 200'000, {{Shape(30, 2), Shape(30, 5000)}});
        VERIFY_SAYS(errorOf([&] { opened(scratch / "scattered.pt"); }), "scattered.pt", "overlaps", "limit");
    }

    void endlessNamesForOneTensorAreNotWrittenOut() {
        const Scratch scratch;
        saveViews(scratch / "tied.pt", limits::kMiB, std::vector<View>(3000, {{limits::kMiB}, {1}}));
        VERIFY_SAYS(exportError(scratch / "tied.pt", {scratch / "out"}), "3,000 names", "limit",
                    "--format bin");
    }
};

const bool kGrowthTest = addSuite<GrowthTest>(__FILE__);

}  // namespace lens::testing

#include "growth_test.moc"
