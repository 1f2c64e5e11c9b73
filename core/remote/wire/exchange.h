#pragma once

#include "core/remote/wire/codec.h"
#include "core/remote/wire/inbox.h"
#include "core/remote/wire/link.h"

namespace lens::remote {

/// All that goes back and forth under one question's number, as either end sees it.
class Exchange {
public:
    /// What may come before the outcome. What is not listened for is malformed.
    struct Listeners {
        std::function<void(std::string_view payload)> note;
        PartSink part;
    };

    /// Pure work may be left behind. One that changes files is waited for, as it may be past stopping.
    enum class OnCancel { Leave, Wait };

    Exchange(Link& link, Inboxes& inboxes, const Codec& codec, uint32_t number);
    Exchange(const Exchange&) = delete;
    Exchange& operator=(const Exchange&) = delete;
    ~Exchange() { inboxes_.remove(number_); }

    const Codec& codec() const { return codec_; }
    bool isCutOff() const { return inboxes_.closure().has_value(); }

    template <class Value>
    void send(Frame::Kind kind, const Value& value) {
        link_.send({kind, number_, codec_.encode(value)});
    }
    void sendProgress(const Progress& progress);

    /// These wait for the link to catch up, and throw if it ends or either end gives up.
    void waitForRoom(const Job& job);
    void sendPart(int file, int64_t offset, std::span<const std::byte> bytes, const Job& job);

    /// Sends what `work` returns as the answer, or what it throws.
    void answerWith(const std::function<std::string()>& work);
    /// The payload of the answer. Throws the other end's failure, or Malformed.
    std::string awaitAnswer(const Listeners& listeners, OnCancel onCancel, Job& job);

private:
    Frame nextFrame(OnCancel onCancel, const Job& job);
    void cancel();

    Link& link_;
    Inboxes& inboxes_;
    const Codec& codec_;
    uint32_t number_;
    bool hasCancelled_ = false;
};

}  // namespace lens::remote
