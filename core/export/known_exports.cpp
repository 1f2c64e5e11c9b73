#include "core/export/known_exports.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/analysis/diff.h"
#include "core/analysis/receipt_check.h"
#include "core/base/crc.h"
#include "core/base/error.h"
#include "core/export/destination.h"
#include "core/formats/receipt.h"
#include "core/io/folder.h"
#include "core/io/folder_walk.h"
#include "core/io/input_file.h"
#include "core/layouts/open.h"

namespace lens {
namespace {

/// With no link left in it; empty if it is gone.
fs::path resolved(const fs::path& path) {
    std::error_code isGone;
    return fs::canonical(path, isGone);
}

/// The step that one of an export's files really lies in, if any does.
std::string stepHolding(const fs::path& folder, const Receipt& receipt,
                        const std::map<fs::path, std::string>& stepsByRoot) {
    for (const Receipt::File& listed : receipt.files) {
        for (fs::path above = resolved(folder / listed.name); above.has_relative_path();
             above = above.parent_path()) {
            if (const auto step = stepsByRoot.find(above); step != stepsByRoot.end()) return step->second;
        }
    }
    return {};
}

/// The same for a run on another machine, whose disk this one may mount anywhere: so by the steps' names. An
/// export of several steps has those names too, but no training state.
std::string stepNamedAbove(const fs::path& folder, const Receipt& receipt, const Run& run) {
    for (const Receipt::File& listed : receipt.files) {
        for (fs::path above = resolved(folder / listed.name); above.has_relative_path();
             above = above.parent_path()) {
            const bool hasItsName =
                std::ranges::count(run.steps, above.filename().native(), &RunStep::name) > 0;
            if (hasItsName && (above != folder || holdsTrainingState(above))) return above.filename();
        }
    }
    return {};
}

void addFoldersWithReceipts(const fs::path& top, Job& job, std::set<fs::path>& found) {
    walkFolders(top, {.depth = 2, .folders = 4000}, job, [&found](const fs::path& folder) {
        if (isFile(folder / kReceiptFile)) found.insert(resolved(folder));
        return true;
    });
}

KnownExport::Extent extentOf(const Json& options) {
    const Json& state = member(options, "state");
    const bool isPart = (state != "weights" && state != "module") ||
                        member(options, "exclude_frozen") == true || !member(options, "include").empty() ||
                        !member(options, "exclude").empty();
    if (isPart) return KnownExport::Extent::Part;
    return member(options, "lora") == "adapter" ? KnownExport::Extent::Adapter : KnownExport::Extent::Whole;
}

std::optional<KnownExport> exportIn(const fs::path& folder, const Receipt& receipt) {
    const Json& identity = member(receipt.source, "identity");
    const Json& dtype = member(receipt.options, "dtype");
    const Json& model = member(receipt.options, "model");
    if (!identity.is_string() || !dtype.is_string()) return std::nullopt;
    const bool mayHaveOverflowed = dtype == "fp16" && member(receipt.options, "allow_overflow") == true;
    KnownExport known{
        .folder = folder,
        .identity = identity,
        .dtype = member(receipt.options, "state") == "module" ? "16-bit" : dtype.get<std::string>(),
        .model = model.is_string() ? model.get<std::string>() : "",
        .extent = extentOf(receipt.options),
        .isProven = !anyFailed(receipt.proofs) && !mayHaveOverflowed,
        .isVerified = areVerified(receipt.proofs)};

    constexpr int64_t kPublishingNs = 5'000'000'000;  // the entry file is moved in after the receipt
    const FileIdentity ofReceipt = FileIdentity::of(folder / kReceiptFile).value_or(FileIdentity());
    for (const Receipt::File& listed : receipt.files) {
        const FileIdentity file = FileIdentity::of(folder / listed.name).value_or(FileIdentity{.bytes = -1});
        if (file.bytes != listed.bytes) known.isProven = false;
        if (file.modifiedNs > ofReceipt.modifiedNs || file.changedNs > ofReceipt.changedNs + kPublishingNs)
            known.wasTouched = true;
        known.stamp =
            digestOf(fmt::format("{} {} {}", (folder / listed.name).native(), listed.crc, file.changedNs),
                     known.stamp);
    }
    return known;
}

Confirmation confirmationOf(const KnownExport& known, const RunStep& step, bool hasChecksums, Job& job) {
    try {
        const CheckpointPtr written = openCheckpoint(known.folder, {}, job);
        if (known.wasTouched && !checkAgainstReceipt(*written, job).findings.empty())
            return Confirmation::Unconfirmed;
        if (hasChecksums) return Confirmation::Confirmed;

        const Diff compared = diff(*openCheckpoint(step.save.path, step.save.options, job), *written, job);
        const auto hasAny = [&compared](TensorDiff::Status status) {
            return std::ranges::count(compared.tensors, status, &TensorDiff::status) > 0;
        };
        using enum TensorDiff::Status;
        if (hasAny(Changed)) return Confirmation::OtherWeights;
        return hasAny(OnlyInFirst) || hasAny(OtherShape) || hasAny(Unreadable) ? Confirmation::Unconfirmed
                                                                               : Confirmation::Confirmed;
    } catch (const Error&) {
        return Confirmation::Unconfirmed;
    }
}

}  // namespace

std::vector<KnownExport> findKnownExports(const Run& run, const std::vector<fs::path>& folders, Job& job) {
    std::set<fs::path> withReceipts;
    for (const fs::path& top : folders) addFoldersWithReceipts(tidyPath(top), job, withReceipts);
    const bool isElsewhere = run.location.folder.empty();
    if (!isElsewhere) {
        addFoldersWithReceipts(run.location.folder, job, withReceipts);
        addFoldersWithReceipts(run.location.folder.parent_path(), job, withReceipts);
    }

    std::map<fs::path, std::string> stepsByRoot;
    for (const RunStep& step : run.steps) stepsByRoot.emplace(resolved(step.root), step.name);
    std::vector<KnownExport> exports;
    for (const fs::path& folder : withReceipts) {
        job.throwIfCancelled();
        try {
            for (const Receipt& receipt : usableReceiptsIn(folder)) {
                std::optional<KnownExport> known = exportIn(folder, receipt);
                if (!known) continue;
                known->insideStep = isElsewhere ? stepNamedAbove(folder, receipt, run)
                                                : stepHolding(folder, receipt, stepsByRoot);
                exports.push_back(std::move(*known));
            }
        } catch (const Error&) {
            continue;  // what cannot be read proves nothing
        }
    }
    return exports;
}

void confirmExports(History& history, Job& job) {
    for (size_t place = 0; place < history.steps.size(); ++place) {
        const RunStep& step = history.run.steps[place];
        for (const KnownExport& known : history.exportsOf(place)) {
            if (!known.isUnread) continue;
            job.startAnew();
            history.confirmations[{step.stamp, known.stamp}] =
                confirmationOf(known, step, history.steps[place]->hasChecksums, job);
        }
    }
}

}  // namespace lens
