#pragma once

#include "core/remote/server/export_records.h"
#include "core/remote/wire/exchange.h"

namespace lens::remote {

/// One question, while it is being answered.
struct Errand {
    Site& site;
    const ExportRecords& records;
    Exchange& exchange;
    std::stop_source stop;
    int threads = 0;
};

/// Whether the question goes on when the connection is lost.
bool outlivesConnection(std::string_view question);

/// The encoded answer.
std::string answer(std::string_view question, const Packed& arguments, Errand& errand);

}  // namespace lens::remote
