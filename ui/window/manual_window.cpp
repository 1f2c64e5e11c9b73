#include "ui/window/manual_window.h"

#include <QScreen>

#include "ui/widgets/identity.h"

namespace lens::ui {

ManualWindow::ManualWindow(QWidget* parent) : QTextBrowser(parent) {
    identify(this, "manual", tr("The manual"));
    setWindowFlag(Qt::Window);
    setAttribute(Qt::WA_DeleteOnClose);
    setWindowTitle(tr("The Shardlens manual (Alt+Left goes back)"));
    setOpenExternalLinks(true);
    resize(QSize(900, 900).boundedTo(screen()->availableSize() * 0.9));
    addAction(tr("Close"), Qt::Key_Escape, this, &QWidget::close);
    connect(this, &QTextBrowser::sourceChanged, this, [this] { document()->setDocumentMargin(20); });
    setSource(QUrl("qrc:/docs/window.md"));
}

QVariant ManualWindow::loadResource(int type, const QUrl& name) {
    QVariant resource = QTextBrowser::loadResource(type, name);
    if (type != QTextDocument::ImageResource) return resource;
    constexpr int kMarginsAndScrollBar = 70;
    const QImage image = QImage::fromData(resource.toByteArray());
    return image.scaledToWidth(std::min(image.width(), width() - kMarginsAndScrollBar),
                               Qt::SmoothTransformation);
}

}  // namespace lens::ui
