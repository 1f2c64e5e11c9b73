#include "core/remote/wire/exchange.h"

#include <cmath>

#include "core/base/text.h"

namespace lens::remote {
namespace {

/// A bar is drawn from these figures, and a time is worked out.
Progress plausible(Progress progress) {
    const auto isFraction = [](double value) { return value >= 0 && value <= 1; };
    const bool hasSoundShare =
        !progress.share || (isFraction(progress.share->from) && isFraction(progress.share->to));
    if (progress.doneBytes < 0 || progress.totalBytes < 0 || !std::isfinite(progress.seconds) ||
        !hasSoundShare)
        throw Malformed("its progress is impossible");
    progress.activity = printable(progress.activity);
    return progress;
}

}  // namespace

Exchange::Exchange(Link& link, Inboxes& inboxes, const Codec& codec, uint32_t number)
    : link_(link), inboxes_(inboxes), codec_(codec), number_(number) {
    inboxes_.open(number_);
}

void Exchange::sendProgress(const Progress& progress) {
    link_.sendProgress({Frame::Kind::Progress, number_, codec_.encode(progress)});
}

void Exchange::waitForRoom(const Job& job) {
    const bool hasRoom = link_.waitForRoom(job.stopToken());
    if (job.isCancelled() || inboxes_.holdsFailure(number_)) throw Cancelled();
    if (!hasRoom)
        throw Error(inboxes_.closure().value_or(Finding(Code::NoConnection, "The connection was lost.")));
}

void Exchange::sendPart(int file, int64_t offset, std::span<const std::byte> bytes, const Job& job) {
    constexpr int64_t kMostAtOnce = 256 << 10;  // so that other answers get their turn on a slow link
    for (int64_t done = 0; done < std::ssize(bytes); done += kMostAtOnce) {
        waitForRoom(job);
        const Range range = clampedTo({done, kMostAtOnce}, std::ssize(bytes));
        link_.send({Frame::Kind::Part, number_,
                    Part{file, offset + done, bytes.subspan(done, range.count)}.payload()});
    }
}

void Exchange::answerWith(const std::function<std::string()>& work) {
    try {
        link_.send({Frame::Kind::Answer, number_, work()});
    } catch (const Cancelled&) {
        link_.send({Frame::Kind::Cancelled, number_});
    } catch (const std::exception& failure) {
        send(Frame::Kind::Failure, findingOf(failure));
    }
}

std::string Exchange::awaitAnswer(const Listeners& listeners, OnCancel onCancel, Job& job) {
    using enum Frame::Kind;
    for (;;) {
        Frame frame = nextFrame(onCancel, job);
        if (frame.kind == Answer) return std::move(frame.payload);
        if (frame.kind == Cancel) continue;  // from a receiver that gives up, whose reason follows
        if (frame.kind == Cancelled) throw lens::Cancelled();
        if (frame.kind == Failure) throw Error(codec_.decodeFailure(frame.payload));
        try {
            if (frame.kind == Progress) {
                job.relay(plausible(codec_.decode<lens::Progress>(frame.payload)));
            } else if (frame.kind == Note && listeners.note) {
                listeners.note(frame.payload);
            } else if (frame.kind == Part && listeners.part) {
                const auto part = remote::Part::in(frame.payload);
                listeners.part(part.file, part.offset, part.bytes);
            } else {
                throw Malformed("a frame of the kind {} has no place here", static_cast<char>(frame.kind));
            }
        } catch (const std::exception&) {
            cancel();
            throw;
        }
    }
}

Frame Exchange::nextFrame(OnCancel onCancel, const Job& job) {
    if (std::optional<Frame> frame =
            inboxes_.take(number_, hasCancelled_ ? std::stop_token() : job.stopToken()))
        return std::move(*frame);
    cancel();
    if (onCancel == OnCancel::Leave) throw Cancelled();
    inboxes_.noteCancel(number_);
    return nextFrame(onCancel, job);
}

void Exchange::cancel() {
    if (!std::exchange(hasCancelled_, true)) link_.send({Frame::Kind::Cancel, number_});
}

}  // namespace lens::remote
