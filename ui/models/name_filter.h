#pragma once

#include <QRegularExpression>
#include <QStringList>

namespace lens::ui {

/// Words that must all fit, in any case. A plain one may stand anywhere in the name or the marks. One with *,
/// ? or [ ] is a glob, and must match whole parts of the name: `layers.?.mlp` fits
/// "model.layers.3.mlp.up.weight".
class NameFilter {
public:
    explicit NameFilter(const QString& text);

    bool isEmpty() const { return words_.isEmpty() && globs_.isEmpty(); }
    bool passes(const QString& name, const QString& marks = {}) const;

private:
    QStringList words_;
    QList<QRegularExpression> globs_;
};

}  // namespace lens::ui
