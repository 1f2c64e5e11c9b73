#include <fcntl.h>

#include <list>

#include "core/io/text_file.h"
#include "core/remote/remote.h"
#include "core/remote/server/answers.h"
#include "core/remote/wire/build.h"

namespace lens::remote {
namespace {

Descriptor duplicateOf(int descriptor) {
    Descriptor copy(::fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
    if (!copy) throwSystemError("use", "the standard input and output");
    return copy;
}

/// Answers each question on a thread of its own.
class Server {
public:
    explicit Server(const ServeOptions& options)
        : site_(makeLocalSite(options.host)),
          records_(options.recordsFolder),
          link_(duplicateOf(options.input), duplicateOf(options.output)),
          patience_(options.patienceForSilence) {
        link_.send({Frame::Kind::Hello, 0, codec_.encode(Hello{buildLine(), options.home})});
        link_.startPulse();
    }
    Server(const Server&) = delete;
    Server& operator=(const Server&) = delete;
    ~Server() {
        hangUp();
        for (Running& question : running_) {
            if (!question.outlivesConnection) question.stop.request_stop();
        }
    }

    void run(const std::stop_token& stop) {
        const std::stop_callback onStop(stop, [this] { hangUp(); });
        while (link_.listen(hasHeardPulse_ ? std::optional(patience_) : std::nullopt) == Link::Heard::Bytes) {
            while (std::optional<Frame> frame = link_.takeFrame()) take(std::move(*frame), stop);
        }
    }

private:
    struct Running {
        uint32_t number = 0;
        bool outlivesConnection = false;
        std::stop_source stop;
        std::optional<Exchange> exchange;
        std::atomic<bool> hasEnded = false;
        std::jthread thread;
    };

    void hangUp() {
        inboxes_.closeAll({Code::NoConnection, "The connection was lost."});
        link_.close();
    }

    void take(Frame frame, const std::stop_token& stop) {
        running_.remove_if([](const Running& question) { return question.hasEnded.load(); });
        if (frame.kind == Frame::Kind::Pulse) hasHeardPulse_ = true;
        if (frame.kind == Frame::Kind::Ask) return start(frame, stop);
        if (frame.kind != Frame::Kind::Cancel) return inboxes_.deliver(std::move(frame));
        for (Running& question : running_) {
            if (question.number == frame.number) question.stop.request_stop();
        }
    }

    void start(const Frame& frame, const std::stop_token& stop) {
        Packed message = fromMessagePack(frame.payload);
        if (!message.is_array() || message.size() != 3)
            throw Malformed("a question has no name and arguments");
        auto name = codec_.unpack<std::string>(message[0]);
        const int threads = codec_.unpack<int>(message[1]);

        Running& question = running_.emplace_back();
        question.number = frame.number;
        question.outlivesConnection = outlivesConnection(name);
        question.exchange.emplace(link_, inboxes_, codec_, frame.number);
        question.thread =
            std::jthread([this, &question, name, threads, arguments = std::move(message[2]), stop] {
                const std::stop_callback onStop(stop, [this, &question] {
                    hangUp();  // first, or a follower would take this for its user's wish
                    question.stop.request_stop();
                });
                Errand errand{*site_, records_, *question.exchange, question.stop, threads};
                question.exchange->answerWith([&] { return answer(name, arguments, errand); });
                question.exchange.reset();
                question.hasEnded = true;
            });
    }

    SitePtr site_;
    ExportRecords records_;
    Codec codec_;
    Link link_;
    Link::Duration patience_;
    bool hasHeardPulse_ = false;
    Inboxes inboxes_;
    std::list<Running> running_;  // last, so that the rest outlives the threads
};

}  // namespace
}  // namespace lens::remote

namespace lens {

void serve(const ServeOptions& options, const std::stop_token& stop) {
    try {
        remote::Server(options).run(stop);
    } catch (const Malformed& fault) {
        throw Error(Code::BadUsage, "The standard input does not follow the protocol: {}.", fault.what());
    }
}

std::string identifyProgram() {
    return remote::identityLine(readWholeFile("/proc/self/exe"));
}

}  // namespace lens
