#pragma once

#include "core/service/service.h"

namespace lens {

/// Keeps a checkpoint open in its service for as long as it lives.
class OpenCheckpoint {
public:
    OpenCheckpoint(ServicePtr service, CheckpointInfo info)
        : service_(std::move(service)), info_(std::move(info)) {}
    OpenCheckpoint(const OpenCheckpoint&) = delete;
    OpenCheckpoint& operator=(const OpenCheckpoint&) = delete;
    ~OpenCheckpoint() { service_->close(info_.id); }

    static std::shared_ptr<const OpenCheckpoint> open(const ServicePtr& service, const fs::path& path,
                                                      const OpenOptions& options, Job& job) {
        return std::make_shared<OpenCheckpoint>(service, service->open(path, options, job));
    }

    /// Something to compare this one with.
    std::shared_ptr<const OpenCheckpoint> openBeside(const fs::path& path, Job& job) const {
        return open(service_, path, info_.openedWith.forAnotherStep(), job);
    }

    Service& service() const { return *service_; }
    const ServicePtr& sharedService() const { return service_; }
    const CheckpointInfo& info() const { return info_; }
    CheckpointId id() const { return info_.id; }

private:
    ServicePtr service_;
    CheckpointInfo info_;
};

using OpenCheckpointPtr = std::shared_ptr<const OpenCheckpoint>;

}  // namespace lens
