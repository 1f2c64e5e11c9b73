#pragma once

#include "core/base/job.h"
#include "core/values/export_options.h"
#include "core/values/export_report.h"

namespace lens {

/// An export that runs on a host, where it outlives the connection that started it.
struct RemoteExport {
    std::string ticket;  // sixteen hexadecimal digits
    SaveAddress source;
    std::string title;  // "sft-run / checkpoint-2000"
    ExportOptions options;
};

/// What the host keeps of one.
struct ExportRecord {
    enum class State { Running, Done, Failed, Cancelled };

    RemoteExport request;
    State state = State::Running;
    Progress progress;
    Findings beforeWriting;
    std::optional<ExportReport> report;  // once it is done
    uint64_t stamp = 0;                  // of its files then
    std::optional<Finding> failure;
};

}  // namespace lens
