#include "core/export/arrival_plan.h"

#include <algorithm>
#include <set>

#include "core/base/checked.h"
#include "core/base/limits.h"
#include "core/export/diffusers_folder.h"
#include "core/export/side_files.h"
#include "core/formats/universal_layout.h"
#include "core/io/folder.h"

namespace lens {
namespace {

[[noreturn]] void refuseShipment(std::string_view fault) {
    throw Error(Code::BadAnswer,
                "The export from the other machine was refused: {}. Check which shardlens-cli runs there.",
                fault);
}

/// With no hidden name, so that neither the staging folder nor a home's dot-files are among them.
bool isNameInExport(const std::string& name, const ExportOptions& options) {
    const fs::path path = name;
    const bool isInOwnFolder =
        path.parent_path() == kTemplatesFolder || (options.isUniversal() && isNameInUniversalTag(name));
    return isNameBelowFolder(name) && !path.filename().native().starts_with('.') &&
           (isPlainName(name) || isInOwnFolder) && name != kReceiptFile;
}

void checkNames(const ArrivalPlan& plan) {
    const ExportTarget& target = plan.target;
    std::set<std::string> names;
    int64_t bytes = 0;
    for (const auto& [name, size] : plan.files) {
        const bool isChosen = target.isSingleFile ? name == plan.options.destination.filename().native()
                                                  : isNameInExport(name, plan.options);
        if (!isChosen || !names.insert(name).second || name == kTemplatesFolder)
            refuseShipment(fmt::format("'{}' is no name for one of its files", name));
        if (size < 0 || size > limits::kElements * sizeOf(DType::C128) - bytes)
            refuseShipment(fmt::format("{} has no possible size", name));
        bytes += size;

        const fs::path subfolder = (target.folder / name).parent_path();
        std::error_code isAbsent;
        if (!isPlainName(name) && fs::is_symlink(subfolder, isAbsent)) {
            throw Error(Code::BadDestination, "{} should be a folder, and is a link. Remove it.",
                        subfolder.string())
                .inFile(subfolder);
        }
    }
    if (!names.contains(plan.entryFile)) refuseShipment("it lacks the file that a loader opens first");
}

}  // namespace

ArrivalPlan ArrivalPlan::of(const Shipment& shipment, ExportOptions options) {
    ArrivalPlan plan{{.target = ExportTarget::of(options), .entryFile = shipment.preview.contents.entryFile}};
    options.destination = tidyPath(options.destination);
    options.resume = true;  // what has come outlives a lost connection
    plan.target.package = packageFor(options, plan.target.isSingleFile, shipment.isForDiffusers);
    if (shipment.isForDiffusers && options.modelFolder && options.lora != LoraMode::Adapter)
        refuseWholePipeline(options.destination, "destination", Code::BadDestination);
    plan.options = std::move(options);

    plan.files = shipment.preview.contents.files;
    if (plan.hasReceipt() && !plan.files.empty() && plan.files.back().name == kReceiptFile)
        plan.files.pop_back();
    if (shipment.shards < 1 || shipment.shards > std::ssize(plan.files)) refuseShipment("it has no weights");
    checkNames(plan);
    for (const auto& [name, bytes] : plan.files) {
        if (std::ssize(plan.shards) < shipment.shards) {
            plan.shards.push_back({.name = name, .layout = {.fileBytes = bytes}});
        } else {
            plan.sideFiles.push_back({.name = name, .bytes = bytes});
        }
    }

    Originals originals{.areElsewhere = true};
    for (const auto& [bytes, modifiedNs] : shipment.originals)
        originals.files.push_back({.bytes = bytes, .modifiedNs = modifiedNs});
    plan.findOriginals = [originals] { return originals; };
    return plan;
}

std::optional<Receipt> ArrivalPlan::receiptIn(const Seal& seal) const {
    if (seal.crcs.size() != files.size()) refuseShipment("it has no checksum for each of its files");
    if (anyFailed(seal.proofs) && !options.allowDamage) refuseShipment("one of its proofs failed");
    if (!hasReceipt()) return std::nullopt;

    std::vector<Receipt::File> sealed;
    for (size_t file = 0; file < files.size(); ++file)
        sealed.push_back({files[file].name, files[file].bytes, seal.crcs[file]});
    try {
        Receipt receipt = parseReceipts(seal.receipt)[0];
        if (receipt.files != sealed || receipt.kind != target.package->receiptKind())
            throw Malformed("it lists other files");
        return receipt;
    } catch (const Malformed& fault) {
        refuseShipment(fmt::format("its receipt is not usable, as {}", fault.what()));
    }
}

}  // namespace lens
