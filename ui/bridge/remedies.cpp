#include "ui/bridge/remedies.h"

#include <QObject>
#include <algorithm>

#include "ui/bridge/strings.h"

namespace lens::ui {
namespace {

QString controlFor(Remedy remedy) {
    switch (remedy) {
        case Remedy::AddFolder:
            return QObject::tr(
                "If each node saved to its own disk, choose File ▸ Add another node's folder.");
        case Remedy::ChooseTag: return QObject::tr("Open the folder of the step that you want.");
        case Remedy::ChooseRules:
            return QObject::tr(
                "File ▸ Choose tensor-parallel rules takes a file that says how to join slices.");
        case Remedy::ChooseBase: return QObject::tr("Give its folder under Base model.");
        case Remedy::ChooseModel: return QObject::tr("When you export, choose one under Model.");
        case Remedy::ChooseLoraAlpha: return QObject::tr("Enter the run's alpha under LoRA alpha.");
        case Remedy::ChooseLoraMode:
            return QObject::tr("Under LoRA, choose the merged model or the adapter.");
        case Remedy::MergeAdapter: return QObject::tr("Under LoRA, choose “Merged into a full model”.");
        case Remedy::ExtractAdapter: return QObject::tr("Under LoRA, choose “The adapter alone”.");
        case Remedy::LeaveLoraAlone: return QObject::tr("Under LoRA, choose “Every tensor, as trained”.");
        case Remedy::ExportModuleCopy:
            return QObject::tr("Under More options ▸ State, choose “Their 16-bit copy”.");
        case Remedy::ExcludeFrozen:
            return QObject::tr("When you export, tick “Leave out frozen parameters” under More options.");
        case Remedy::ExcludeTensor: return QObject::tr("Leave it out under More options ▸ Exclude.");
        case Remedy::ChooseModelFolder:
            return QObject::tr("Give a folder as the destination, and tick Model folder.");
        case Remedy::SeeRounding:
            return QObject::tr("To see what it costs, colour the Overview by “Rounding error”.");
        case Remedy::ChooseBinFormat: return QObject::tr("Choose the format pytorch_model.bin.");
        case Remedy::ChooseSmallerShards: return QObject::tr("Choose a smaller shard size.");
        case Remedy::Overwrite: return QObject::tr("Export again, and you will be asked whether to replace.");
        case Remedy::AllowOverflow:
            return QObject::tr("Or tick “Let values beyond fp16 become Inf” under More options.");
        case Remedy::AllowDamage:
            return QObject::tr(
                "To export the weights as they are, tick “Export even if damaged” under More options.");
        case Remedy::CopyProgram: return QObject::tr("Open it again, and you will be asked whether to copy.");
        case Remedy::ChoosePrefix: return QObject::tr("File ▸ Open remote takes a command prefix.");
        case Remedy::Reconnect: return QObject::tr("File ▸ Reload connects again.");
    }
    return {};
}

}  // namespace

QString messageWithControls(const Finding& finding, const std::vector<Remedy>& onButtons) {
    return toQt(finding.describe([&](Remedy remedy) {
        return std::ranges::count(onButtons, remedy) > 0 ? std::string() : controlFor(remedy).toStdString();
    }));
}

QString headlineOfUnshown(const Finding& fault) {
    return fault.code == Code::CannotQuantize ? QObject::tr("Cannot be quantized")
                                              : QObject::tr("Cannot be read");
}

}  // namespace lens::ui
