// A remote site's exports: those that run there, and its half of those that go from one machine to another.

#include <random>

#include "core/remote/client/remote_site.h"

namespace lens::remote {
namespace {

std::string newTicket() {
    std::random_device device;
    return fmt::format("{:08x}{:08x}", device(), device());
}

}  // namespace

ExportPreview RemoteSite::previewExport(CheckpointId id, const ExportOptions& options, Job& job) {
    return connection_.ask(kPreviewExport, {checkPreview}, job, id, options);
}

ExportReport RemoteSite::runExport(CheckpointId id, const ExportOptions& options, Job& job,
                                   const BeforeWriting& beforeWriting) {
    const Opened checkpoint = opened(id);
    const RemoteExport request{newTicket(), checkpoint.source, checkpoint.title, options};
    const auto essenceOf = [this](const RemoteExport& some) {
        return connection_.codec().encode(std::tie(some.source, some.options));
    };
    for (const ExportRecord& record : unseenExports(job)) {
        if (record.state == ExportRecord::State::Running && essenceOf(record.request) == essenceOf(request))
            return followExport(record.request, job, beforeWriting);
    }
    return seeToItsEnd(request, [&] {
        return connection_.ask(kRunExport, handlingOfExport(beforeWriting), job, id, request);
    });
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

ExportReport RemoteSite::seeToItsEnd(const RemoteExport& request,
                                     const std::function<ExportReport()>& await) {
    const auto markSeen = [&] {
        try {
            Job uncancelled;
            connection_.ask(kMarkSeen, {}, uncancelled, request.ticket);
        } catch (const Error&) {
            return;  // it is then told of once more
        }
    };
    try {
        ExportReport report = await();
        markSeen();
        return report;
    } catch (const std::exception& failure) {
        Finding finding = findingOf(failure);
        if (!isOfConnection(finding.code)) {
            markSeen();
            throw;
        }
        finding.code = Code::ExportGoesOn;
        finding.details.insert(
            finding.details.begin(),
            fmt::format(
                "The export to {} goes on there, unless its process was ended too. Delete nothing until you "
                "have seen it finish, or have checked its result.",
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
    // What the courier throws goes to the host, which cleans up, and comes back as its answer.
    const auto grantWish = [&](Exchange& exchange, std::string_view payload) {
        const auto wish = exchange.codec().decode<ShipmentWish>(payload);
        const PartSink forward = [&](int file, int64_t offset, std::span<const std::byte> bytes) {
            exchange.sendPart(file, offset, bytes, job);
        };
        exchange.answerWith([&] { return exchange.codec().encode(courier(wish, forward)); });
    };
    return connection_.ask(kReceiveShipment,
                           {.check = checkReport, .note = grantWish, .onCancel = Exchange::OnCancel::Wait},
                           job, shipment, options);
}

}  // namespace lens::remote
