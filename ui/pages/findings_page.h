#pragma once

#include <QPushButton>
#include <QScrollArea>

#include "ui/bridge/document.h"
#include "ui/widgets/notice.h"
#include "ui/widgets/progress_strip.h"

namespace lens::ui {

/// What opening found, and on request what a full check finds. Each finding leads to its tensors, file or
/// remedy.
class FindingsPage : public QWidget {
    Q_OBJECT

public:
    FindingsPage();

    void showDocument(DocumentPtr document);
    void runCheck();
    /// What another page came across; a full check finds it too.
    void addFindings(Findings findings);

signals:
    void findingsChanged(const lens::Findings& findings);
    void tensorWanted(const std::string& name);
    void fileWanted(const std::filesystem::path& path);
    void folderWanted();
    void rulesWanted();

private:
    void showFindings(const Findings& findings, bool isChecked);
    void fillCard(Notice& card, const Finding& finding);

    DocumentPtr document_;
    bool isChecked_ = false;
    JobRunner checker_;
    QLabel* status_;
    QPushButton* check_ = new QPushButton(tr("Check everything"));
    ProgressStrip* progress_ = new ProgressStrip(checker_);
    QScrollArea* cards_ = new QScrollArea;
};

}  // namespace lens::ui
