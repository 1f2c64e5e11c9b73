#include "ui/pages/welcome_page.h"

#include <QPainter>
#include <QPushButton>
#include <QVBoxLayout>

#include "ui/widgets/identity.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/theme.h"

namespace lens::ui {

WelcomePage::WelcomePage() : recentTitle_(plainLabel(LabelStyle::Muted, tr("Recent"))) {
    auto* icon = new QLabel;
    icon->setPixmap(QIcon(":/icons/shardlens.png").pixmap(96));
    QLabel* title = plainLabel(LabelStyle::Heading, tr("Drop a DeepSpeed or FSDP checkpoint here"));
    QLabel* hint = plainLabel(LabelStyle::Muted,
                              tr("A run folder, a checkpoint folder, any rank's file, or plain weights."));

    auto* open = new QPushButton(tr("Open a folder…"));
    auto* remote = new QPushButton(tr("Open remote…"));
    auto* sample = new QPushButton(tr("Open the sample"));
    sample->setObjectName("openSample");
    auto* buttons = new QHBoxLayout;
    buttons->addStretch();
    buttons->addWidget(open);
    buttons->addWidget(remote);
    buttons->addWidget(sample);
    buttons->addStretch();

    auto* column = new QVBoxLayout;
    column->setSpacing(12);
    column->addStretch(2);
    for (QLabel* label : {icon, title, hint}) {
        label->setAlignment(Qt::AlignCenter);
        column->addWidget(label);
    }
    column->addLayout(buttons);
    column->addSpacing(16);
    column->addWidget(recentTitle_);
    column->addWidget(recent_);
    column->addStretch(3);
    auto* layout = new QHBoxLayout(this);
    layout->addStretch(1);
    layout->addLayout(column, 2);
    layout->addStretch(1);

    identify(recent_, "recent", tr("Recent checkpoints"));
    recent_->setTextElideMode(Qt::ElideMiddle);
    recent_->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    recent_->setSpacing(3);
    recent_->setCursor(Qt::PointingHandCursor);
    connect(open, &QPushButton::clicked, this, &WelcomePage::folderWanted);
    connect(remote, &QPushButton::clicked, this, &WelcomePage::remoteWanted);
    connect(sample, &QPushButton::clicked, this, &WelcomePage::sampleWanted);
    for (const auto chosen : {&QListWidget::itemClicked, &QListWidget::itemActivated}) {
        connect(recent_, chosen, this,
                [this](const QListWidgetItem* item) { emit pathChosen(item->text()); });
    }
}

void WelcomePage::showRecent(const QStringList& paths) {
    recent_->clear();
    recent_->addItems(paths);
    recent_->setFixedHeight(recent_->count() * (fontMetrics().height() + 8) + 8);
    recent_->setHidden(paths.isEmpty());
    recentTitle_->setHidden(paths.isEmpty());
}

void WelcomePage::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(QPen(blend(palette().window().color(), palette().text().color(), 0.22F), 2, Qt::DashLine));
    painter.drawRoundedRect(rect().adjusted(12, 12, -12, -12), 14, 14);
}

}  // namespace lens::ui
