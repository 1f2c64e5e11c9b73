#include "core/formats/class_choice.h"

#include <re2/re2.h>

#include <algorithm>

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

}  // namespace

void Outline::add(std::string_view name) {
    static const RE2 kLaterNumber(R"((\.\d+\..*\.)\d+\.)");
    std::string general(name);
    RE2::Replace(&general, kLaterNumber, R"(\10.)");
    names_.insert(std::move(general));
}

ArchitecturePtr architectureFor(const Json& config, const Outline& names, const Outline& borrowed) {
    const std::string named = classNamedIn(config);
    const std::vector<ArchitecturePtr> classes = architecturesOfType(config);
    if (classes.empty() || (!named.empty() && classes[0]->name != named)) return nullptr;

    ArchitecturePtr best;
    Misfit least;
    for (const ArchitecturePtr& architecture : classes) {
        const Misfit misfit = misfitOf(*architecture, names, borrowed);
        const bool isBetter = named.empty() ? misfit.merit() > least.merit() : misfit.isNone();
        if (best && !isBetter) continue;
        best = architecture;
        least = misfit;
        if (!named.empty() && misfit.isNone()) break;
    }
    // Custom code may use the name of one of transformers' classes for another model.
    return config.contains("auto_map") && !least.isNone() ? nullptr : best;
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
