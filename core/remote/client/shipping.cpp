#include "core/remote/client/shipping.h"

#include <cmath>

#include "core/values/address.h"

namespace lens::remote {
namespace {

/// The same progress, on only that part of the bar.
Progress within(Progress::Share part, Progress progress) {
    const Progress::Share own = progress.share.value_or(Progress::Share{0, 1});
    progress.share = {std::lerp(part.from, part.to, own.from), std::lerp(part.from, part.to, own.to)};
    return progress;
}

}  // namespace

Shipping::Shipping(Sites& sites, CheckpointId checkpoint, const ExportOptions& options, Job& job)
    : checkpoint_(checkpoint),
      job_(job),
      sender_(sites.of(checkpoint)),
      order_{options},
      receiversOptions_(options) {
    if (options.task) {
        throw Error(
            Code::BadUsage,
            "Tasks can share an export only on the checkpoint's own machine. Choose a destination there.");
    }
    if (!isRemote(options.destination) &&
        options.destination.begin()->native().find(':') != std::string::npos) {
        throw Error(
            Code::BadUsage,
            "{0} may be meant for a host. Write ssh://HOST/PATH for that, or ./{0} for this computer.",
            options.destination.string());
    }
    order_.options.destination.clear();
    receiversOptions_.base.clear();
    receiversOptions_.averagedWith.clear();
    if (isRemote(options.destination)) {
        const auto host = sites.ofHost(Address::of(options.destination).machine, job, Sites::Retry::No);
        order_.destination = host->connection().codec().spelledThere(options.destination);
        receiver_ = host;
    } else {
        order_.destination = fs::absolute(options.destination);
        receiver_ = sites.of(options.destination, job);
    }
    shipment_ = sender_->planShipment(checkpoint, order_, job);
}

ExportPreview Shipping::preview() {
    return receiver_->previewArrival(shipment_, receiversOptions_, job_);
}

ExportReport Shipping::run() {
    constexpr double kShareOfSending = 0.95;  // the rest is the receiver's reading back
    Progress::Share ofReceiver{0, 0};
    Job sending(
        job_.stopToken(),
        [this](const Progress& progress) {
            job_.relay(within({0, kShareOfSending}, progress));
        },
        job_.threadsAskedFor());
    Job receiving(
        job_.stopToken(), [&](const Progress& progress) { job_.relay(within(ofReceiver, progress)); },
        job_.threadsAskedFor());
    const Courier courier = [&](const ShipmentWish& wish, const PartSink& sink) {
        sending.startAnew();
        Seal seal = sender_->sendShipment(checkpoint_, order_, wish, sink, sending);
        ofReceiver = {kShareOfSending, 1};
        return seal;
    };
    try {
        return receiver_->receiveShipment(shipment_, receiversOptions_, courier, receiving);
    } catch (const Error& error) {
        if (error.code() != Code::NoConnection) throw;
        throw error.withLines("What has arrived is kept, and the same export goes on from there.");
    }
}

}  // namespace lens::remote
