#include "shardlens/shardlens.h"

#include <exception>
#include <mutex>
#include <unordered_map>

#include <ATen/ops/empty.h>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/service/open_checkpoint.h"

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

TensorInfo::Kind kindOf(lens::TensorKind kind) {
    switch (kind) {
        case lens::TensorKind::Frozen: return TensorInfo::Kind::Frozen;
        case lens::TensorKind::Buffer: return TensorInfo::Kind::Buffer;
        default: return TensorInfo::Kind::Parameter;
    }
}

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
        case ChooseBinFormat: return "Choose ExportOptions::Format::Bin.";
        case ChooseSmallerShards: return "Choose a smaller ExportOptions::maxShardBytes.";
        case Overwrite: return "ExportOptions::overwrite replaces an earlier export.";
        default: return {};
    }
}

/// Keeps every other exception type, ours, the standard library's or libtorch's, out of the interface.
template <class Work>
auto translatingErrors(Work work) {
    try {
        return work();
    } catch (const std::exception& failure) {
        throw Error(lens::findingOf(failure).describe(optionFor));
    }
}

lens::ExportOptions optionsForService(const std::filesystem::path& destination,
                                      const ExportOptions& options) {
    lens::ExportOptions inner{.destination = destination,
                              .dtype = outputDTypeOf(options.dtype),
                              .maxShardBytes = options.maxShardBytes,
                              .names = {.excludeFrozen = options.excludeFrozen},
                              .modelFolder = options.modelFolder,
                              .verify = options.verify,
                              .overwrite = options.overwrite};
    if (options.format == ExportOptions::Format::Safetensors) inner.format = "safetensors";
    if (options.format == ExportOptions::Format::Bin) inner.format = "bin";
    return inner;
}

}  // namespace

struct Checkpoint::Opened {
    lens::OpenCheckpointPtr checkpoint;
    std::vector<lens::TensorInfo> tensors;
    std::unordered_map<std::string_view, const lens::TensorInfo*> byName;
    mutable std::mutex mutex;
    mutable std::vector<std::string> warnings;

    /// Those of a read or an export, which repeats what opening found.
    void keepNewWarnings(const lens::Findings& findings, const std::string& occasion) const {
        const lens::Findings& known = checkpoint->info().findings;
        const std::scoped_lock lock(mutex);
        for (const lens::Finding& finding : findings) {
            if (finding.severity == lens::Severity::Note) continue;
            if (std::ranges::count(known, finding.message, &lens::Finding::message) > 0) continue;
            std::string text = occasion + ": " + finding.describe(optionFor);
            if (!finding.tensors.empty())
                text += "\nIt affects " + lens::printable(lens::listNames(finding.tensors)) + '.';
            if (std::ranges::count(warnings, text) == 0) warnings.push_back(text);
        }
    }

    const lens::TensorInfo& ownerOf(const std::string& name) const {
        const auto found = byName.find(name);
        if (found == byName.end()) {
            throw lens::Error(lens::Code::NotFound, "{} has no tensor named {}.",
                              checkpoint->info().location.path.string(), name);
        }
        return found->second->isAlias() ? *byName.at(found->second->owner) : *found->second;
    }

    /// Tied names get one tensor.
    std::map<std::string, at::Tensor> read(const std::vector<std::string>& names, DType wanted) const {
        std::map<std::string, at::Tensor> results;
        std::vector<lens::ValuesRequest> requests;
        for (const std::string& name : names) {
            const lens::TensorInfo& owner = ownerOf(name);
            at::Tensor& tensor = results[owner.name];
            if (!tensor.defined()) {
                const DType dtype = owner.dtypeWhenCastTo(wanted);
                if (scalarTypeOf(dtype) == at::ScalarType::Undefined) {
                    throw lens::Error(lens::Code::BadUsage,
                                      "{} is {}, which cannot be read into a tensor. Export it instead.",
                                      name, nameOf(dtype));
                }
                tensor = at::empty(owner.shape, scalarTypeOf(dtype));
                requests.push_back(
                    {owner.name, dtype, {static_cast<std::byte*>(tensor.data_ptr()), tensor.nbytes()}});
            }
            results.emplace(name, tensor);
        }
        lens::Job job;
        keepNewWarnings(checkpoint->service().readValues(checkpoint->id(), requests, job), "Reading");
        return results;
    }
};

Checkpoint::Checkpoint(const std::filesystem::path& path, const OpenOptions& options) {
    opened_ = translatingErrors([&] {
        lens::Job job;
        auto opened = std::make_shared<Opened>();
        opened->checkpoint =
            lens::OpenCheckpoint::open(lens::makeLocalService(), path,
                                       {options.tag, options.alsoFolders, options.tensorParallelRules}, job);
        opened->tensors = opened->checkpoint->service().listTensors(opened->checkpoint->id(), job);
        for (const lens::TensorInfo& tensor : opened->tensors) opened->byName.emplace(tensor.name, &tensor);
        for (const lens::Finding& finding : opened->checkpoint->info().findings) {
            if (finding.severity != lens::Severity::Note)
                opened->warnings.push_back(finding.describe(optionFor));
        }
        return opened;
    });
}

std::optional<int> Checkpoint::stage() const {
    return opened_->checkpoint->info().facts.zeroStage;
}

int Checkpoint::worldSize() const {
    return opened_->checkpoint->info().facts.grid.worldSize();
}

std::vector<TensorInfo> Checkpoint::tensors() const {
    return translatingErrors([&] {
        std::vector<TensorInfo> infos;
        for (const lens::TensorInfo& tensor : opened_->tensors) {
            infos.push_back(
                {tensor.name, tensor.shape, scalarTypeOf(tensor.dtype()), kindOf(tensor.kind), tensor.owner});
        }
        return infos;
    });
}

std::vector<std::string> Checkpoint::warnings() const {
    return translatingErrors([&] {
        const std::scoped_lock lock(opened_->mutex);
        return opened_->warnings;
    });
}

at::Tensor Checkpoint::read(const std::string& name, at::ScalarType dtype) const {
    return translatingErrors([&] { return opened_->read({name}, outputDTypeOf(dtype)).at(name); });
}

std::map<std::string, at::Tensor> Checkpoint::readAll(at::ScalarType dtype) const {
    return translatingErrors([&] {
        lens::refuseIncomplete(opened_->checkpoint->info().findings);
        std::vector<std::string> names;
        for (const lens::TensorInfo& tensor : opened_->tensors) names.push_back(tensor.name);
        return opened_->read(names, outputDTypeOf(dtype));
    });
}

std::vector<std::filesystem::path> Checkpoint::exportTo(const std::filesystem::path& destination,
                                                        const ExportOptions& options) const {
    std::stop_source stop;
    std::exception_ptr callersOwn;
    const auto showProgress = [&](const lens::Progress& progress) {
        if (!options.progress || callersOwn) return;
        try {
            if (!options.progress(progress.doneBytes, progress.totalBytes)) stop.request_stop();
        } catch (...) {
            callersOwn = std::current_exception();
            stop.request_stop();
        }
    };

    try {
        return translatingErrors([&] {
            lens::Job job(stop.get_token(), showProgress);
            lens::Findings findings;
            const lens::OpenCheckpoint& checkpoint = *opened_->checkpoint;
            const lens::ExportReport report = checkpoint.service().runExport(
                checkpoint.id(), optionsForService(destination, options), job,
                [&findings](const lens::Findings& before) { findings = before; });
            lens::append(findings, report.result.findings);
            opened_->keepNewWarnings(findings, "Exporting to " + destination.string());

            std::vector<std::filesystem::path> written;
            for (const auto& file : report.contents.files) {
                if (file.name != lens::kReceiptFile) written.push_back(report.contents.folder / file.name);
            }
            return written;
        });
    } catch (const Error&) {
        if (callersOwn) std::rethrow_exception(callersOwn);
        throw;
    }
}

}  // namespace shardlens
