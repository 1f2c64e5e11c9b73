#include "core/analysis/receipt_check.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/analysis/checksums.h"
#include "core/base/error.h"
#include "core/formats/receipt.h"
#include "core/formats/universal_layout.h"
#include "core/io/folder.h"

namespace lens {
namespace {

void checkListedFiles(const Receipt& receipt, const fs::path& folder, Job& job, ReceiptVerdict& verdict) {
    int64_t bytes = 0;
    for (const Receipt::File& listed : receipt.files) {
        bytes += FileIdentity::of(folder / listed.name).value_or(FileIdentity{}).bytes;
    }
    job.beginPhase("Checking against the receipt", bytes);
    for (const Receipt::File& listed : receipt.files) {
        const fs::path path = folder / listed.name;
        verdict.covered.insert(path);
        try {
            if (crcOfFile(path, job) != listed.crc) verdict.findings.push_back(findingOfChangedExport(path));
        } catch (const Error& error) {
            verdict.findings.emplace_back(Code::DamagedFile, error.what(), path);
        }
    }
    if (anyFailed(receipt.proofs)) verdict.findings.push_back(findingOfExportedDamage(receipt, folder));
}

}  // namespace

Finding findingOfExportedDamage(const Receipt& receipt, const fs::path& folder) {
    const std::string message = fmt::format("{} was exported from damaged files. {}", folder.string(),
                                            describeProofs(receipt.proofs));
    return {Code::ExportedDamage, message, folder / kReceiptFile};
}

ReceiptVerdict checkAgainstReceipt(const Checkpoint& checkpoint, Job& job) {
    ReceiptVerdict verdict;
    const Location& location = checkpoint.location;
    // A run's folder opens as its checkpoint, even if an export went there too.
    const bool wasNamed = isFolder(location.given) && nameExists(location.given / kReceiptFile);
    const fs::path& folder = wasNamed ? location.given : location.folder;
    const bool mayBeExport =
        !checkpoint.facts.isTrainingState || isFile(location.path / kUniversalSettingsFile);
    if (!mayBeExport && !wasNamed) return verdict;

    std::vector<Receipt> receipts;
    try {
        receipts = readReceipts(folder);
    } catch (const Error& error) {
        verdict.findings.emplace_back(Code::DamagedFile, error.what(), folder / kReceiptFile);
    }
    const auto listsIt = [&](const Receipt& receipt) {
        const fs::path name = location.path.filename();
        return receipt.find(name.native()) != nullptr ||
               receipt.find((name / kUniversalSettingsFile).native()) != nullptr;
    };
    if (!wasNamed && std::ranges::none_of(receipts, listsIt)) return verdict;
    for (const Receipt& receipt : receipts) checkListedFiles(receipt, folder, job, verdict);
    return verdict;
}

}  // namespace lens
