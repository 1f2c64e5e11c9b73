#include "ui/remote/remote_desk.h"

#include "ui/bridge/remedies.h"
#include "ui/bridge/strings.h"

namespace lens::ui {

RemoteAccess RemoteDesk::attend(RemoteAccess access) {
    const std::shared_ptr<RemoteDesk> desk = shared_from_this();
    access.prefixFor = [desk](const std::string& machine) {
        return desk->prefixes().value(toQt(machine)).toStdString();
    };
    access.mayCopy = std::bind_front(&RemoteDesk::awaitConsent, desk);
    access.onLoss = [desk](const std::string& machine, const Finding& loss) {
        emit desk->connectionLost(toQt(machine), messageWithControls(loss));
    };
    return access;
}

QMap<QString, QString> RemoteDesk::prefixes() const {
    const std::scoped_lock lock(mutex_);
    return prefixes_;
}

void RemoteDesk::setPrefixes(QMap<QString, QString> prefixes) {
    const std::scoped_lock lock(mutex_);
    prefixes_ = std::move(prefixes);
}

bool RemoteDesk::awaitConsent(const CopyOffer& offer, const Job& job) {
    const auto consent = std::make_shared<std::promise<bool>>();
    std::future<bool> answer = consent->get_future();
    emit copyWanted(offer, consent);
    while (answer.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) {
        if (!job.isCancelled()) continue;
        emit copyWithdrawn();
        return false;
    }
    return answer.get();
}

}  // namespace lens::ui
