#pragma once

#include <QLabel>

namespace lens::ui {

enum class LabelStyle { Normal, Muted, Strong, Heading };

/// A selectable label that wraps, and never takes its text for HTML.
QLabel* plainLabel(LabelStyle style = LabelStyle::Normal, const QString& text = {});

/// Tensors' names differ at their ends, while a phrase leads with what matters.
inline Qt::TextElideMode elideModeFor(const QString& text) {
    return text.contains(' ') ? Qt::ElideRight : Qt::ElideLeft;
}

/// One line that shortens itself rather than push its neighbours away.
class ElidedLabel : public QLabel {
public:
    explicit ElidedLabel(LabelStyle style = LabelStyle::Normal);

protected:
    void paintEvent(QPaintEvent* event) override;
};

}  // namespace lens::ui
