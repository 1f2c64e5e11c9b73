#include "ui/run/steps_model.h"

#include <QApplication>

#include "core/base/text.h"
#include "ui/bridge/strings.h"
#include "ui/widgets/theme.h"

namespace lens::ui {
namespace {

QColor mutedColor() {
    return QApplication::palette().placeholderText().color();
}

}  // namespace

StepsModel::StepsModel(QObject* parent)
    : TableModel(
          {tr("Step"), tr("Saved"), tr("Loss"), tr("Weights"), tr("Optimizer"), tr("On disk"), tr("Health"),
           tr("Export")},
          [this](int row, int column) { return cellAt(row, column); }, parent) {}

void StepsModel::showHistory(HistoryPtr history) {
    if (!history) ticked_.clear();
    const bool onlyGrows =
        history && history_ &&
        std::ranges::mismatch(history_->run.steps, history->run.steps, {}, &RunStep::name, &RunStep::name)
                .in1 == history_->run.steps.end();
    const auto take = [&] {
        history_ = std::move(history);
        return history_ ? history_->steps.size() : 0;
    };
    if (onlyGrows) {
        grow(take());
    } else {
        reset(take);
    }
}

std::vector<size_t> StepsModel::ticked() const {
    std::vector<size_t> steps;
    for (size_t place = 0; history_ && place < history_->steps.size(); ++place) {
        const RunStep& step = history_->run.steps[place];
        if (ticked_.contains(step.stamp) && !step.isInProgress) steps.push_back(place);
    }
    return steps;
}

void StepsModel::tickOnly(const std::function<bool(size_t)>& isWanted) {
    ticked_.clear();
    for (size_t step = 0; history_ && step < history_->steps.size(); ++step) {
        if (isWanted(step) && !history_->run.steps[step].isInProgress)
            ticked_.insert(history_->run.steps[step].stamp);
    }
    showHistory(history_);
    emit ticksChanged();
}

Qt::ItemFlags StepsModel::flags(const QModelIndex& index) const {
    const bool hasTick =
        index.isValid() && index.column() == kStep && !history_->run.steps[index.row()].isInProgress;
    return hasTick ? TableModel::flags(index) | Qt::ItemIsUserCheckable : TableModel::flags(index);
}

QVariant StepsModel::data(const QModelIndex& index, int role) const {
    if (role != Qt::CheckStateRole || !index.isValid() || index.column() != kStep)
        return TableModel::data(index, role);
    return ticked_.contains(history_->run.steps[index.row()].stamp) ? Qt::Checked : Qt::Unchecked;
}

bool StepsModel::setData(const QModelIndex& index, const QVariant& value, int role) {
    if (role != Qt::CheckStateRole || !flags(index).testFlag(Qt::ItemIsUserCheckable)) return false;
    const uint64_t stamp = history_->run.steps[index.row()].stamp;
    if (value.toInt() == Qt::Checked) {
        ticked_.insert(stamp);
    } else {
        ticked_.erase(stamp);
    }
    emit dataChanged(index, index);
    emit ticksChanged();
    return true;
}

TableModel::Cell StepsModel::cellAt(int row, int column) const {
    const RunStep& step = history_->run.steps[row];
    const StepTrace* trace = history_->steps[row].get();
    const bool isRead = trace != nullptr && trace->basis != StepTrace::Basis::Gap;
    const Cell unknown{"–", true, mutedColor()};
    switch (column) {
        case kStep: return {toQt(step.name) + (step.isBest ? tr(" (best)") : QString())};
        case kSaved: return {toQt(formatDate(step.savedAt))};
        case kLoss: return step.loss ? Cell{formatValue(*step.loss, 4), true} : unknown;
        case kWeights: return isRead ? Cell{toQt(formatBytes(trace->weightBytes)), true} : unknown;
        case kOptimizer: return isRead ? Cell{toQt(formatBytes(trace->optimizerBytes)), true} : unknown;
        case kOnDisk: return {toQt(formatBytes(step.bytes)), true};
        case kHealth: return healthCell(row);
        default: return exportCell(row);
    }
}

TableModel::Cell StepsModel::healthCell(size_t step) const {
    const QString health = toQt(history_->healthOf(step));
    if (health.isEmpty()) return {tr("not read yet"), false, mutedColor()};
    if (history_->run.steps[step].isInProgress) return {health, false, Colors::current().accent};
    const std::optional<Severity> trouble = history_->troubleOf(step);
    return {health, false, trouble ? Colors::current().of(*trouble) : QColor()};
}

TableModel::Cell StepsModel::exportCell(size_t step) const {
    if (!history_->steps[step] || history_->run.steps[step].isInProgress) return {};
    const std::vector<KnownExport> exports = history_->exportsOf(step);
    if (exports.empty()) return {tr("none found"), false, mutedColor()};
    const KnownExport& best = exports.front();
    const fs::path relative = best.folder.lexically_relative(history_->run.location.folder);
    const fs::path& place =
        relative.empty() || relative.native().starts_with("../..") ? best.folder : relative;
    const bool savesStep =
        best.isProven && best.extent >= KnownExport::Extent::Adapter && best.insideStep.empty();
    return {tr("%1 (%2)").arg(fromPath(place), toQt(describeExport(best))), false,
            savesStep ? Colors::current().good : Colors::current().warning};
}

}  // namespace lens::ui
