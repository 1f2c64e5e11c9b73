#include "core/service/local/checksum_schedule.h"

#include <algorithm>

#include "core/base/limits.h"

namespace lens {
namespace {

using ElementsByHolder = std::unordered_map<const void*, int64_t>;

void countElements(const Source& source, ElementsByHolder& counts) {
    source.visitParts(source.whole(), [&counts](const Part& part) {
        if (part.storage == nullptr) return;
        counts[part.storage] += part.count;
        counts[&part.storage->file()] += part.count;
    });
}

const void* holderOf(const Storage* storage, const Evidence& evidence) {
    if (std::ranges::count(evidence.wholeFiles, storage, &StoragePtr::get) > 0) return &storage->file();
    return storage;
}

}  // namespace

ChecksumSchedule::Accounts& ChecksumSchedule::accountsOf(const Checkpoint& checkpoint, State state) {
    Accounts& accounts = accounts_[state];
    if (!accounts.empty()) return accounts;
    ElementsByHolder covered;
    for (const Tensor& tensor : checkpoint.tensors) {
        if (!tensor.isAlias() && tensor.states[state]) countElements(*tensor.states[state], covered);
    }
    for (const auto& [holder, elements] : covered) accounts[holder].covered = elements;
    return accounts;
}

void ChecksumSchedule::keepWhatIsDue(const Checkpoint& checkpoint, const StateDict& items, State state,
                                     const ReadOptions& options, Evidence& evidence) {
    ElementsByHolder readNow;
    for (const Item& item : items) countElements(*item.source, readNow);
    int64_t bytes = 0;
    for (const Storage* storage : evidence.checksummed) bytes += storage->bytes();
    const bool completesAll =
        options.verify || options.purpose == ReadOptions::Purpose::WholeModel || bytes <= limits::kMiB;

    const std::scoped_lock lock(mutex_);
    Accounts& accounts = accountsOf(checkpoint, state);
    for (const auto& [holder, elements] : readNow) accounts[holder].read += elements;
    std::erase_if(evidence.checksummed, [&](const Storage* storage) {
        const void* holder = holderOf(storage, evidence);
        const Account& account = accounts[holder];
        if (2 * readNow[holder] >= account.covered) return false;
        if (account.isProven || (account.isWaived && options.allowDamage)) return true;
        return !completesAll && 2 * account.read < account.covered;
    });
}

void ChecksumSchedule::noteCompleted(State state, const ReadOptions& options, const Evidence& evidence) {
    const std::scoped_lock lock(mutex_);
    for (const Storage* storage : evidence.checksummed) {
        Account& account = accounts_[state][holderOf(storage, evidence)];
        (options.allowDamage ? account.isWaived : account.isProven) = true;
    }
}

}  // namespace lens
