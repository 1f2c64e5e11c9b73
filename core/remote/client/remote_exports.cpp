// A remote site's exports: those that run there, and its half of those that go from one machine to another.

#include "core/base/token.h"
#include "core/remote/client/remote_site.h"

namespace lens::remote {

ExportPreview RemoteSite::previewExport(CheckpointId id, const ExportOptions& options, Job& job) {
    return connection_.ask(kPreviewExport, {checkPreview}, job, id, options);
}

ExportReport RemoteSite::runExport(CheckpointId id, const ExportOptions& options, Job& job,
                                   const BeforeWriting& beforeWriting) {
    const Opened checkpoint = opened(id);
    RemoteExport request{uniqueToken(), checkpoint.source, checkpoint.title, options};
    const auto essenceOf = [this](const RemoteExport& some) {
        ExportOptions chosen = some.options;
        chosen.mayBeThereAlready = false;
        return connection_.codec().encode(std::tie(some.source, chosen));
    };
    // A config may have been edited since an earlier try began, so its result is held against the inputs of
    // now.
    std::optional<ExportReport> followed;
    for (const ExportRecord& record : unseenExports(job)) {
        if (essenceOf(record.request) != essenceOf(request)) continue;
        if (record.state == ExportRecord::State::Running) {
            followed = followExport(record.request, job, beforeWriting);
        } else {
            markSeen(record.request);
        }
        request.options.mayBeThereAlready = followed || !options.overwrite;
    }
    const ExportReport report = seeToItsEnd(request, [&] {
        return connection_.ask(kRunExport, handlingOfExport(beforeWriting), job, id, request);
    });
    return report.result.outcome == ExportResult::Outcome::AlreadyPublished ? followed.value_or(report)
                                                                            : report;
}

std::vector<ExportRecord> RemoteSite::unseenExports(Job& job) {
    const auto haveDestinations = [](const std::vector<ExportRecord>& records) {
        for (const ExportRecord& record : records)
            demand(!record.request.options.destination.empty(), "an export's destination");
    };
    return connection_.ask(kUnseenExports, {haveDestinations}, job);
}

ExportReport RemoteSite::followExport(const RemoteExport& unseen, Job& job,
                                      const BeforeWriting& beforeWriting) {
    return seeToItsEnd(unseen, [&] {
        return connection_.ask(kFollowExport, handlingOfExport(beforeWriting), job, unseen.ticket);
    });
}

Connection::Handling<ExportReport> RemoteSite::handlingOfExport(const BeforeWriting& beforeWriting) {
    const auto tell = [beforeWriting](Exchange& exchange, std::string_view payload) {
        if (beforeWriting) beforeWriting(exchange.codec().decode<Findings>(payload));
    };
    return {.check = checkReport, .note = tell, .onCancel = Exchange::OnCancel::Wait};
}

void RemoteSite::markSeen(const RemoteExport& request) {
    try {
        Job uncancelled;
        connection_.ask(kMarkSeen, {}, uncancelled, request.ticket);
    } catch (const Error&) {
        return;  // it is then told of once more
    }
}

ExportReport RemoteSite::seeToItsEnd(const RemoteExport& request,
                                     const std::function<ExportReport()>& await) {
    try {
        ExportReport report = await();
        markSeen(request);
        return report;
    } catch (const std::exception& failure) {
        Finding finding = findingOf(failure);
        if (!isOfConnection(finding.code)) {
            markSeen(request);
            throw;
        }
        finding.code = Code::ExportGoesOn;
        finding.details.insert(
            finding.details.begin(),
            fmt::format(
                "The export to {} goes on there, unless its process was ended too. Delete nothing until you "
                "have seen it finish.",
                request.options.destination.string()));
        throw Error(finding.withRemedy(Remedy::Reconnect));
    }
}

std::vector<TieFate> RemoteSite::examineTies(const ExportReport& report, Job& job) {
    const auto areOfEachTie = [&report](const std::vector<TieFate>& fates) {
        demand(fates.size() == report.ties.size(), "a fate for each tie");
    };
    return connection_.ask(kExamineTies, {areOfEachTie}, job, report);
}

Shipment RemoteSite::planShipment(CheckpointId id, const ShipmentOrder& order, Job& job) {
    return connection_.ask(kPlanShipment, {[](const Shipment& shipment) { checkPreview(shipment.preview); }},
                           job, id, order);
}

Seal RemoteSite::sendShipment(CheckpointId id, const ShipmentOrder& order, const ShipmentWish& wish,
                              const PartSink& sink, Job& job) {
    return connection_.ask(kSendShipment, {.part = sink}, job, id, order, wish);
}

ExportPreview RemoteSite::previewArrival(const Shipment& shipment, const ExportOptions& options, Job& job) {
    return connection_.ask(kPreviewArrival, {checkPreview}, job, shipment, options);
}

ExportReport RemoteSite::receiveShipment(const Shipment& shipment, const ExportOptions& options,
                                         const Courier& courier, Job& job) {
    // What the courier throws goes to the host first, which cleans up.
    std::optional<Finding> ofSender;
    const auto grantWish = [&](Exchange& exchange, std::string_view payload) {
        const auto wish = exchange.codec().decode<ShipmentWish>(payload);
        const PartSink forward = [&](int file, int64_t offset, std::span<const std::byte> bytes) {
            exchange.sendPart(file, offset, bytes, job);
        };
        exchange.answerWith([&] {
            try {
                return exchange.codec().encode(courier(wish, forward));
            } catch (const Error& error) {
                ofSender = error.finding();
                throw;
            }
        });
    };
    try {
        return connection_.ask(
            kReceiveShipment, {.check = checkReport, .note = grantWish, .onCancel = Exchange::OnCancel::Wait},
            job, shipment, options);
    } catch (const Error& error) {
        throw Error(ofSender.value_or(error.finding()));
    }
}

}  // namespace lens::remote
