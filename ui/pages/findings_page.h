#pragma once

#include <QPushButton>
#include <QScrollArea>

#include "ui/bridge/examination.h"
#include "ui/widgets/notice.h"
#include "ui/widgets/progress_strip.h"

namespace lens::ui {

/// What has been found so far, and on request what a full check finds. Each finding leads to its tensors,
/// file or remedy.
class FindingsPage : public QWidget {
    Q_OBJECT

public:
    explicit FindingsPage(Examination& examination);

signals:
    void tensorWanted(const std::string& name);
    void fileWanted(const std::filesystem::path& path);
    void folderWanted();
    void rulesWanted();

protected:
    void showEvent(QShowEvent* event) override;

private:
    void showFindings();
    void fillCard(Notice& card, const Finding& finding);

    Examination& examination_;
    ReadingsPtr shown_;
    QLabel* status_;
    QPushButton* check_ = new QPushButton(tr("Check everything"));
    ProgressStrip* progress_;
    QPushButton* copy_ = new QPushButton(tr("Copy report"));
    QScrollArea* cards_ = new QScrollArea;
};

}  // namespace lens::ui
