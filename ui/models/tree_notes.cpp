#include "ui/models/tree_notes.h"

#include <QObject>

#include "ui/bridge/strings.h"
#include "ui/models/tensor_tree.h"

namespace lens::ui {

QString marksOf(const Readings& readings, const TensorInfo& tensor) {
    QStringList marks;
    const Finding* trouble = readings.troubleOf(readings.document->numberOf(tensor));
    if (trouble != nullptr && !tensor.isLost()) marks << wordFor(*trouble);
    for (const std::string& mark : tensor.marks()) marks << toQt(mark);
    return marks.join(", ");
}

void TreeNotes::Summary::merge(const Summary& other) {
    std::ranges::transform(largest, other.largest, largest.begin(),
                           [](auto a, auto b) { return std::max(a, b); });
    tensors += other.tensors;
    frozen += other.frozen;
    lost += other.lost;
    troubled += other.troubled;
    if (other.worst == nullptr) return;
    hasSeveralTroubles = hasSeveralTroubles || other.hasSeveralTroubles ||
                         (worst != nullptr && worst->code != other.worst->code);
    if (worst == nullptr || other.worst->severity > worst->severity) worst = other.worst;
}

TreeNotes::TreeNotes(const Outline& outline, ReadingsPtr readings) : readings_(std::move(readings)) {
    for (int node = static_cast<int>(outline.size()) - 1; node > TensorTree::kRoot; --node) {
        const Summary summary = summaryOf(node, outline[node].tensor);
        branches_[outline[node].parent].merge(summary);
    }
}

TreeNotes::Summary TreeNotes::summaryOf(int node, const TensorInfo* tensor) const {
    if (tensor == nullptr) return branches_.contains(node) ? branches_.at(node) : Summary();

    const int number = readings_->document->numberOf(*tensor);
    Summary summary{.tensors = 1,
                    .frozen = tensor->kind == TensorKind::Frozen ? 1 : 0,
                    .lost = tensor->isLost() ? 1 : 0,
                    .worst = tensor->isLost() ? nullptr : readings_->troubleOf(number)};
    summary.troubled = summary.worst != nullptr ? 1 : 0;
    for (const Measure measure : kMeasures)
        summary.largest[static_cast<size_t>(measure)] = readings_->valueOf(number, measure);
    return summary;
}

const Finding* TreeNotes::troubleAt(const TensorTree& tree, int node) const {
    const TensorTree::Node& row = tree.node(node);
    if (row.file != nullptr) return damageOfFile(readings_->findings, row.file->path);
    return row.tensor != nullptr ? readings_->troubleOf(readings_->document->numberOf(*row.tensor)) : nullptr;
}

QString TreeNotes::marksAt(const TensorTree& tree, int node) const {
    const TensorTree::Node& row = tree.node(node);
    if (row.tensor != nullptr) return marksOf(*readings_, *row.tensor);
    if (row.isAbsent) return QObject::tr("missing");
    if (row.file != nullptr) return troubleAt(tree, node) != nullptr ? QObject::tr("damaged") : QString();

    const Summary summary = summaryOf(node, row.tensor);
    if (summary.lost > 0) return QObject::tr("%1 lost").arg(summary.lost);
    if (summary.hasSeveralTroubles) return QObject::tr("%1 marked").arg(summary.troubled);
    if (summary.worst != nullptr) return wordFor(*summary.worst);
    return summary.frozen == summary.tensors ? QObject::tr("frozen") : QString();
}

std::optional<Severity> TreeNotes::severityAt(const TensorTree& tree, int node) const {
    const TensorTree::Node& row = tree.node(node);
    if (row.file != nullptr)
        return row.isAbsent || troubleAt(tree, node) != nullptr ? std::optional(Severity::Error)
                                                                : std::nullopt;
    const Summary summary = summaryOf(node, row.tensor);
    if (summary.lost > 0) return Severity::Error;
    return summary.worst != nullptr ? std::optional(summary.worst->severity) : std::nullopt;
}

std::optional<double> TreeNotes::valueAt(const TensorTree& tree, int node, Measure measure) const {
    return summaryOf(node, tree.node(node).tensor).largest[static_cast<size_t>(measure)];
}

}  // namespace lens::ui
