#pragma once

#include <QCheckBox>
#include <QComboBox>
#include <QFormLayout>
#include <QLineEdit>
#include <functional>

#include "core/values/checkpoint_info.h"
#include "core/values/export_options.h"
#include "core/values/export_report.h"
#include "ui/export/model_box.h"
#include "ui/widgets/path_field.h"

namespace lens::ui {

/// The export's options as controls: only those that apply to the checkpoint, the rare ones folded away.
class ExportForm : public QWidget {
    Q_OBJECT

public:
    /// With a selection, only those names are exported.
    ExportForm(const CheckpointInfo& checkpoint, std::vector<std::string> selection,
               const QString& destination);

    /// Throws for a malformed size or number.
    ExportOptions options() const;

    /// A remedy that is one of the controls.
    struct Shortcut {
        QString title;     // of a button that leads there
        QString question;  // that the control asks; empty once it has an answer
        std::function<void()> follow;
    };
    std::optional<Shortcut> shortcutTo(Remedy remedy) const;

signals:
    void changed();

private:
    void addMainRows(const RunFacts& facts);
    void addRareRows();
    void preselect(const ExportOptions& usual);
    void connectControls();
    void fitDestinationToFormat();
    void followUsualNaming();
    void showWhatApplies();
    void offer(QWidget* control, bool applies);
    QString hintForBase() const;
    std::optional<FormatInfo> formatByName() const;
    FormatInfo chosenFormat() const;
    LoraMode loraMode() const;

    std::vector<std::string> selection_;
    ExportChoices choices_;
    std::vector<FormatInfo> formats_;  // those in the box
    Naming usualNaming_ = Naming::Live;
    QFormLayout* main_ = new QFormLayout;
    QFormLayout* rare_ = new QFormLayout;
    PathField* destination_ = new PathField(tr("Export to"));
    ModelBox* model_;
    QComboBox* lora_ = new QComboBox;
    QLineEdit* loraAlpha_ = new QLineEdit;
    PathField* base_ = new PathField(tr("The base model's folder"));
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
