#include "core/formats/class_choice.h"

#include <re2/re2.h>

#include <algorithm>
#include <tuple>

#include "core/formats/model_config.h"

namespace lens {
namespace {

/// How far some names are from being a whole model of one class.
struct Misfit {
    int strangers = 0;  // modules that the class has no place for
    int missing = 0;
    int found = 0;

    bool isNone() const { return strangers == 0 && missing == 0; }
    int merit() const { return found - strangers - missing; }
};

Misfit misfitOf(const Architecture& architecture, const Outline& names, const Outline& borrowed) {
    std::set<std::string> found;
    std::set<std::string> strangers;
    for (const Outline* outline : {&names, &borrowed}) {
        for (const std::string& name : outline->names()) {
            if (const std::string* module =
                    architecture.outerModuleOf(architecture.spelling.live(name).name)) {
                found.insert(*module);
            } else if (outline == &names && !architecture.ignored.matches(name)) {
                strangers.insert(name.substr(0, name.find('.')));
            }
        }
    }
    const auto missing = std::ranges::count_if(architecture.required, [&](const std::string& module) {
        return !found.contains(module) && !architecture.isTiedModule(module);
    });
    return {static_cast<int>(strangers.size()), static_cast<int>(missing), static_cast<int>(found.size())};
}

bool hasEitherSpelling(const Outline& outline, const Architecture& architecture, const std::string& name) {
    return outline.names().contains(name) ||
           outline.names().contains(architecture.spelling.firstPublished(name));
}

/// A mark that only the base has proves nothing, as a loader passes over what a class has no place for.
int balanceOfMarks(const Architecture& architecture, const Outline& names, const Outline& borrowed) {
    int balance = 0;
    for (const std::string& mark : architecture.marks) {
        if (hasEitherSpelling(names, architecture, mark)) {
            ++balance;
        } else if (!hasEitherSpelling(borrowed, architecture, mark) && !architecture.ties.contains(mark)) {
            --balance;
        }
    }
    return balance;
}

/// An encoder can also be built as a decoder, with the same tensors.
bool agreesOnDecoding(const Architecture& architecture, const Json& config) {
    return isCausalClass(architecture.name) == (member(config, "is_decoder") == true);
}

}  // namespace

void Outline::add(std::string_view name) {
    static const RE2 kLaterNumber(R"((\.\d+\..*\.)\d+\.)");
    std::string general(name);
    RE2::Replace(&general, kLaterNumber, R"(\10.)");
    names_.insert(std::move(general));
}

ClassChoice chooseClass(const Json& config, const Outline& names, const Outline& borrowed,
                        std::string_view task) {
    const std::string named = classNamedIn(config);
    const std::vector<ArchitecturePtr> classes = architecturesOfType(config);
    if (classes.empty() || (!named.empty() && classes[0]->name != named)) return {};
    const Misfit ofNamed = misfitOf(*classes[0], names, borrowed);
    if (!named.empty() && ofNamed.isNone() && named.ends_with(task)) return {classes[0]};

    // A published head may lie inside a module of the bare model, which would seem to have a place for it.
    const bool hasNamedHead = !named.empty() && hasEitherSpelling(names, *classes[0], classes[0]->head);

    ClassChoice choice;
    std::tuple<bool, int, int, bool> highest;
    bool isPerfect = false;
    for (const ArchitecturePtr& architecture : classes) {
        const Misfit misfit = misfitOf(*architecture, names, borrowed);
        if (hasNamedHead && architecture->head.empty() && misfit.isNone()) continue;
        // The bare model under a head of the user's own is whole, although it has no place for that head.
        const bool isWholeUnlikeNamed = misfit.missing == 0 && misfit.found > 0 && ofNamed.found == 0;
        const bool isOfTask = !task.empty() && architecture->name.ends_with(task) &&
                              names.names().contains(architecture->classifier);
        if (!named.empty() && !misfit.isNone() && !isWholeUnlikeNamed && !isOfTask) continue;
        const std::tuple rank(isOfTask, misfit.merit(), balanceOfMarks(*architecture, names, borrowed),
                              agreesOnDecoding(*architecture, config));
        if (choice.best && rank == highest) choice.rivals.push_back(architecture->name);
        if (choice.best && rank <= highest) continue;
        choice = {architecture};
        highest = rank;
        isPerfect = misfit.isNone();
    }
    // Custom code may use the name of one of transformers' classes for another model.
    if (config.contains("auto_map") && !isPerfect) return {};
    return choice.best ? choice : ClassChoice{classes[0]};
}

bool tiesHead(const Json& config, const Architecture& architecture) {
    if (architecture.tieScalesOutput) {
        const Json& scales = member(config, "scale_decoder_outputs");
        if (scales.is_boolean()) return scales.get<bool>();
        if (architecture.neverScalesIn5 && isWrittenByTransformers5(config))
            return false;  // it writes true for all
    }
    const Json& outer = member(config, "tie_word_embeddings");
    const Json& inner = member(member(config, "text_config"), "tie_word_embeddings");
    if (outer.is_boolean() || inner.is_boolean()) return outer == true || inner == true;
    return architecture.tiesByDefault;
}

bool restoresAlias(const Json& config, const Architecture& architecture, const std::string& alias) {
    return tiesHead(config, architecture) || (architecture.alwaysTies && alias != architecture.head);
}

}  // namespace lens
