#pragma once

#include <QCheckBox>
#include <QComboBox>
#include <QLineEdit>

#include "core/values/checkpoint_info.h"
#include "core/values/export_options.h"
#include "core/values/export_report.h"
#include "ui/export/destination_field.h"
#include "ui/export/export_request.h"
#include "ui/export/model_box.h"
#include "ui/export/option_rows.h"
#include "ui/export/options_form.h"

namespace lens::ui {

/// The export's options as controls: the rare ones folded away, and a reason for each that does not apply.
class ExportForm final : public OptionsForm {
    Q_OBJECT

public:
    /// The request must outlive it.
    explicit ExportForm(const ExportRequest& request);

    ExportOptions options() const override;
    ExportHabits habits() const override;
    bool exportsEach() const override { return !request_.ticked.steps.empty() && !averages(); }
    bool averages() const override { return steps_->currentIndex() == 1; }
    void showSizes(const std::map<Precision, int64_t>& bytesAs) override;
    std::optional<Shortcut> shortcutTo(Remedy remedy) const override;

private:
    void addMainRows();
    void addRareRows();
    void preselect(const ExportOptions& usual);
    void connectControls();
    void fitDestinationToFormat();
    void followUsualNaming();
    void showWhatApplies();
    /// The first reason that holds withholds the control.
    using Reasons = std::initializer_list<std::pair<bool, QString>>;
    void offerUnless(QWidget* control, Reasons reasons);
    /// All but the typed numbers, which may be malformed.
    ExportOptions chosenOptions() const;
    QString hintForBase() const;
    std::optional<FormatInfo> formatByName() const;
    FormatInfo chosenFormat() const;
    LoraMode loraMode() const;
    Precision precision() const { return kPrecisions[dtype_->currentIndex()]; }
    void choosePrecision(DType dtype);

    const ExportRequest& request_;
    const std::vector<std::string>& selection_;
    const ExportChoices& choices_;

    std::vector<FormatInfo> formats_;  // those in the box
    Naming usualNaming_ = Naming::Live;
    OptionRows* main_ = new OptionRows;
    OptionRows* rare_ = new OptionRows;
    DestinationField* destination_;
    ModelBox* model_;
    PathField* base_;
    QComboBox* steps_ = new QComboBox;
    QComboBox* lora_ = new QComboBox;
    QLineEdit* loraAlpha_ = new QLineEdit;
    QComboBox* dtype_ = new QComboBox;
    QComboBox* format_ = new QComboBox;
    QComboBox* shardSize_ = new QComboBox;
    QCheckBox* modelFolder_ = new QCheckBox(tr("Add the config and tokenizer, for from_pretrained"));
    QCheckBox* verify_ = new QCheckBox(tr("Verify in full, and read the output back"));
    QComboBox* naming_ = new QComboBox;
    QComboBox* state_ = new QComboBox;
    QComboBox* ties_ = new QComboBox;
    QLineEdit* include_ = new QLineEdit;
    QLineEdit* exclude_ = new QLineEdit;
    QLineEdit* stripPrefix_ = new QLineEdit;
    QCheckBox* excludeFrozen_ = new QCheckBox(tr("Leave out frozen parameters"));
    QCheckBox* allowOverflow_ = new QCheckBox(tr("Let values beyond fp16 become Inf"));
    QCheckBox* allowDamage_ = new QCheckBox(tr("Export even if damaged"));
    QCheckBox* resume_ = new QCheckBox(tr("Keep finished shards if interrupted"));
};

}  // namespace lens::ui
