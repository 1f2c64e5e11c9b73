#pragma once

#include <QStackedWidget>
#include <QTabBar>

#include "ui/bridge/readings.h"
#include "ui/tensor/picture_panel.h"
#include "ui/tensor/spectrum_panel.h"
#include "ui/tensor/values_panel.h"
#include "ui/widgets/notice.h"

namespace lens::ui {

/// One tensor: what is wrong with it, and its picture, values or singular values. Reads only what is on
/// screen.
class TensorPage : public QWidget {
    Q_OBJECT

public:
    TensorPage();

    void showReadings(ReadingsPtr readings);
    /// Of the readings' document. Null clears the page.
    void showTensor(const TensorInfo* tensor);

signals:
    void pythonWanted(const lens::TensorKey& tensor);

protected:
    void showEvent(QShowEvent* event) override;

private:
    QLayout* buildHeading();
    QLayout* buildControls();
    void showState();
    void showView();
    void showTrouble();
    /// Nothing if no tensor is chosen.
    std::optional<TensorHandle> shownTensor() const;

    ReadingsPtr readings_;
    const TensorInfo* tensor_ = nullptr;
    State preferredState_ = State::Weights;
    bool isViewStale_ = false;
    ElidedLabel* name_ = new ElidedLabel(LabelStyle::Heading);
    ElidedLabel* facts_ = new ElidedLabel(LabelStyle::Muted);
    Notice* trouble_ = new Notice;
    QComboBox* state_ = new QComboBox;
    QComboBox* rounding_ = new QComboBox;
    QCheckBox* difference_ = new QCheckBox(tr("Difference"));
    QTabBar* views_ = new QTabBar;
    QPushButton* copyPython_ = new QPushButton(tr("Copy as Python"));
    QPushButton* save_ = new QPushButton(tr("Save PNG"));
    QStackedWidget* panels_ = new QStackedWidget;
    PicturePanel* picture_ = new PicturePanel;
    ValuesPanel* values_ = new ValuesPanel;
    SpectrumPanel* spectrum_ = new SpectrumPanel;
};

}  // namespace lens::ui
