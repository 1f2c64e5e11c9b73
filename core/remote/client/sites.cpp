#include "core/remote/client/sites.h"

#include "core/values/address.h"

namespace lens::remote {

Sites::Sites(Host host, RemoteAccess access)
    : keepsMeasures_(!host.cacheFolder.empty()),
      access_(std::move(access)),
      local_(makeLocalSite(std::move(host))) {}

SitePtr Sites::of(const fs::path& path, Job& job, Retry retry) {
    const Address address = Address::of(path);
    return address.isRemote() ? ofHost(address.machine, job, retry) : local_;
}

std::shared_ptr<RemoteSite> Sites::ofHost(const std::string& machine, Job& job, Retry retry) {
    const std::string prefix = access_.prefixFor ? access_.prefixFor(machine) : "";
    std::unique_lock lock(mutex_);
    Slot& slot = slots_[machine];
    lock.unlock();

    std::unique_lock turn(slot.login, std::defer_lock);
    while (!turn.try_lock_until(std::chrono::system_clock::now() + std::chrono::milliseconds(20)))
        job.throwIfCancelled();

    lock.lock();
    if (isDisconnected_) throw Error(Code::NoConnection, "The connection to {} was closed.", machine);
    if (const auto& site = slot.site) {
        const bool isAsWanted = !site->connection().isLost() && site->connection().route().prefix == prefix;
        if (retry == Retry::No || isAsWanted) return site;
    }
    if (retry == Retry::No && slot.failure) throw Error(*slot.failure);
    const int64_t firstId = ++logins_ * kIdsPerSite;
    lock.unlock();
    return connect(slot, {machine, prefix, firstId, keepsMeasures_}, job);
}

std::shared_ptr<RemoteSite> Sites::connect(Slot& slot, Connection::Route route, Job& job) {
    std::shared_ptr<RemoteSite> site;
    try {
        site = std::make_shared<RemoteSite>(std::move(route), access_, job);
    } catch (const Error& error) {
        const std::scoped_lock lock(mutex_);
        slot.failure = error.finding();
        throw;
    }
    std::shared_ptr<RemoteSite> earlier;  // it ends after the lock, as that waits for its ssh
    const std::scoped_lock lock(mutex_);
    if (isDisconnected_) site->connection().disconnect();
    everConnected_.push_back(site);
    slot.failure.reset();
    earlier = std::exchange(slot.site, site);
    return site;
}

/// Null for this machine.
std::shared_ptr<RemoteSite> Sites::holderOf(CheckpointId id) {
    const std::scoped_lock lock(mutex_);
    const auto found = holders_.find(id);
    return found != holders_.end() ? found->second : nullptr;
}

SitePtr Sites::of(CheckpointId id) {
    const SitePtr remote = holderOf(id);
    return remote ? remote : local_;
}

std::string Sites::machineOf(CheckpointId id) {
    const std::shared_ptr<RemoteSite> remote = holderOf(id);
    return remote ? remote->connection().route().machine : "";
}

CheckpointInfo Sites::open(const fs::path& path, const OpenOptions& options, Job& job) {
    const std::string machine = Address::of(path).machine;
    const std::shared_ptr<RemoteSite> remote = machine.empty() ? nullptr : ofHost(machine, job, Retry::Yes);
    CheckpointInfo info = (remote ? *remote : *local_).open(path, options, job);
    const std::scoped_lock lock(mutex_);
    if (remote) holders_[info.id] = remote;
    lastOpenedOn_ = machine;
    return info;
}

void Sites::close(CheckpointId id) noexcept {
    const std::shared_ptr<RemoteSite> remote = holderOf(id);
    if (!remote) return local_->close(id);
    remote->close(id);

    // A host that the user has turned away from is let go, with any job that its prefix holds.
    const std::string& machine = remote->connection().route().machine;
    const std::scoped_lock lock(mutex_);
    holders_.erase(id);
    Slot& slot = slots_[machine];
    if (machine != lastOpenedOn_ && slot.site == remote && !remote->hasOpenCheckpoints()) slot.site.reset();
}

void Sites::leaveIdleHosts() {
    std::vector<std::shared_ptr<RemoteSite>> idle;  // they end after the lock
    const std::scoped_lock lock(mutex_);
    for (auto& [machine, slot] : slots_) {
        idle.push_back(std::exchange(slot.site, nullptr));
        slot.failure.reset();
    }
    // In the order of the logins, so each host keeps its newest.
    for (const auto& [id, site] : holders_) slots_[site->connection().route().machine].site = site;
}

void Sites::disconnect() {
    const std::scoped_lock lock(mutex_);
    isDisconnected_ = true;
    for (const std::weak_ptr<RemoteSite>& connected : everConnected_) {
        if (const auto site = connected.lock()) site->connection().disconnect();
    }
}

}  // namespace lens::remote
