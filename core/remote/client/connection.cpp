#include "core/remote/client/connection.h"

#include "core/base/text.h"
#include "core/remote/client/start_server.h"
#include "core/remote/wire/build.h"

namespace lens::remote {

Connection::Connection(Route route, const RemoteAccess& access, Job& job)
    : route_(std::move(route)),
      access_(access),
      ssh_(access, route_.machine, Shell::commandUnder(route_.prefix)),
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
    ssh_.remarks().forget();
    link_.startPulse();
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
    constexpr Link::Duration kBetweenLooks(250);
    constexpr Link::Duration kPatienceForCancel = 3 * Link::kPulse;  // since someone is waiting for it
    const auto lostAs = [this](const std::string& cause) {
        return withLastLines(
            {Code::NoConnection, fmt::format("The connection to {} was lost: {}.", route_.machine, cause)},
            ssh_.remarks().lines());
    };
    for (Link::Duration silence{};;) {
        while (std::optional<Frame> frame = link_.takeFrame()) inboxes_.deliver(std::move(*frame));
        const Link::Heard heard = link_.listen(kBetweenLooks);
        if (heard == Link::Heard::End) break;
        silence = heard == Link::Heard::Nothing ? silence + kBetweenLooks : Link::Duration();
        if (silence >= access_.patienceForSilence ||
            (inboxes_.awaitsCancel() && silence >= kPatienceForCancel))
            return lostAs("it has not answered for " +
                          formatDuration(std::chrono::duration<double>(silence).count()));
    }
    if (!isLost()) ssh_.awaitExit(std::chrono::milliseconds(500));  // for its last words
    return lostAs("ssh or the program there has ended");
}

Finding Connection::badAnswer(std::string_view fault) const {
    return {Code::BadAnswer,
            fmt::format(
                "What came from {} makes no sense: {}. If a login script or the command prefix prints there "
                "after the program has started, silence it for sessions without a terminal.",
                route_.machine, fault)};
}

}  // namespace lens::remote
