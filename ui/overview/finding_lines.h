#pragma once

#include <QLabel>
#include <QPushButton>

#include "core/base/finding.h"
#include "ui/widgets/labels.h"

namespace lens::ui {

/// The worst few warnings and errors, a line each, with a button that leads to it.
class FindingLines : public QWidget {
    Q_OBJECT

public:
    explicit FindingLines(size_t mostLines);

    /// They must be sorted worst first. `canShow` says whether a tensor of that name can be led to.
    void showFindings(const Findings& findings, const std::function<bool(const std::string&)>& canShow);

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
        Severity severity = Severity::Note;
        std::string tensor;  // empty if it leads to the list of findings
    };

    static void fill(Line& line, Severity severity, const QString& text, std::string tensor);

    std::vector<Line> lines_;
};

}  // namespace lens::ui
