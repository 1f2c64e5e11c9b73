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
#include "tests/support/helpers.h"

namespace lens::testing {

/// A copy of a real checkpoint, which is damaged, exported and mended, again and again.
class DamageTrials {
public:
    /// New bytes for some files; nothing to remove one.
    using Damage = std::map<fs::path, std::optional<std::string>>;

    explicit DamageTrials(const std::string& name)
        : root_(scratch_.copyOf(name)), whole_(opened(root_)), random_(crc32Of(name)) {
        for (const CheckpointFile& file : whole_->files) sound_[file.path] = readWholeFile(file.path);
    }

    const std::vector<std::string>& faults() const { return faults_; }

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
                const std::string bytes = readWholeFile(other.path / file.path.lexically_relative(step));
                attempt("from another step", {{file.path, bytes}});
                byRole[file.role][file.path] = bytes;
            }
            for (const auto& [role, damage] : byRole) attempt("all from another step", damage);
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
                attempt(fmt::format("flipped at byte {}", at), {{file, flipped}}, hasChecksums(file));
            }
        }
    }

private:
    // What no witness can reveal is in these two. Such damage is still tried, as it must not crash.

    /// Neither NVMe swap files nor torch's non-zip container have any.
    bool hasChecksums(const fs::path& file) const { return sound_.at(file).starts_with("PK\x03\x04"); }

    /// Equally named files of two folders record nothing that tells them apart, so it takes a 16-bit copy.
    bool canShowSwap(const fs::path& a, const fs::path& b) const {
        return a.filename() != b.filename() || whole_->facts.zeroStage != 3;
    }

    /// As of two parameters of a universal checkpoint, or two ranks' swap files.
    static bool areWeightsOfTwoFolders(const fs::path& a, const fs::path& b) {
        return a.filename() == b.filename() && a.filename().native().find("exp_avg") == std::string::npos;
    }

    std::vector<Range> tensorDataIn(const fs::path& file) const {
        if (file.extension() == ".swp") return {{0, std::ssize(sound_.at(file))}};
        std::vector<Range> places;
        for (const StoragePtr& storage : TorchArchive(openInput(file)).storages()) {
            if (storage->bytes() > 0) places.push_back({storage->offset(), storage->bytes()});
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
        if (!refusal) return faultAgainst(out, root_ / "truth.safetensors");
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
        DamageTrials trials(QTest::currentDataTag());
        trials.removeOrEmptyEachFile();
        trials.swapEachPairOfSiblings();
        trials.takeFromOtherSteps();
        trials.flipBits();
        for (const std::string& fault : trials.faults()) qWarning("%s", fault.c_str());
        QCOMPARE(trials.faults().size(), 0U);
    }
};

const bool kSeededDamageTest = addSuite<SeededDamageTest>(__FILE__);

}  // namespace lens::testing

#include "seeded_damage_test.moc"
