#include "core/remote/client/connection.h"

#include "core/base/text.h"
#include "core/remote/client/start_server.h"
#include "core/remote/wire/build.h"

namespace lens::remote {

Connection::Connection(Route route, const RemoteAccess& access, Job& job)
    : route_(std::move(route)),
      access_(access),
      // The prefix wraps the shell too, since a compute node may have another processor than the login node.
      ssh_(access, route_.machine, route_.prefix.empty() ? "sh" : route_.prefix + " sh"),
      link_(ssh_.takeOutput(), ssh_.takeInput()) {
    job.beginPhase("Connecting to " + route_.machine, 0);
    Shell shell(ssh_, link_, access_, {route_.machine, route_.prefix}, job);
    startServer(shell, route_.machine, access_, route_.keepsMeasures, job);
    try {
        const auto hello = codec_.decode<Hello>(shell.awaitHello().payload);
        if (hello.build != buildLine())
            throw Malformed("expected {}, and found {}", buildLine(), hello.build);
        codec_ = Codec(route_.machine, hello.home, route_.firstId);
    } catch (const Malformed& fault) {
        throw Error(badAnswer(fault.what()));
    }
    job.beginPhase("Asking " + route_.machine, 0);
    reader_ = std::jthread([this] { readUntilLost(); });
}

void Connection::disconnect() {
    inboxes_.closeAll({Code::NoConnection, fmt::format("The connection to {} was closed.", route_.machine)});
    link_.close();
}

void Connection::close(CheckpointId id) {
    link_.send({Frame::Kind::Ask, ++asked_, codec_.encode(std::tuple(kClose.name, 0, std::tuple(id)))});
}

void Connection::readUntilLost() {
    std::optional<Finding> loss;
    try {
        loss = readFrames();
    } catch (const std::exception& fault) {
        loss = badAnswer(fault.what());
    }
    const bool isNews = inboxes_.closeAll(loss->withRemedy(Remedy::Reconnect));
    link_.close();
    if (isNews && access_.onLoss) access_.onLoss(route_.machine, *loss);
}

/// Returns why they ended.
Finding Connection::readFrames() {
    const size_t remarksOfLogin = ssh_.remarks().size();
    Link::Heard heard = Link::Heard::Bytes;
    for (; heard == Link::Heard::Bytes; heard = link_.listen(access_.patienceForSilence)) {
        while (std::optional<Frame> frame = link_.takeFrame()) inboxes_.deliver(std::move(*frame));
    }
    const std::chrono::duration<double> silence = access_.patienceForSilence;
    const std::string cause = heard == Link::Heard::Nothing
                                  ? fmt::format("it has not answered for {}", formatDuration(silence.count()))
                                  : "ssh or the program there has ended";
    if (heard == Link::Heard::End && !isLost())
        ssh_.awaitExit(std::chrono::milliseconds(500));  // its last words
    std::vector<std::string> remarks = ssh_.remarks();
    remarks.erase(remarks.begin(),
                  remarks.begin() + static_cast<int64_t>(std::min(remarksOfLogin, remarks.size())));
    return withLastLines(
        {Code::NoConnection, fmt::format("The connection to {} was lost: {}.", route_.machine, cause)},
        remarks);
}

Finding Connection::badAnswer(std::string_view fault) const {
    return {Code::BadAnswer,
            fmt::format(
                "What came from {} makes no sense: {}. If a login script or the command prefix prints there "
                "after the program has started, silence it for sessions without a terminal.",
                route_.machine, fault)};
}

}  // namespace lens::remote
