// The promise that matters most: whatever happens to a checkpoint's files, a plain export is exact, or
// refuses and names a file that was touched.

#include <algorithm>
#include <random>
#include <utility>

#include "core/base/crc.h"
#include "core/base/text.h"
#include "core/formats/torch_archive.h"
#include "core/io/folder.h"
#include "core/io/text_file.h"
#include "tests/support/torch_save.h"

namespace lens::testing {

/// A copy of a real checkpoint, which is damaged, exported and mended, again and again.
class DamageTrials {
public:
    /// New bytes for some files; nothing to remove one.
    using Damage = std::map<fs::path, std::optional<std::string>>;

    DamageTrials(const fs::path& copy, fs::path truth, const std::string& seed)
        : root_(copy), truth_(std::move(truth)), whole_(opened(copy)), random_(crc32Of(seed)) {
        for (const CheckpointFile& file : whole_->files) sound_[file.path] = readWholeFile(file.path);
    }

    /// Returns how many ended in a wrong export or a vague refusal.
    size_t run() {
        removeOrEmptyEachFile();
        swapEachPairOfSiblings();
        takeFromOtherSteps();
        flipBits();
        for (const std::string& fault : faults_) qWarning("%s", fault.c_str());
        return faults_.size();
    }

private:
    void removeOrEmptyEachFile() {
        for (const auto& [file, bytes] : sound_) {
            attempt("removed", {{file, std::nullopt}});
            attempt("emptied", {{file, ""}});
        }
    }

    void swapEachPairOfSiblings() {
        for (auto a = sound_.begin(); a != sound_.end(); ++a) {
            for (auto b = std::next(a); b != sound_.end(); ++b) {
                const bool areSiblings = a->first.parent_path() == b->first.parent_path();
                if (!areSiblings && !areWeightsOfTwoFolders(a->first, b->first)) continue;
                attempt("swapped", {{a->first, b->second}, {b->first, a->second}},
                        canShowSwap(a->first, b->first));
            }
        }
    }

    void takeFromOtherSteps() {
        const fs::path& step = whole_->location.path;
        for (const Location::Step& other : whole_->location.steps) {
            if (other.path == step) continue;
            std::map<std::string, Damage> byRole;
            for (const CheckpointFile& file : whole_->files) {
                const fs::path counterpart = other.path / file.path.lexically_relative(step);
                if (!whole_->facts.knowsTraining() && !isFile(counterpart)) continue;
                const std::string bytes = readWholeFile(counterpart);
                attempt("from another step", {{file.path, bytes}}, showsStep(file.path));
                byRole[file.role][file.path] = bytes;
            }
            // All the data files of a state dict are that other step, whole.
            for (const auto& [role, damage] : byRole)
                attempt("all from another step", damage, whole_->facts.knowsTraining());
        }
    }

    void flipBits() {
        for (const auto& [file, bytes] : sound_) {
            const std::vector<Range> data = tensorDataIn(file);
            const std::vector<Range> weights = weightsIn(file);
            const std::vector<Range> framing = gapsBetween(data, std::ssize(bytes));
            for (const auto* places : {&weights, &data, &framing, &framing}) {
                if (places->empty()) continue;
                const Range place = (*places)[random_() % places->size()];
                const int64_t at = place.first + static_cast<int64_t>(random_() % place.count);
                std::string flipped = bytes;
                flipped[at] = static_cast<char>(flipped[at] ^ (1 << random_() % 8));
                attempt(fmt::format("flipped at byte {}", at), {{file, flipped}}, showsFlips(file));
            }
        }
    }

    // What no witness can reveal is in these three. Such damage is still tried, as it must not crash.

    /// NVMe swap files, torch's non-zip container and safetensors have none. Nor has a `.metadata`, but all
    /// that it says is said twice.
    bool showsFlips(const fs::path& file) const {
        if (file.native().ends_with(".metadata")) return true;
        const auto listed = std::ranges::find(whole_->files, file, &CheckpointFile::path);
        return !listed->isRaw && sound_.at(file).starts_with("PK\x03\x04");
    }

    /// In a state dict only Adam's counts do, in the files that torch has put some in.
    bool showsStep(const fs::path& file) const {
        return whole_->facts.knowsTraining() || std::ranges::count(tensorDataIn(file), 4, &Range::count) > 1;
    }

    /// Equally named files of two folders record nothing that tells them apart, so it takes a 16-bit copy.
    /// Two `.distcp` files have only their lengths.
    bool canShowSwap(const fs::path& a, const fs::path& b) const {
        if (a.extension() == ".distcp" && b.extension() == ".distcp")
            return sound_.at(a).size() != sound_.at(b).size();
        return a.filename() != b.filename() || whole_->facts.zeroStage != 3;
    }

    /// As of two parameters of a universal checkpoint, or two ranks' swap files.
    static bool areWeightsOfTwoFolders(const fs::path& a, const fs::path& b) {
        return a.filename() == b.filename() && a.filename().native().find("exp_avg") == std::string::npos;
    }

    std::vector<Range> tensorDataIn(const fs::path& file) const {
        if (file.native().ends_with(".metadata")) return {};
        const Range all{0, std::ssize(sound_.at(file))};
        if (file.extension() == ".swp" || file.extension() == ".safetensors") return {all};
        const auto archives = whole_->archivesInFiles.find(file);
        std::vector<Range> places;
        const auto add = [&places](const TorchArchive& archive) {
            for (const StoragePtr& storage : archive.storages()) {
                if (storage->bytes() > 0) places.push_back({storage->offset(), storage->bytes()});
            }
        };
        if (archives == whole_->archivesInFiles.end()) {
            add(TorchArchive(openInput(file)));
        } else {
            for (const Range& zip : archives->second) add(TorchArchive(openInput(file), zip));
        }
        return places;
    }

    std::vector<Range> weightsIn(const fs::path& file) const {
        std::vector<Range> places;
        for (const Tensor& tensor : whole_->tensors) {
            tensor.weights().visitParts(tensor.weights().whole(), [&](const Part& part) {
                if (part.storage->file().path() != file) return;
                places.push_back({part.storage->offset(), part.storage->bytes()});
            });
        }
        return places;
    }

    static std::vector<Range> gapsBetween(std::vector<Range> places, int64_t size) {
        places.push_back({size, 0});
        std::ranges::sort(places, {}, &Range::first);
        std::vector<Range> gaps;
        int64_t end = 0;
        for (const Range& place : places) {
            if (place.first > end) gaps.push_back({end, place.first - end});
            end = place.end();
        }
        return gaps;
    }

    void attempt(const std::string& kind, const Damage& damage, bool hasWitness = true) {
        std::vector<std::string> names;
        for (const auto& [file, bytes] : damage) {
            names.push_back(file.lexically_relative(root_));
            fs::remove(file);
            if (bytes) writeFile(file, *bytes);
        }
        const std::string fault = faultOfExport(damage);
        if (hasWitness && !fault.empty())
            faults_.push_back(fmt::format("{} {}: {}", listNames(names), kind, fault));
        for (const auto& [file, bytes] : damage) {
            fs::remove(file);
            writeFile(file, sound_.at(file));
        }
    }

    std::string faultOfExport(const Damage& damage) const {
        const fs::path out = scratch_ / "out";
        fs::remove_all(out);
        const auto refusal = refusalOf([&] { exportNow(whole_->location.path, {out}, 1); });
        if (!refusal) return faultAgainst(out, truth_);
        if (fs::exists(out)) return "the refusal left its destination behind";

        const std::string said = textOf({*refusal});
        const auto isNamed = [&](const Damage::value_type& damaged) {
            const fs::path& file = damaged.first;
            const fs::path inStep = file.lexically_relative(whole_->location.path);
            const bool isFolderEmpty = listFolder(file.parent_path()).empty();
            return said.find(isFolderEmpty ? file.parent_path() : inStep) != std::string::npos;
        };
        return std::ranges::any_of(damage, isNamed) ? "" : "not named in: " + said;
    }

    Scratch scratch_;
    fs::path root_;
    fs::path truth_;
    CheckpointPtr whole_;
    std::mt19937 random_;
    std::map<fs::path, std::string> sound_;
    std::vector<std::string> faults_;
};

class SeededDamageTest : public QObject {
    Q_OBJECT

private slots:
    void anExportIsExactOrNamesTheFile_data() {
        QTest::addColumn<int>("unused");
        for (const std::string& name : listFolder(testData("checkpoints"))) QTest::newRow(name.c_str()) << 0;
    }
    void anExportIsExactOrNamesTheFile() {
        const std::string name = QTest::currentDataTag();
        const Scratch scratch;
        const fs::path copy = scratch.copyOf(name);
        QCOMPARE(DamageTrials(copy, copy / "truth.safetensors", name).run(), 0U);
    }

    void soIsThatOfPyTorchsRanks_data() {
        QTest::addColumn<int>("unused");
        for (const std::string& name : TorchSave::names()) QTest::newRow(name.c_str()) << 0;
    }
    void soIsThatOfPyTorchsRanks() {
        const TorchSave save(QTest::currentDataTag());
        QCOMPARE(DamageTrials(save.path(), save.truth(), QTest::currentDataTag()).run(), 0U);
    }
};

const bool kSeededDamageTest = addSuite<SeededDamageTest>(__FILE__);

}  // namespace lens::testing

#include "seeded_damage_test.moc"
