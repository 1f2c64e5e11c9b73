// A base that is right may still differ from the trained model: it may have another head, buffers that older
// releases saved, or layers for other readers. None of that counts against it.

#include "core/export/base_fit.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <unordered_map>

#include "core/base/text.h"
#include "core/formats/model_config.h"
#include "core/transform/publish.h"

namespace lens {
namespace {

/// One of the two models, under its published names.
struct Side {
    Side(StateDict published, const Architecture& architecture) : items(std::move(published)) {
        for (const Item& item : items) {
            byName.emplace(item.name, &item);
            // An alias may have been restored, and then does not show that its module was saved.
            const std::string live = architecture.spelling.live(item.name).name;
            if (!architecture.ties.contains(live)) modules.insert(architecture.outerModuleOf(live));
        }
    }

    bool isQuantized() const {
        return std::ranges::any_of(items, [](const Item& item) { return item.origin->quantized; });
    }

    StateDict items;
    std::unordered_map<std::string_view, const Item*> byName;
    std::set<const std::string*> modules;
};

class BaseFit {
public:
    BaseFit(const TargetModel& model, const Architecture& architecture, const StateDict& items,
            Findings& misfits)
        : model_(model),
          architecture_(architecture),
          basesConfig_(configOf(*model.base)),
          own_(allPublished(items, architecture, model.config), architecture),
          base_(model.basePublished(), architecture),
          misfits_(misfits) {}

    /// A language model may have been trained without the vision tower that its base has.
    bool areComparable() const {
        const std::string basesText = typeIn(member(basesConfig_, "text_config"));
        const bool isPartOfBase = !basesText.empty() && basesText == typeIn(model_.config);
        return own_.isQuantized() == base_.isQuantized() && !isPartOfBase;
    }

    void requireNamesInBase() {
        const auto isShared = [&](const Item& item) { return base_.byName.contains(item.name); };
        const bool sharesNone = std::ranges::none_of(own_.items, isShared);
        std::vector<std::string> lacking;
        for (const Item& item : own_.items) {
            if (!isShared(item) && (sharesNone || countsWhereAbsent(item, base_)))
                lacking.push_back(item.name);
        }
        misfit("has no {}, which the checkpoint has", std::move(lacking));
    }

    void requireBaseFilled() {
        std::vector<std::string> unfilled;
        for (const Item& item : base_.items) {
            if (own_.byName.contains(item.name) || !countsWhereAbsent(item, own_)) continue;
            const std::string live = architecture_.spelling.live(item.name).name;
            const auto layer = architecture_.layerOf(live);
            const bool isOfAnotherHead =
                architecture_.outerModuleOf(live) == architecture_.outerModuleOf(architecture_.head);
            if (!isOfAnotherHead && !(layer && isForOtherReaders(*layer, basesConfig_)))
                unfilled.push_back(item.name);
        }
        misfit("has {}, which nothing in the checkpoint fills", std::move(unfilled));
    }

    void requireShapes(bool mayHaveNewTokens) {
        const Item* ownEmbedding = findByLiveName(own_.items, architecture_, architecture_.embedding);
        const Item* basesEmbedding = findByLiveName(base_.items, architecture_, architecture_.embedding);
        for (const Item& item : own_.items) {
            const auto inBase = base_.byName.find(item.name);
            if (inBase == base_.byName.end() || inBase->second->source->shape() == item.source->shape())
                continue;
            const Item& other = *inBase->second;
            const bool isOfVocabulary = isSizedBy(item, ownEmbedding) && isSizedBy(other, basesEmbedding);
            if (differInOneSize(item, other) && (isOfVocabulary ? mayHaveNewTokens : isOfClassifier(item)))
                continue;

            misfit(fmt::format("gives {{}} the shape {}, but the checkpoint {}",
                               formatShape(other.source->shape()), formatShape(item.source->shape())),
                   {item.name});
            if (isOfVocabulary && differInOneSize(item, other))
                misfits_.back().details.emplace_back(
                    "If the run added tokens, put its tokenizer beside the checkpoint.");
            return;
        }
    }

private:
    /// Whether the other side ought to have it.
    bool countsWhereAbsent(const Item& item, const Side& other) const {
        const std::string live = architecture_.spelling.live(item.name).name;
        const std::string* module = architecture_.outerModuleOf(live);
        const bool isAlias =
            item.origin->isAlias() || architecture_.ties.contains(live) || live == architecture_.head;
        if (module == nullptr || item.origin->kind == TensorKind::Buffer ||
            architecture_.ignored.matches(live))
            return false;
        // Of a known class, the config has said which outer modules there must be.
        return !(isAlias && isTiedIn(other, item)) &&
               (!model_.architecture || other.modules.contains(module));
    }

    /// Whether the other side has the tensor under another of its names.
    bool isTiedIn(const Side& other, const Item& alias) const {
        const Side& side = &other == &base_ ? own_ : base_;
        return std::ranges::any_of(side.items,
                                   [&](const Item& item) {
                                       return item.source == alias.source && other.byName.contains(item.name);
                                   }) ||
               (&other == &base_ && model_.architecture);
    }

    static bool isSizedBy(const Item& item, const Item* embedding) {
        return embedding != nullptr && !item.source->shape().empty() && !embedding->source->shape().empty() &&
               std::ranges::count(item.source->shape(), embedding->source->shape()[0]) > 0;
    }

    static bool differInOneSize(const Item& one, const Item& other) {
        const Shape& a = one.source->shape();
        const Shape& b = other.source->shape();
        if (a.size() != b.size()) return false;
        return std::inner_product(a.begin(), a.end(), b.begin(), 0, std::plus(), std::not_equal_to()) == 1;
    }

    bool isOfClassifier(const Item& item) const {
        const std::string& weight = architecture_.classifier;
        return !weight.empty() &&
               isUnder(architecture_.spelling.live(item.name).name, weight.substr(0, weight.rfind('.')));
    }

    void misfit(const std::string& fault, std::vector<std::string> names) {
        if (names.empty()) return;
        const fs::path& path = model_.base->location.path;
        const std::string message = fmt::format(
            "The base, {}, {}. Either the run started from another model, or it changed this one; "
            "then put its own config.json and tokenizer beside the checkpoint, and give no base.",
            path.string(), fmt::format(fmt::runtime(fault), listNames(names, 3)));
        misfits_.push_back({Code::WrongBase, message, path, std::move(names)});
        if (model_.architecture || typeIn(model_.config).empty()) return;
        misfits_.back().details.emplace_back(
            "Do so too if the base is right: an unknown architecture may be saved under other names than it "
            "is trained under.");
    }

    const TargetModel& model_;
    const Architecture& architecture_;
    Json basesConfig_;
    Side own_;
    Side base_;
    Findings& misfits_;
};

}  // namespace

bool holdAgainstBase(const TargetModel& model, const Architecture& architecture, const StateDict& items,
                     const FitQuestion& question, Findings& misfits) {
    BaseFit fit(model, architecture, items, misfits);
    if (!fit.areComparable()) return false;
    fit.requireShapes(question.mayHaveNewTokens);
    if (question.isSelection) return true;
    fit.requireNamesInBase();
    fit.requireBaseFilled();
    return true;
}

}  // namespace lens
