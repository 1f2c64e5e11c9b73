#pragma once

#include <QLabel>
#include <QPushButton>

#include "ui/bridge/readings.h"
#include "ui/widgets/labels.h"

namespace lens::ui {

/// The worst few warnings and errors, a line each, with a button that leads to it.
class FindingLines : public QWidget {
    Q_OBJECT

public:
    FindingLines();

    void showReadings(ReadingsPtr readings);

signals:
    void tensorWanted(const std::string& name);
    void allFindingsWanted();

protected:
    void changeEvent(QEvent* event) override;

private:
    struct Line {
        QLabel* dot = new QLabel;
        ElidedLabel* text = new ElidedLabel;
        QPushButton* button = new QPushButton;
        std::string tensor;  // empty if it leads to the list of findings
    };

    void fill(Line& line, const QColor& color, const QString& text, std::string tensor);

    ReadingsPtr readings_;
    std::array<Line, 4> lines_;
};

}  // namespace lens::ui
