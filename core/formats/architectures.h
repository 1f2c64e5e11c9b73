// What transformers' classes expect of their tensors, from the table in resources/architectures.

#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/dtype.h"
#include "core/base/patterns.h"
#include "core/formats/json.h"
#include "core/formats/spelling.h"

namespace lens {

/// One class, as one config builds it. Its names are the live ones, and its keys are paths in the config.
struct Architecture {
    struct Layer {
        std::string stack;
        std::string countKey;
        int64_t number = 0;
    };

    /// What fp8 makes of a matrix.
    enum class MatrixRole { Projection, Kept, Unknown };

    std::string name;

    Spelling spelling;
    bool isUnconfirmed = false;  // no model of transformers 4 bears the spelling out
    bool isOpaque = false;       // it is published by more than renaming, unstacking and transposing

    std::vector<std::string> required;          // its outer modules
    std::vector<std::string> optional;          // those that only some configs give it
    std::map<std::string, std::string> stacks;  // its lists of layers, with the key that counts them
    Patterns ignored;                           // what a loader passes over in silence
    std::string prefix;                         // of the bare model inside it

    std::string embedding;
    std::string vocabularyKey;
    std::string widthKey;
    std::string head;
    std::string classifier;          // the weight that has a row for each label
    std::vector<std::string> marks;  // tensors that tell it from other classes with the same modules

    std::map<std::string, std::string> ties;  // alias to owner, where the config ties
    bool tiesByDefault = false;
    bool alwaysTies = false;       // in transformers 5, whatever the config says
    bool tieScalesOutput = false;  // in transformers 4, the key that ties the head also scales its input
    bool neverScalesIn5 = false;   // and version 5 has lost that scaling

    std::vector<std::string> fp32Modules;
    std::vector<std::string> fp32ModulesInFp16;
    std::vector<std::string> conv1dModules;  // which store their weight as inputs x outputs: "c_proj"
    std::string quantizedStack;  // the layers that may become fp8; empty unless all their matrices are known

    /// The outer module that has a place for it; null if none has.
    const std::string* outerModuleOf(std::string_view liveName) const;
    /// By a name in either spelling.
    bool hasPlaceFor(std::string_view tensor) const {
        return outerModuleOf(spelling.live(tensor).name) != nullptr;
    }
    /// Whether it holds nothing but an alias, and so may be absent from a file.
    bool isTiedModule(const std::string& module) const { return ties.contains(module + ".weight"); }
    std::optional<Layer> layerOf(std::string_view liveName) const;
    bool keepsInFp32(std::string_view liveName, DType dtype) const;
    bool isConv1D(std::string_view module) const;
    /// By a name in either spelling.
    MatrixRole roleOfMatrix(std::string_view tensor) const;
};

/// A published file may go on past the last layer with some that predict further tokens, which transformers
/// does not load.
bool isForOtherReaders(const Architecture::Layer& layer, const Json& config);

using ArchitecturePtr = std::shared_ptr<const Architecture>;

/// Buffers that older releases saved, in models of every kind.
Patterns ignoredByEveryLoader(std::vector<std::string> andThese = {});

/// The class in `architectures`; empty if the config names none.
std::string classNamedIn(const Json& config);

/// That class, if the table has it.
ArchitecturePtr architectureNamedIn(const Json& config);

/// That one first, and then the other classes of its `model_type`.
std::vector<ArchitecturePtr> architecturesOfType(const Json& config);

/// How long the prefix is that makes the name some known class's embedding: zero for a model that is not
/// wrapped. Nothing if it is no embedding.
std::optional<size_t> wrapperOfEmbedding(std::string_view name);

/// The keys that transformers 4 reads for this type in place of later ones, with their paths; or null.
const Json& olderKeysOf(std::string_view modelType);

}  // namespace lens
