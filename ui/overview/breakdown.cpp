#include "ui/overview/breakdown.h"

#include <QCoreApplication>
#include <QMouseEvent>
#include <QPainter>
#include <algorithm>

#include "core/base/text.h"
#include "ui/bridge/strings.h"
#include "ui/widgets/theme.h"

namespace lens::ui {
namespace {

struct ModuleKind {
    const char* label;
    std::vector<std::string_view> words;
};

/// The first that fits counts.
const std::vector<ModuleKind>& moduleKinds() {
    static const std::vector<ModuleKind> kinds{
        {QT_TRANSLATE_NOOP("Breakdown", "LoRA"), {"lora_"}},
        {QT_TRANSLATE_NOOP("Breakdown", "Norms"), {"norm", ".ln", "_ln"}},
        {QT_TRANSLATE_NOOP("Breakdown", "Experts"), {"expert"}},
        {QT_TRANSLATE_NOOP("Breakdown", "Attention"), {"attn", "attention"}},
        {QT_TRANSLATE_NOOP("Breakdown", "MLP"), {"mlp", "ffn", "feed_forward", ".ff.", "densereludense"}},
        {QT_TRANSLATE_NOOP("Breakdown", "Embeddings, head"), {"embed", "wte", "wpe", "head"}},
        {QT_TRANSLATE_NOOP("Breakdown", "Other"), {""}}};
    return kinds;
}

}  // namespace

std::vector<Portion> portionsOfParameters(const Document& document) {
    std::vector<Portion> portions;
    for (const ModuleKind& kind : moduleKinds())
        portions.push_back({QCoreApplication::translate("Breakdown", kind.label)});
    for (const TensorInfo& tensor : document.tensors()) {
        if (tensor.isAlias() || tensor.kind == TensorKind::Buffer) continue;
        const auto isInName = [name = lowerCase(tensor.name)](std::string_view word) {
            return name.find(word) != std::string::npos;
        };
        size_t kind = 0;
        while (std::ranges::none_of(moduleKinds()[kind].words, std::cref(isInName))) ++kind;
        Portion& portion = portions[kind];
        portion.amount += tensor.count();
        if (portion.largestTensor < 0 || tensor.count() > document.tensors()[portion.largestTensor].count())
            portion.largestTensor = document.numberOf(tensor);
    }
    std::ranges::stable_sort(portions, std::greater{}, &Portion::amount);
    return portions;
}

std::vector<Portion> portionsOfBytes(const CheckpointInfo& checkpoint) {
    const Totals& totals = checkpoint.totals;
    if (totals.otherBytes() < 0 || !checkpoint.absentFiles.empty())
        return {{Breakdown::tr("The files found"), totals.diskBytes}};
    return {{Breakdown::tr("Weights"), totals.weightBytes},
            {Breakdown::tr("Optimizer state"), totals.momentBytes},
            {checkpoint.facts.isTrainingState ? Breakdown::tr("Copies, other") : Breakdown::tr("Other"),
             totals.otherBytes()}};
}

Breakdown::Breakdown(Format format) : format_(format) {
    setCursor(Qt::PointingHandCursor);
    setSizePolicy(QSizePolicy::Fixed, QSizePolicy::Maximum);
}

void Breakdown::showPortions(const QString& title, std::vector<Portion> portions) {
    std::erase_if(portions, [](const Portion& portion) { return portion.amount == 0; });
    portions_ = std::move(portions);
    total_ = 0;
    QStringList spoken;
    for (const Portion& portion : portions_) {
        total_ += portion.amount;
        spoken << portion.label + ' ' + toQt(format_(portion.amount));
    }
    title_ = title.arg(toQt(format_(total_)));
    setAccessibleName(title_);
    setAccessibleDescription(spoken.join(", "));
    updateGeometry();
    update();
}

QSize Breakdown::sizeHint() const {
    return {fontMetrics().horizontalAdvance("Embeddings, head    000 MB"),
            rowHeight() * static_cast<int>(portions_.size() + 1)};
}

void Breakdown::paintEvent(QPaintEvent* /*event*/) {
    if (portions_.empty()) return;
    QPainter painter(this);
    QRect row(0, 0, width(), rowHeight() - 2);
    QFont bold = font();
    bold.setBold(true);
    painter.setFont(bold);
    painter.drawText(row, Qt::AlignVCenter, title_);
    painter.setFont(font());
    const QColor base = palette().base().color();
    for (const Portion& portion : portions_) {
        row.translate(0, rowHeight());
        const double share = static_cast<double>(portion.amount) / static_cast<double>(total_);
        painter.fillRect(row, base);
        painter.fillRect(row.x(), row.y(), std::max(qRound(share * row.width()), 1), row.height(),
                         blend(base, Colors::current().accent, 0.3F));
        const QRect inside = row.adjusted(5, 0, -5, 0);
        painter.drawText(inside, Qt::AlignVCenter, portion.label);
        painter.drawText(inside, Qt::AlignVCenter | Qt::AlignRight, toQt(format_(portion.amount)));
    }
}

void Breakdown::mousePressEvent(QMouseEvent* event) {
    const int row = event->pos().y() / rowHeight() - 1;
    if (row >= 0 && row < std::ssize(portions_)) emit clicked(portions_[row]);
}

}  // namespace lens::ui
