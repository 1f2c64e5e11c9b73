#include "shardlens/shardlens.h"

#include <ATen/ops/empty.h>

#include "core/analysis/chunks.h"
#include "core/base/error.h"
#include "core/export/exporter.h"
#include "core/export/preflight.h"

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
    for (const DType dtype : {DType::F32, DType::F16, DType::BF16}) {
        if (scalarTypeOf(dtype) == type) return dtype;
    }
    throw lens::Error("Unsupported output dtype {}. Choose kFloat, kHalf or kBFloat16.", c10::toString(type));
}

/// Keeps the internal exception types from becoming part of the interface.
template <class Work>
auto translatingErrors(Work work) {
    try {
        return work();
    } catch (const lens::Error& error) {
        throw Error(error.what());
    } catch (const lens::Cancelled& cancelled) {
        throw Error(cancelled.what());
    }
}

at::Tensor readTensor(const lens::Tensor& tensor, DType wanted) {
    const lens::Source& source = tensor.weights();
    const DType dtype = isFloating(source.dtype()) && !tensor.quantized ? wanted : source.dtype();
    if (scalarTypeOf(dtype) == at::ScalarType::Undefined)
        throw lens::Error("{} is {}, which cannot be read into a tensor. Export it instead.", tensor.name,
                          nameOf(dtype));
    lens::Job job;
    lens::Findings warnings;
    lens::proveAndCompare(tensor, job, warnings);

    at::Tensor result = at::empty(source.shape(), scalarTypeOf(dtype));
    auto* out = static_cast<std::byte*>(result.data_ptr());
    std::vector<lens::ValueReader> readers(job.threads());
    lens::forEachChunk(source, job, [&](lens::Range range, int worker) {
        castElements(source.dtype(), readers[worker].raw(source, range), dtype,
                     out + range.first * sizeOf(dtype), range.count);
    });
    return result;
}

}  // namespace

struct Checkpoint::Opened {
    lens::CheckpointPtr checkpoint;

    const lens::Tensor& ownerOf(const std::string& name) const {
        const lens::Tensor* tensor = checkpoint->tensors.find(name);
        if (tensor == nullptr)
            throw lens::Error("{} has no tensor named {}.", checkpoint->location.path.string(), name);
        return tensor->isAlias() ? *checkpoint->tensors.find(tensor->owner) : *tensor;
    }

    void verifyUnchanged() const {
        for (const lens::InputFilePtr& input : checkpoint->inputs) input->verifyUnchanged();
    }
};

Checkpoint::Checkpoint(const std::filesystem::path& path, const OpenOptions& options)
    : opened_(translatingErrors([&] {
          lens::Job job;
          return std::make_shared<Opened>(Opened{lens::openCheckpoint(
              path, {options.tag, options.alsoFolders, options.tensorParallelRules}, job)});
      })) {}

std::optional<int> Checkpoint::stage() const {
    return opened_->checkpoint->stage;
}

int Checkpoint::worldSize() const {
    return opened_->checkpoint->grid.worldSize();
}

std::vector<TensorInfo> Checkpoint::tensors() const {
    std::vector<TensorInfo> infos;
    for (const lens::Tensor& tensor : opened_->checkpoint->tensors) {
        const auto kind = tensor.kind == lens::TensorKind::Frozen   ? TensorInfo::Kind::Frozen
                          : tensor.kind == lens::TensorKind::Buffer ? TensorInfo::Kind::Buffer
                                                                    : TensorInfo::Kind::Parameter;
        infos.push_back({tensor.name, tensor.weights().shape(), scalarTypeOf(tensor.weights().dtype()), kind,
                         tensor.owner});
    }
    return infos;
}

std::vector<std::string> Checkpoint::warnings() const {
    std::vector<std::string> messages;
    for (const lens::Finding& finding : opened_->checkpoint->findings) {
        if (finding.severity != lens::Severity::Note) messages.push_back(finding.message);
    }
    return messages;
}

at::Tensor Checkpoint::read(const std::string& name, at::ScalarType dtype) const {
    return translatingErrors([&] {
        at::Tensor tensor = readTensor(opened_->ownerOf(name), outputDTypeOf(dtype));
        opened_->verifyUnchanged();
        return tensor;
    });
}

std::map<std::string, at::Tensor> Checkpoint::readAll(at::ScalarType dtype) const {
    return translatingErrors([&] {
        lens::refuseIncomplete(*opened_->checkpoint);
        std::map<std::string, at::Tensor> tensors;
        for (const lens::Tensor& tensor : opened_->checkpoint->tensors) {
            const lens::Tensor& owner = opened_->ownerOf(tensor.name);
            at::Tensor& shared = tensors[owner.name];
            if (!shared.defined()) shared = readTensor(owner, outputDTypeOf(dtype));
            tensors.emplace(tensor.name, shared);
        }
        opened_->verifyUnchanged();
        return tensors;
    });
}

std::vector<std::filesystem::path> Checkpoint::exportTo(const std::filesystem::path& destination,
                                                        const ExportOptions& options) const {
    return translatingErrors([&] {
        lens::ExportOptions inner{.destination = destination,
                                  .dtype = outputDTypeOf(options.dtype),
                                  .maxShardBytes = options.maxShardBytes,
                                  .names = {.excludeFrozen = options.excludeFrozen},
                                  .modelFolder = options.modelFolder,
                                  .verify = options.verify,
                                  .overwrite = options.overwrite};
        if (options.format)
            inner.format =
                options.format == ExportOptions::Format::Bin ? lens::Format::Bin : lens::Format::Safetensors;
        std::stop_source stop;
        lens::Job job(stop.get_token(), [&](const lens::Progress& progress) {
            if (options.progress && !options.progress(progress.doneBytes, progress.totalBytes))
                stop.request_stop();
        });
        const lens::ExportPlan plan = lens::planExport(opened_->checkpoint, std::move(inner), job);
        lens::runExport(plan, job);

        std::vector<std::filesystem::path> written;
        for (const lens::ExportPlan::File& file : plan.files()) written.push_back(plan.folder / file.name);
        return written;
    });
}

}  // namespace shardlens
