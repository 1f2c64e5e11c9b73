#include "core/api/translation.h"

#include <algorithm>

namespace shardlens {
namespace {

using lens::DType;

constexpr std::array<std::pair<DType, at::ScalarType>, 13> kScalarTypes{{
    {DType::F64, at::kDouble},
    {DType::F32, at::kFloat},
    {DType::F16, at::kHalf},
    {DType::BF16, at::kBFloat16},
    {DType::I64, at::kLong},
    {DType::I32, at::kInt},
    {DType::I16, at::kShort},
    {DType::I8, at::kChar},
    {DType::U8, at::kByte},
    {DType::Bool, at::kBool},
    {DType::C32, at::kComplexHalf},
    {DType::C64, at::kComplexFloat},
    {DType::C128, at::kComplexDouble},
}};

/// Empty where this interface has no such option.
std::string optionFor(lens::Remedy remedy) {
    using enum lens::Remedy;
    switch (remedy) {
        case AddFolder:
            return "If each node saved to its own disk, list the other nodes' folders in "
                   "OpenOptions::alsoFolders.";
        case ChooseTag: return "OpenOptions::tag chooses a tag.";
        case ChooseRules:
            return "OpenOptions::tensorParallelRules names a file that says how to join slices.";
        case ExcludeFrozen: return "ExportOptions::excludeFrozen leaves frozen parameters out.";
        case ChooseModelFolder: return "Set ExportOptions::modelFolder.";
        case ChooseBinFormat: return "Choose ExportOptions::Format::Bin.";
        case ChooseSmallerShards: return "Choose a smaller ExportOptions::maxShardBytes.";
        case Overwrite: return "ExportOptions::overwrite replaces an earlier export.";
        case ChooseBase: return "ExportChoices::base names the base model's folder.";
        case ChooseModel: return "ExportChoices::model chooses one of a checkpoint's models.";
        case ChooseLoraMode:
        case MergeAdapter:
        case ExtractAdapter: return "ExportChoices::lora chooses the adapter alone, or a merged model.";
        case ChooseLoraAlpha:
            return "ExportChoices::loraAlpha gives the alpha that the run was trained with.";
        case ExportModuleCopy: return "State::Module is the 16-bit copy.";
        case ExcludeTensor: return "Leave it out with ExportChoices::exclude.";
        case AllowOverflow: return "ExportChoices::allowOverflow lets them become Inf.";
        case AllowDamage:
            return "allowDamage, in ExportChoices or ReadOptions, takes the weights as they are, right or "
                   "not.";
        default: return {};
    }
}

/// For the enums that list the same choices in the same order.
template <class To, class From>
constexpr To alike(From choice) {
    return static_cast<To>(choice);
}
static_assert(alike<lens::State>(State::ExpAvgSq) == lens::State::ExpAvgSq);
static_assert(alike<lens::TiePolicy>(ExportChoices::Ties::Drop) == lens::TiePolicy::Drop);
static_assert(alike<lens::Naming>(ExportChoices::Names::Published) == lens::Naming::Published);
static_assert(alike<lens::LoraMode>(ExportChoices::Lora::Merge) == lens::LoraMode::Merge);
static_assert(alike<lens::TensorKind>(TensorInfo::Kind::Buffer) == lens::TensorKind::Buffer);
static_assert(alike<lens::Severity>(Finding::Severity::Error) == lens::Severity::Error);

Difference::Status statusOf(lens::TensorDiff::Status status) {
    using enum lens::TensorDiff::Status;
    switch (status) {
        case Rounded: return Difference::Status::Rounded;
        case OnlyInFirst: return Difference::Status::OnlyInFirst;
        case OnlyInSecond: return Difference::Status::OnlyInSecond;
        case OtherShape: return Difference::Status::OtherShape;
        case Unreadable: return Difference::Status::Unreadable;
        default: return Difference::Status::Changed;
    }
}

}  // namespace

at::ScalarType scalarTypeOf(DType dtype) {
    const auto* entry = std::ranges::find(kScalarTypes, dtype, &std::pair<DType, at::ScalarType>::first);
    return entry != kScalarTypes.end() ? entry->second : at::ScalarType::Undefined;
}

DType outputDTypeOf(at::ScalarType type) {
    for (const DType dtype : lens::kOutputDTypes) {
        if (scalarTypeOf(dtype) == type) return dtype;
    }
    throw lens::Error(lens::Code::BadUsage, "Unsupported output dtype {}. Choose kFloat, kHalf or kBFloat16.",
                      c10::toString(type));
}

lens::State forService(State state) {
    return alike<lens::State>(state);
}

lens::ExportOptions forService(const std::filesystem::path& destination, const ExportOptions& options,
                               const ExportChoices& choices) {
    lens::ExportOptions inner{
        .destination = destination,
        .dtype = outputDTypeOf(options.dtype),
        .maxShardBytes = options.maxShardBytes,
        .ties = alike<lens::TiePolicy>(choices.ties),
        .state = forService(choices.state),
        .names = {options.excludeFrozen, choices.include, choices.exclude, choices.stripPrefixes},
        .model = choices.model,
        .modelFolder = options.modelFolder,
        .lora = alike<lens::LoraMode>(choices.lora),
        .loraAlpha = choices.loraAlpha,
        .base = choices.base,
        .overflow = choices.allowOverflow ? lens::OverflowPolicy::Warn : lens::OverflowPolicy::Fail,
        .verify = options.verify,
        .allowDamage = choices.allowDamage,
        .overwrite = options.overwrite};
    if (choices.fp8 != ExportChoices::Fp8::None)
        inner.setPrecision({DType::BF16, alike<lens::Scaling>(choices.fp8)});
    if (choices.names) inner.naming = alike<lens::Naming>(*choices.names);
    if (options.format == ExportOptions::Format::Safetensors) inner.format = "safetensors";
    if (options.format == ExportOptions::Format::Bin) inner.format = "bin";
    if (choices.universal) inner.format = lens::kUniversalFormat;
    return inner;
}

TensorInfo forCaller(const lens::TensorInfo& tensor) {
    return {tensor.name, tensor.shape, scalarTypeOf(tensor.dtype()), alike<TensorInfo::Kind>(tensor.kind),
            tensor.owner};
}

std::vector<State> statesOf(const lens::TensorInfo& tensor) {
    std::vector<State> states;
    for (const lens::State state : lens::kStates) {
        if (tensor.has(state)) states.push_back(alike<State>(state));
    }
    return states;
}

Finding forCaller(const lens::Finding& finding) {
    return {alike<Finding::Severity>(finding.severity), std::string(nameOf(finding.code)),
            finding.describe(optionFor), finding.file, finding.tensors};
}

std::vector<Finding> forCaller(const lens::Findings& findings) {
    std::vector<Finding> all;
    all.reserve(findings.size());
    for (const lens::Finding& finding : findings) all.push_back(forCaller(finding));
    return all;
}

Diff forCaller(const lens::Diff& diff) {
    Diff outer{.damage = forCaller(diff.damage)};
    for (const lens::TensorDiff& tensor : diff.tensors) {
        if (tensor.status == lens::TensorDiff::Status::Same) continue;
        const lens::Comparison& values = tensor.comparison;
        outer.differences.push_back(
            {tensor.name, statusOf(tensor.status), values.differing, values.largest, values.relative});
    }
    return outer;
}

}  // namespace shardlens
