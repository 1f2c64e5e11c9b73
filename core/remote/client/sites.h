#pragma once

#include "core/remote/client/remote_site.h"

namespace lens::remote {

/// Finds the site that has a path or a checkpoint, and makes and ends the connections.
class Sites {
public:
    Sites(Host host, RemoteAccess access);

    /// Whether a connection that failed or was lost is tried again.
    enum class Retry { No, Yes };

    SitePtr of(const fs::path& path, Job& job, Retry retry = Retry::No);
    std::shared_ptr<RemoteSite> ofHost(const std::string& machine, Job& job, Retry retry);
    SitePtr of(CheckpointId id);
    /// Empty for this one.
    std::string machineOf(CheckpointId id);

    CheckpointInfo open(const fs::path& path, const OpenOptions& options, Job& job);
    void close(CheckpointId id) noexcept;
    void leaveIdleHosts();
    void disconnect();

private:
    struct Slot {
        std::timed_mutex login;  // one at a time, so that a second question brings up no second prompt
        std::shared_ptr<RemoteSite> site;
        std::optional<Finding> failure;
    };

    std::shared_ptr<RemoteSite> connect(Slot& slot, Connection::Route route, Job& job);
    std::shared_ptr<RemoteSite> holderOf(CheckpointId id);

    bool keepsMeasures_;
    RemoteAccess access_;
    SitePtr local_;

    std::mutex mutex_;
    std::map<std::string, Slot> slots_;
    std::map<CheckpointId, std::shared_ptr<RemoteSite>> holders_;
    std::vector<std::weak_ptr<RemoteSite>> everConnected_;
    std::string lastOpenedOn_;
    int64_t logins_ = 0;
    bool isDisconnected_ = false;
};

}  // namespace lens::remote
