#include "core/base/limits.h"
#include "core/formats/json.h"
#include "core/formats/pickle_json.h"
#include "core/formats/torch_writer.h"
#include "core/formats/zip_reader.h"
#include "core/io/output_file.h"
#include "core/io/text_file.h"
#include "tests/fuzz/targets.h"
#include "tests/support/helpers.h"

namespace lens::testing {

class FormatsTest : public QObject {
    Q_OBJECT

    static std::string safetensorsWith(const std::string& header, size_t dataBytes) {
        const uint64_t length = header.size();
        return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header +
               std::string(dataBytes, '\0');
    }

private slots:
    void everyDTypeAndViewReadsAsInTorch_data() {
        QTest::addColumn<QString>("file");
        for (const char* file :
             {"views.pt", "views-legacy.pt", "views-protocol4.pt", "dtypes.pt", "dtypes.safetensors"})
            QTest::newRow(file) << file;
    }
    void everyDTypeAndViewReadsAsInTorch() {
        QFETCH(QString, file);
        const std::string kind = file.startsWith("views") ? "views" : "dtypes";
        const Scratch scratch;
        for (const DType dtype : {DType::F32, DType::F16, DType::BF16}) {
            const fs::path out = scratch / fmt::format("{}.bin", nameOf(dtype));
            exportNow(testData("torch") / file.toStdString(),
                      {.destination = out, .dtype = dtype, .overflow = OverflowPolicy::Warn});
            VERIFY_NO_FAULT(faultAgainst(
                out, testData(fmt::format("torch/{}-as-{}.safetensors", kind, nameOf(dtype))), dtype));
        }
    }

    void aSparseTensorBlocksTheExport() {
        const Scratch scratch;
        VERIFY_SAYS(exportError(testData("torch/sparse.pt"), {scratch / "out"}), "thin", "sparse");
    }

    void aPickleIsNeverExecuted() {
        const Scratch scratch;
        Py::dict({{"weight", Py::tensor({2}, noise(1))},
                  {"extra", Py::call("posix", "mkdir", {(scratch / "ran").string()})}})
            .save(scratch / "a.pt");
        QCOMPARE(opened(scratch / "a.pt")->tensors.size(), 1U);
        QVERIFY(!fs::exists(scratch / "ran"));
    }

    /// The bytes are Python's `pickle.dumps((-1, 2**32 - 1, 2**32, 0.5, 0.0), 2)`.
    void numbersOfEveryWidthAreKept() {
        using namespace std::string_view_literals;
        const auto document =
            pickle::parse("\x80\x02(J\xff\xff\xff\xff\x8a\x05\xff\xff\xff\xff\0\x8a\x05\0\0\0\0\x01"
                          "G?\xe0\0\0\0\0\0\0G\0\0\0\0\0\0\0\0tq\0."sv);
        std::vector<double> numbers;
        for (const pickle::Value& item : pickle::rootOf(*document).items())
            numbers.push_back(item.number().value());
        QVERIFY(numbers == std::vector<double>({-1, 4294967295, 4294967296, 0.5, 0}));
    }

    /// The pickles are Python's of `{"a": ({1}, None)}`, of a list that holds itself, and of `[nan]`.
    void aPickleBecomesJsonExactlyOrNotAtAll() {
        using namespace std::string_view_literals;
        const auto exactly = [](std::string_view bytes) {
            return pickle::toExactJson(pickle::rootOf(*pickle::parse(bytes))).dump();
        };
        QCOMPARE(exactly("\x80\x02}q\0X\x01\0\0\0aq\x01"
                         "c__builtin__\nset\nq\x02]q\x03K\x01"
                         "a\x85q\x04Rq\x05N\x86q\x06s."sv),
                 R"({"a":[[1],null]})");
        VERIFY_SAYS(errorOf([&] { exactly("\x80\x02]q\0h\0a."sv); }), "depth limit");
        VERIFY_SAYS(errorOf([&] { exactly("\x80\x02]q\0G\x7f\xf8\0\0\0\0\0\0a."sv); }), "other than numbers");
    }

    void limitsAreNamed() {
        const Scratch scratch;
        Py nested = Py::tensor({1}, noise(1));
        for (int depth = 0; depth <= limits::kNesting; ++depth) nested = Py::list({nested});
        nested.save(scratch / "deep.pt");
        VERIFY_SAYS(errorOf([&] { opened(scratch / "deep.pt"); }), "deep.pt", "limit of 200");

        SyntheticRun{.groups = {{{"a", {4}, noise(1)}}}, .clientState = {{"dp_world_size", 1 << 30}}}.save(
            scratch / "ranks");
        VERIFY_SAYS(errorOf([&] { opened(scratch / "ranks"); }), "1073741824 ranks", "limit");

        SyntheticRun{.groups = {{{"a", {4}, noise(1)}}},
                     .clientState = {{"param_shapes", Py::list({Py::dict({{"a", Py::size(Shape(33, 1))}})})}}}
            .save(scratch / "wide");
        VERIFY_SAYS(errorOf([&] { opened(scratch / "wide"); }), "33 dimensions", "limit");

        using namespace std::string_view_literals;
        VERIFY_SAYS(errorOf([] { pickle::parse("\x80\x02X\xff\xff\xff\x7f."sv); }), "ends");
    }

    void badSafetensorsAreRefused_data() {
        QTest::addColumn<QString>("header");
        QTest::addColumn<int>("dataBytes");
        const QString one = R"({"a":{"dtype":"%1","shape":[%2],"data_offsets":[%3]}})";
        QTest::newRow("truncated") << one.arg("F32", "2", "0,8") << 4;
        QTest::newRow("wrong size") << one.arg("F32", "3", "0,8") << 8;
        QTest::newRow("unknown dtype") << one.arg("F33", "2", "0,8") << 8;
        QTest::newRow("negative shape") << one.arg("F32", "-2", "0,8") << 8;
        QTest::newRow("hole") << one.arg("F32", "1", "4,8") << 8;
        QTest::newRow("overflowing shape") << one.arg("F32", "4294967296,4294967296", "0,0") << 0;
        QTest::newRow("Python's NaN") << R"({"__metadata__":{"loss":NaN}})" << 0;
        QTest::newRow("too deep") << R"({"__metadata__":)" + QString(300, '[') + QString(300, ']') + "}" << 0;
        QTest::newRow("not JSON") << "{\"a\":" << 0;
    }
    void badSafetensorsAreRefused() {
        QFETCH(QString, header);
        QFETCH(int, dataBytes);
        const Scratch scratch;
        writeFile(scratch / "bad.safetensors", safetensorsWith(header.toStdString(), dataBytes));
        const Finding refusal = refusalOf([&] { opened(scratch / "bad.safetensors"); }).value();
        VERIFY_SAYS(refusal.message, "bad.safetensors");
        QCOMPARE(refusal.code, Code::DamagedFile);
        QCOMPARE(refusal.file, scratch / "bad.safetensors");
    }

    /// As in the safetensors library.
    void theLastEntryOfANameCounts() {
        const Scratch scratch;
        const std::string header = R"({"a":{"dtype":"I32","shape":[2],"data_offsets":[0,8]},)"
                                   R"("a":{"dtype":"F32","shape":[1,2],"data_offsets":[0,8]}})";
        writeFile(scratch / "twice.safetensors", safetensorsWith(header, 8));
        QCOMPARE(opened(scratch / "twice.safetensors")->tensors.find("a")->weights().shape(), Shape({1, 2}));
    }

    void everyTruncationOfAnArchiveIsRefused() {
        for (const char* name : {"torch/views.pt", "torch/views-legacy.pt"}) {
            const std::string whole = readWholeFile(testData(name));
            QVERIFY(feedReader("zip", whole));
            for (size_t length = 0; length < whole.size(); length += 7)
                QVERIFY(!feedReader("zip", whole.substr(0, length)));
        }
    }

    /// The fuzz targets on a few seeded mutations: an Error is fine, and anything else fails the test.
    void mutatedFilesAreReadOrRefused() {
        std::mt19937 random(8);
        for (const auto& [reader, name] :
             {std::pair("zip", "views-legacy.pt"), std::pair("safetensors", "dtypes.safetensors")}) {
            const std::string whole = readWholeFile(testData("torch") / name);
            int refused = 0;
            for (int round = 0; round < 300; ++round) {
                std::string mutated = whole;
                mutated[random() % mutated.size()] = static_cast<char>(random());
                refused += feedReader(reader, mutated) ? 0 : 1;
            }
            QVERIFY(refused > 0 && refused < 300);
        }
    }

    void zip64HoldsEntriesPastFourGibibytes() {
        const Scratch scratch;
        const std::vector<int64_t> sizes{int64_t{5} << 30, 16};
        const FileLayout layout = layOutTorchArchive("\x80\x02N.", sizes);
        OutputFile file(scratch / "large.zip", 0, Durability::Cached);  // sparse: only the framing is written
        layout.writeFraming(std::vector<uint32_t>(2),
                            [&](int64_t offset, std::string_view bytes) { file.write(offset, bytes); });
        file.finish();
        const std::vector<StoragePtr> entries = readZipDirectory(openInput(scratch / "large.zip"));
        QCOMPARE(entries[entries.size() - 2]->bytes(), sizes[0]);
        QCOMPARE(entries.back()->offset(), layout.dataOffsets[1]);
        QVERIFY(layout.dataOffsets[1] > sizes[0] && layout.dataOffsets[1] % 64 == 0);
    }

    /// The bytes are what Python's `"aé😀".encode("utf-16-le")` and `"utf-16-be"` give, after the mark.
    void utf16IsDecodedOrRefused() {
        using namespace std::string_literals;
        const Scratch scratch;
        const auto textIn = [&](const std::string& bytes) {
            writeFile(scratch / "text", bytes);
            return readTextFile(scratch / "text");
        };
        QCOMPARE(textIn("\xff\xfe\x61\0\xe9\0\x3d\xd8\0\xde"s), "aé😀");
        QCOMPARE(textIn("\xfe\xff\0\x61\0\xe9\xd8\x3d\xde\0"s), "aé😀");
        QCOMPARE(textIn("\xff\xfe\x61\0\n"s), "a");
        QCOMPARE(textIn("\xff\xfe"s), "");
        for (const std::string& halfAPair : {"\xff\xfe\x3d\xd8\x61\0"s, "\xff\xfe\x61\0\x3d\xd8"s}) {
            VERIFY_SAYS(errorOf([&] { textIn(halfAPair); }), "starts as UTF-16", "Save it as UTF-8");
        }
    }

    void jsonKeepsPythonsConstantsAndKeyOrder() {
        const Scratch scratch;
        writeFile(scratch / "a.json",
                  "\xef\xbb\xbf{\r\n\"z\": [Infinity, -Infinity], \"a\": NaN, \"text\": \"NaN\"}\r\n");
        QCOMPARE(
            formatJson(readJsonFile(scratch / "a.json")),
            "{\n  \"z\": [\n    Infinity,\n    -Infinity\n  ],\n  \"a\": NaN,\n  \"text\": \"NaN\"\n}\n");
    }
};

const bool kFormatsTest = addSuite<FormatsTest>(__FILE__);

}  // namespace lens::testing

#include "formats_test.moc"
