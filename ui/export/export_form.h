#pragma once

#include <QCheckBox>
#include <QComboBox>
#include <QFormLayout>
#include <QLineEdit>

#include "core/values/checkpoint_info.h"
#include "core/values/export_options.h"
#include "core/values/export_report.h"

namespace lens::ui {

/// The export's options as controls: only those that apply to the checkpoint, the rare ones folded away.
class ExportForm : public QWidget {
    Q_OBJECT

public:
    /// With a selection, only those names are exported.
    ExportForm(const CheckpointInfo& checkpoint, std::vector<std::string> selection,
               const QString& destination);

    /// Throws for a malformed size.
    ExportOptions options() const;

signals:
    void changed();

private:
    void addMainRows(const RunFacts& facts);
    void addRareRows();
    QWidget* withBrowseButton(QLineEdit* edit, const QString& title);
    void showWhatApplies();
    LoraMode usualLoraMode() const;
    FormatInfo chosenFormat() const;
    LoraMode loraMode() const { return static_cast<LoraMode>(lora_->currentData().toInt()); }

    std::vector<std::string> selection_;
    ExportChoices choices_;
    QFormLayout* main_ = new QFormLayout;
    QFormLayout* rare_ = new QFormLayout;
    QLineEdit* destination_ = new QLineEdit;
    QComboBox* lora_ = new QComboBox;
    QLineEdit* base_ = new QLineEdit;
    QWidget* baseRow_ = nullptr;
    QComboBox* dtype_ = new QComboBox;
    QComboBox* format_ = new QComboBox;
    QComboBox* shardSize_ = new QComboBox;
    QCheckBox* modelFolder_ = new QCheckBox(tr("Add config and tokenizer, for transformers"));
    QCheckBox* verify_ = new QCheckBox(tr("Verify in full, and read the output back"));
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
