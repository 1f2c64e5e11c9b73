#include "shardlens/shardlens.h"

#include <exception>
#include <mutex>
#include <unordered_map>

#include <ATen/ops/empty.h>

#include "core/api/translation.h"
#include "core/base/text.h"
#include "core/service/open_checkpoint.h"

namespace shardlens {
namespace {

using Purpose = lens::ReadOptions::Purpose;
using StateDict = std::map<std::string, at::Tensor>;

std::vector<lens::Pick> picksFor(const lens::TensorInfo& tensor, const std::vector<Range>& ranges) {
    std::vector<lens::Pick> picks;
    picks.reserve(tensor.shape.size());
    for (const auto& [first, count, step] : ranges) picks.push_back({first, count, step});
    while (!picks.empty() && picks.size() < tensor.shape.size())
        picks.push_back({0, tensor.shape[picks.size()]});
    lens::shapeOfPart(tensor.shape, picks);  // refused before any memory is taken for it
    return picks;
}

}  // namespace

struct Checkpoint::Opened {
    lens::OpenCheckpointPtr checkpoint;
    std::vector<lens::TensorInfo> tensors;
    std::unordered_map<std::string_view, const lens::TensorInfo*> byName;
    mutable std::mutex mutex;
    mutable std::vector<Finding> findings;

    /// Those of a read or an export, which repeats what opening found.
    void keepNewFindings(const lens::Findings& found, const std::string& occasion) const {
        const lens::Findings& known = checkpoint->info().findings;
        const std::scoped_lock lock(mutex);
        for (const lens::Finding& finding : found) {
            if (std::ranges::count(known, finding.message, &lens::Finding::message) > 0) continue;
            Finding kept = forCaller(finding);
            kept.message = occasion + ": " + kept.message;
            if (!finding.tensors.empty())
                kept.message += "\nIt affects " + lens::printable(lens::listNames(finding.tensors)) + '.';
            if (std::ranges::count(findings, kept.message, &Finding::message) == 0) findings.push_back(kept);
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

    /// Adds the request that fills it.
    static at::Tensor emptyTensorFor(const lens::TensorInfo& tensor, const std::vector<Range>& ranges,
                                     const ReadOptions& options, std::vector<lens::ValuesRequest>& requests) {
        const lens::TensorKey key{
            .name = tensor.name, .state = forService(options.state), .picks = picksFor(tensor, ranges)};
        lens::DType dtype = tensor.has(key.state) ? tensor.formOf(key.state).dtype : tensor.dtype();
        const lens::DType wanted = options.dtype ? outputDTypeOf(*options.dtype) : dtype;
        if (lens::isCastable(dtype, tensor.isQuantized)) dtype = wanted;
        if (scalarTypeOf(dtype) == at::ScalarType::Undefined) {
            throw lens::Error(lens::Code::BadUsage,
                              "{} is {}, which cannot be read into a tensor. Export it instead.", tensor.name,
                              nameOf(dtype));
        }
        at::Tensor empty = at::empty(lens::shapeOfPart(tensor.shape, key.picks), scalarTypeOf(dtype));
        requests.push_back({key, dtype, static_cast<int64_t>(empty.nbytes())});
        return empty;
    }

    /// Tied names get one tensor.
    StateDict read(const std::vector<std::string>& names, const std::vector<Range>& ranges,
                   const ReadOptions& options, Purpose purpose) const {
        StateDict results;
        std::vector<lens::ValuesRequest> requests;
        std::vector<std::byte*> memory;
        for (const std::string& name : names) {
            const lens::TensorInfo& owner = ownerOf(name);
            at::Tensor& tensor = results[owner.name];
            if (!tensor.defined()) {
                tensor = emptyTensorFor(owner, ranges, options, requests);
                memory.push_back(static_cast<std::byte*>(tensor.data_ptr()));
            }
            results.emplace(name, tensor);
        }
        const auto take = [&memory](int request, int64_t offset, std::span<const std::byte> bytes) {
            std::ranges::copy(bytes, memory[request] + offset);
        };
        lens::Job job;
        keepNewFindings(
            checkpoint->service().readValues(checkpoint->id(), requests,
                                             {purpose, options.verify, options.allowDamage}, take, job),
            "Reading");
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
        opened->findings = forCaller(opened->checkpoint->info().findings);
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
        for (const lens::TensorInfo& tensor : opened_->tensors) infos.push_back(forCaller(tensor));
        return infos;
    });
}

std::vector<std::string> Checkpoint::warnings() const {
    return translatingErrors([&] {
        std::vector<std::string> texts;
        for (const Finding& finding : findings()) {
            if (finding.severity != Finding::Severity::Note) texts.push_back(finding.message);
        }
        return texts;
    });
}

std::vector<Finding> Checkpoint::findings() const {
    return translatingErrors([&] {
        const std::scoped_lock lock(opened_->mutex);
        return opened_->findings;
    });
}

std::vector<State> Checkpoint::statesOf(const std::string& name) const {
    return translatingErrors([&] { return shardlens::statesOf(opened_->ownerOf(name)); });
}

at::Tensor Checkpoint::read(const std::string& name, at::ScalarType dtype) const {
    return readPart(name, {}, {.dtype = dtype});
}

StateDict Checkpoint::readAll(at::ScalarType dtype) const {
    return readStateDict({.dtype = dtype});
}

at::Tensor Checkpoint::readPart(const std::string& name, const std::vector<Range>& ranges,
                                const ReadOptions& options) const {
    return translatingErrors(
        [&] { return opened_->read({name}, ranges, options, Purpose::Tensors).at(name); });
}

StateDict Checkpoint::readStateDict(const ReadOptions& options) const {
    return translatingErrors([&] {
        const lens::State state = forService(options.state);
        const bool isMoment = state == lens::State::ExpAvg || state == lens::State::ExpAvgSq;
        std::vector<std::string> names;
        for (const lens::TensorInfo& tensor : opened_->tensors) {
            if (!isMoment || tensor.has(state)) names.push_back(tensor.name);
        }
        if (isMoment && names.empty()) {
            throw lens::Error(lens::Code::StateNotSaved, "{} holds no {}.",
                              opened_->checkpoint->info().location.path.string(), nameOf(state));
        }
        return opened_->read(names, {}, options, Purpose::WholeModel);
    });
}

std::vector<Finding> Checkpoint::check() const {
    return translatingErrors([&] {
        lens::Job job;
        return forCaller(opened_->checkpoint->service().check(opened_->checkpoint->id(), job));
    });
}

Diff Checkpoint::diff(const std::filesystem::path& other) const {
    return translatingErrors([&] {
        lens::Job job;
        const lens::OpenCheckpoint& first = *opened_->checkpoint;
        const lens::OpenCheckpointPtr second = first.openBeside(other, job);
        return forCaller(first.service().diff(first.id(), second->id(), {}, job));
    });
}

std::vector<std::filesystem::path> Checkpoint::exportTo(const std::filesystem::path& destination,
                                                        const ExportOptions& options) const {
    return exportChosen(destination, {}, options).files;
}

ExportResult Checkpoint::exportChosen(const std::filesystem::path& destination, const ExportChoices& choices,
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
                checkpoint.id(), forService(destination, options, choices), job,
                [&findings](const lens::Findings& before) { findings = before; });
            lens::append(findings, report.result.findings);
            lens::append(findings, report.contents.caveats);
            opened_->keepNewFindings(findings, "Exporting to " + destination.string());

            ExportResult result{.findings = forCaller(findings),
                                .proofs = describeProofs(report.result.proofs)};
            for (const auto& file : report.contents.files) {
                if (file.name != lens::kReceiptFile)
                    result.files.push_back(report.contents.folder / file.name);
            }
            return result;
        });
    } catch (const Error&) {
        if (callersOwn) std::rethrow_exception(callersOwn);
        throw;
    }
}

}  // namespace shardlens
