#pragma once

#include <set>
#include <unordered_set>

#include "core/analysis/checksum_ledger.h"
#include "core/export/evidence.h"
#include "core/export/master_samples.h"
#include "core/values/export_options.h"

namespace lens {

/// Holds what is read against its witnesses. The proofs that need every byte ride along with the caller's own
/// scan, so that nothing is read twice:
///
///     proveFirst(items);   scan with ledger() and witnessInStep(item), then judge();   settleChecksums();
///
/// A proof that fails throws, naming the file. If the options allow damage, it leaves a warning instead.
class Prover {
public:
    /// All of these must outlive it.
    Prover(const Checkpoint& checkpoint, const Evidence& evidence, const ExportOptions& options, Job& job);

    /// Samples of the masters, the copies that other ranks keep, and whatever cannot ride along.
    void proveFirst(const std::vector<const Item*>& items);

    ChecksumLedger& ledger() { return ledger_; }
    /// What to read in step with the item, which must round to it. Null for most.
    const Source* witnessInStep(const Item& item) const;
    void judge(const Item& item, std::optional<int64_t> mismatchAt);

    void settleChecksums();

    const Findings& warnings() const { return warnings_; }
    const std::set<Proof::Kind>& failed() const { return failed_; }

private:
    bool needsAllOfItsWitness(const Tensor& tensor) const;
    void compareInFull(const std::vector<const Tensor*>& tensors);
    void compareCopies(const std::vector<const Tensor*>& tensors);
    void judgeMismatches(const std::vector<MasterMismatch>& mismatches);
    void judgeDifferentCopy(const Tensor& tensor, const Copy& copy, int64_t position,
                            const std::string& evidence);
    bool blameCorruption(const std::vector<const Storage*>& suspects);
    void fail(Proof::Kind kind, const Finding& finding);

    const Checkpoint& checkpoint_;
    const ExportOptions& options_;
    Job& job_;
    ChecksumLedger ledger_;
    std::unordered_set<const Storage*> examined_;
    std::unordered_set<const Storage*> corrupt_;
    Findings warnings_;
    std::set<Proof::Kind> failed_;
};

}  // namespace lens
