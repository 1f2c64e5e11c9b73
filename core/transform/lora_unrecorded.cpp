#include "core/transform/lora_unrecorded.h"

#include <algorithm>
#include <set>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/model/derived.h"
#include "core/numeric/cast.h"
#include "core/transform/lora_base.h"

namespace lens {
namespace {

bool hasPlainValues(const Item& item) {
    return isCastTarget(item.source->dtype()) && !item.origin->quantized &&
           item.source->firstLoss() == nullptr;
}

std::vector<const LoraItem*> unrecordedIn(const std::vector<LoraItem>& run, const StateDict& adapter) {
    std::set<const Source*> kept;
    for (const Item& item : adapter) kept.insert(item.source.get());
    std::vector<const LoraItem*> unrecorded;
    for (const LoraItem& entry : run) {
        const auto& [item, name, training] = entry;
        if (training == LoraItem::Training::Unknown && !name.isAdapterPart() &&
            !kept.contains(item.source.get()) && item.origin->kind == TensorKind::Parameter &&
            hasPlainValues(item))
            unrecorded.push_back(&entry);
    }
    return unrecorded;
}

/// By samples. The run may have loaded the base in 16 bits, or the base may be a 16-bit copy.
bool isSameAsBases(const Source& own, const SourcePtr& bases) {
    const std::string sample = sampleOf(own, bases->dtype());
    return std::ranges::any_of(std::array{bases->dtype(), DType::BF16, DType::F16}, [&](DType loadedAs) {
        return sampleOf(*castTo(bases, loadedAs), bases->dtype()) == sample;
    });
}

}  // namespace

void accountForUnrecorded(const std::vector<LoraItem>& run, const StateDict& adapter,
                          const LoraConfig& config, const TargetModel& target, Findings& findings) {
    const std::vector<const LoraItem*> unrecorded = unrecordedIn(run, adapter);
    if (unrecorded.empty()) return;
    BaseModel base(target, run, config);
    std::vector<std::string> changed;
    std::vector<std::string> uncompared;
    for (const LoraItem* entry : unrecorded) {
        const std::string& name = entry->name.merged;
        const Item* bases = base.find(name);
        if (bases == nullptr || !hasPlainValues(*bases) ||
            bases->source->shape() != entry->item.source->shape()) {
            uncompared.push_back(name);
        } else if (!isSameAsBases(*entry->item.source, bases->source)) {
            changed.push_back(name);
        }
    }

    if (!changed.empty()) {
        throw Error(Code::BadAdapter,
                    "The run's {} differs from the base's, so an adapter alone would not give the trained "
                    "model. If it was trained too, export a merge. Otherwise supply the run's own base.",
                    listNames(changed, 3))
            .onTensors(changed);
    }
    if (uncompared.empty()) return;
    Finding note(
        Code::UnrecordedTraining,
        fmt::format("The adapter leaves out {}. Nothing records whether the run trained them too; a merge "
                    "keeps them.",
                    listNames(uncompared, 3)));
    findings.push_back(target.base ? note : note.withRemedy(Remedy::ChooseBase));
}

}  // namespace lens
