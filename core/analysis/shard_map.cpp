#include "core/analysis/shard_map.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "core/analysis/holdings.h"
#include "core/base/text.h"

namespace lens {
namespace {

Split splitOf(const Part& part, const Source& tensor, const RunFacts& facts) {
    if (part.count == tensor.count()) return Split::Whole;
    if (part.count <= part.last - part.first) return Split::Columns;
    // ZeRO's cuts fall between rows only by chance.
    if (facts.zeroStage && facts.grid.tensor == 1) return Split::Flat;
    const int64_t row = tensor.shape().size() > 1 ? flatStride(tensor.shape(), 0) : 1;
    return part.first % row == 0 && part.count % row == 0 ? Split::Rows : Split::Flat;
}

class ShardMapper {
public:
    explicit ShardMapper(const Checkpoint& checkpoint)
        : checkpoint_(checkpoint),
          placeOfInput_(placesOfInputs(checkpoint)),
          heldByFile_(checkpoint.files.size()) {
        int64_t elements = 0;
        for (const Tensor& tensor : checkpoint.tensors)
            elements += tensor.isAlias() ? 0 : tensor.weights().count();
        const int64_t ranks = checkpoint.facts.grid.worldSize();
        const int64_t segmentsInBar = std::clamp<int64_t>(kSegmentsInAll / ranks, 16, 1000);
        smallestSegment_ = elements / ranks / segmentsInBar;

        for (const CheckpointFile& file : checkpoint.files) {
            barOfFile_.push_back(&barOf(file));
            barOfFile_.back()->fileBytes += file.bytes;
        }
    }

    void addTensor(int index) {
        const Tensor& tensor = checkpoint_.tensors.at(index);
        if (tensor.isAlias()) return;
        addParts(index, tensor.weights(), /*isReplica=*/false);
        for (const Copy& copy : tensor.copies) addParts(index, *copy.source, /*isReplica=*/true);
    }

    std::vector<ShardBar> finish(const Findings& findings) && {
        for (size_t i = 0; i < checkpoint_.files.size(); ++i) {
            const CheckpointFile& file = checkpoint_.files[i];
            const int64_t flat = std::reduce(file.flatGroups.begin(), file.flatGroups.end());
            if (heldByFile_[i] > 0) barOfFile_[i]->padding += std::max<int64_t>(flat - heldByFile_[i], 0);
            if (const Finding* damage = damageOfFile(findings, file.path))
                barOfFile_[i]->trouble = damage->message;
        }
        for (const CheckpointFile& file : checkpoint_.absentFiles) {
            ShardBar& bar = barOf(file);
            bar.isMissing = true;
            bar.trouble = file.path.filename().string() + " is missing.";
        }

        std::vector<ShardBar> bars;
        for (auto& [holder, bar] : bars_) {
            if (!bar.segments.empty() || !bar.trouble.empty()) bars.push_back(std::move(bar));
        }
        std::ranges::sort(bars, naturalLess, &ShardBar::holder);
        return bars;
    }

private:
    static constexpr int64_t kSegmentsInAll = 50'000;

    ShardBar& barOf(const CheckpointFile& file) {
        const std::string holder = file.holder(checkpoint_.facts.grid);
        return bars_.try_emplace(holder, ShardBar{holder}).first->second;
    }

    void addParts(int index, const Source& source, bool isReplica) {
        source.visitParts(source.whole(), [&](const Part& part) {
            const auto place =
                part.storage != nullptr ? placeOfInput_.find(&part.storage->file()) : placeOfInput_.end();
            if (place == placeOfInput_.end()) return;
            heldByFile_[place->second] += part.count;
            addSegment(barOfFile_[place->second]->segments,
                       {index, index, part.count,
                        isReplica ? Split::Replica : splitOf(part, source, checkpoint_.facts)});
        });
    }

    void addSegment(std::vector<ShardBar::Segment>& segments, const ShardBar::Segment& next) const {
        if (segments.empty()) return segments.push_back(next);
        ShardBar::Segment& last = segments.back();
        const bool isMoreOfIt = last.lastTensor == next.firstTensor && last.split == next.split;
        if (!isMoreOfIt && std::max(last.elements, next.elements) >= smallestSegment_)
            return segments.push_back(next);
        if (next.elements > last.elements) last.split = next.split;
        last.lastTensor = next.lastTensor;
        last.elements += next.elements;
    }

    const Checkpoint& checkpoint_;
    std::unordered_map<const InputFile*, int> placeOfInput_;
    std::map<std::string, ShardBar> bars_;
    std::vector<ShardBar*> barOfFile_;
    std::vector<int64_t> heldByFile_;
    int64_t smallestSegment_ = 0;
};

}  // namespace

std::vector<ShardBar> mapShards(const Checkpoint& checkpoint, const Findings& findings, const Job& job) {
    ShardMapper mapper(checkpoint);
    for (int index = 0; index < static_cast<int>(checkpoint.tensors.size()); ++index) {
        job.throwIfCancelled();
        mapper.addTensor(index);
    }
    return std::move(mapper).finish(findings);
}

}  // namespace lens
