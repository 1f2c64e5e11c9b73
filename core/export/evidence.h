#pragma once

#include <optional>
#include <set>
#include <vector>

#include "core/transform/state_dict.h"
#include "core/values/proof.h"

namespace lens {

/// What some items are read from, and the witnesses that it can be held against. Gathering it reads no
/// weights.
struct Evidence {
    struct File {
        const InputFile* input = nullptr;
        bool hasChecksums = true;
        uint64_t digest = 0;  // of the checksums of what is read
    };

    std::vector<File> files;
    /// In an order that every process of one export agrees on.
    std::vector<const Storage*> checksummed;
    std::vector<StoragePtr> wholeFiles;  // among them: files of an earlier export, with their receipt's CRC

    bool hasSelfRecords = false;
    bool mayBeOfTwoSteps = false;  // as a sound run that was resumed may seem to be
    Findings doubts;               // of files that record that they belong elsewhere
    std::set<std::string> unprovable;
    bool hasWitnessedMasters = false;
    bool hasUnwitnessedMasters = false;
    bool hasReplicas = false;
    std::optional<Proof> fit;  // of a model folder to its config and base

    /// With `isVerified`, all of the 16-bit copy is compared, and the output is read back.
    std::vector<Proof> proofs(bool isVerified, const std::set<Proof::Kind>& failed) const;
};

/// The items are of that state of these checkpoints; the first is the run, and a second its base.
Evidence gatherEvidence(const StateDict& items, State state,
                        const std::vector<const Checkpoint*>& checkpoints);

/// The tensors whose masters go into an item, each under the name that owns its data.
std::vector<const Tensor*> tensorsBehind(const Item& item, const Checkpoint& checkpoint);

}  // namespace lens
