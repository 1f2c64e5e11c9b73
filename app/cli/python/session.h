#pragma once

#include <mutex>

#include "app/cli/arguments.h"
#include "app/cli/console.h"
#include "app/cli/python/conversation.h"
#include "core/remote/remote.h"
#include "core/service/open_checkpoint.h"

namespace lens::cli::python {

/// The one checkpoint of a helper, and the answers about it. Several threads may ask at once.
class Session {
public:
    Session(Host host, RemoteAccess access, Console& console)
        : host_(std::move(host)), access_(std::move(access)), console_(console) {}

    Json answer(const std::vector<std::string>& words, Conversation& conversation,
                const std::stop_token& stop);

private:
    /// The first command decides how hosts are reached, and which checkpoint this is.
    ServicePtr serviceFor(const Arguments& arguments);
    OpenCheckpointPtr checkpointFor(const Arguments& arguments, Job& job);
    OpenCheckpointPtr openCheckpoint();

    Json runCommand(const Arguments& arguments, Conversation& conversation, Job& job);
    Json runExport(const Arguments& arguments, Conversation& conversation, Job& job);

    Host host_;
    RemoteAccess access_;
    Console& console_;
    std::mutex mutex_;
    ServicePtr service_;
    OpenCheckpointPtr checkpoint_;
    std::atomic<int> threads_ = 0;
};

}  // namespace lens::cli::python
