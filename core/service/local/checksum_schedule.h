// One CRC covers a rank's share of many tensors. Reading a row must not cost all of them, yet a loop that
// reads a model tensor by tensor must not get past damage. So the reads of a checkpoint add up, and a
// checksum is completed once they amount to half of the values that it covers.

#pragma once

#include <map>
#include <mutex>
#include <unordered_map>

#include "core/export/evidence.h"
#include "core/values/reading.h"

namespace lens {

/// Of one open checkpoint. Any thread may use it.
class ChecksumSchedule {
public:
    /// Counts the items as read, and leaves in their evidence only the checksums that are due.
    void keepWhatIsDue(const Checkpoint& checkpoint, const StateDict& items, State state,
                       const ReadOptions& options, Evidence& evidence);
    /// Once those were completed, with no error.
    void noteCompleted(State state, const ReadOptions& options, const Evidence& evidence);

private:
    struct Account {
        int64_t covered = 0;  // elements
        int64_t read = 0;
        bool isProven = false;
        bool isWaived = false;
    };
    /// By the storage; or by the file, where a receipt has one checksum for all of it.
    using Accounts = std::unordered_map<const void*, Account>;

    Accounts& accountsOf(const Checkpoint& checkpoint, State state);

    std::mutex mutex_;
    std::map<State, Accounts> accounts_;
};

}  // namespace lens
