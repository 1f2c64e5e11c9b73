#pragma once

#include <atomic>

#include "core/remote/client/ssh_process.h"
#include "core/remote/wire/exchange.h"
#include "core/remote/wire/questions.h"

namespace lens::remote {

/// One ssh to one host's server, for any number of threads.
class Connection {
public:
    struct Route {
        std::string machine;
        std::string prefix;
        int64_t firstId = 0;
        bool keepsMeasures = false;
    };

    /// Logs in, which may wait for the user. Throws if that fails.
    Connection(Route route, const RemoteAccess& access, Job& job);
    Connection(const Connection&) = delete;
    Connection& operator=(const Connection&) = delete;
    ~Connection() { disconnect(); }

    const Route& route() const { return route_; }
    const Codec& codec() const { return codec_; }
    bool isLost() { return inboxes_.closure().has_value(); }
    void disconnect();

    /// What is done with a question besides waiting for its answer.
    template <class Answer>
    struct Handling {
        /// Throws Malformed for an answer that the front ends could not use safely.
        std::function<void(const Answer&)> check;
        std::function<void(Exchange&, std::string_view payload)> note;
        PartSink part;
        Exchange::OnCancel onCancel = Exchange::OnCancel::Leave;
    };

    template <class Answer, class... Arguments>
    Answer ask(Question<Answer, Arguments...> question, const Handling<Answer>& handling, Job& job,
               const std::type_identity_t<Arguments>&... arguments) {
        job.throwIfCancelled();
        if (const std::optional<Finding> loss = inboxes_.closure()) throw Error(*loss);
        Exchange exchange(link_, inboxes_, codec_, ++asked_);
        exchange.send(Frame::Kind::Ask,
                      std::tuple(question.name, job.threadsAskedFor(), std::tie(arguments...)));
        Exchange::Listeners listeners{.part = handling.part};
        if (handling.note) listeners.note = std::bind_front(handling.note, std::ref(exchange));
        try {
            auto answer = codec_.decode<Answer>(exchange.awaitAnswer(listeners, handling.onCancel, job));
            if (handling.check) handling.check(answer);
            return answer;
        } catch (const Malformed& fault) {
            throw Error(badAnswer(fault.what()));
        }
    }

    /// With no wait for the answer.
    void close(CheckpointId id);

private:
    void readUntilLost();
    Finding readFrames();
    Finding badAnswer(std::string_view fault) const;

    Route route_;
    RemoteAccess access_;
    SshProcess ssh_;
    Link link_;
    Codec codec_;
    Inboxes inboxes_;
    std::atomic<uint32_t> asked_ = 0;
    std::jthread reader_;  // last, so that it ends before the rest is destroyed
};

}  // namespace lens::remote
