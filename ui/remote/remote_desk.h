#pragma once

#include <QMap>
#include <QObject>
#include <future>
#include <mutex>

#include "core/remote/remote.h"

namespace lens::ui {

/// Where the router's threads meet the window: it has the hosts' prefixes, and turns their calls into
/// signals. They may outlive the window, so they share this with it.
class RemoteDesk : public QObject, public std::enable_shared_from_this<RemoteDesk> {
    Q_OBJECT

public:
    using Consent = std::shared_ptr<std::promise<bool>>;

    explicit RemoteDesk(QMap<QString, QString> prefixes) : prefixes_(std::move(prefixes)) {}

    /// The same, with its calls leading here.
    RemoteAccess attend(RemoteAccess access);

    QMap<QString, QString> prefixes() const;
    void setPrefixes(QMap<QString, QString> prefixes);

signals:
    void copyWanted(const lens::CopyOffer& offer, lens::ui::RemoteDesk::Consent consent);
    /// The opening that asked was cancelled meanwhile.
    void copyWithdrawn();
    void connectionLost(const QString& machine, const QString& message);

private:
    bool awaitConsent(const CopyOffer& offer, const Job& job);

    mutable std::mutex mutex_;
    QMap<QString, QString> prefixes_;
};

}  // namespace lens::ui
