#include "ui/overview/model_grid.h"

#include <QHash>
#include <QObject>
#include <algorithm>
#include <map>

#include "core/values/place.h"
#include "ui/bridge/strings.h"

namespace lens::ui {
namespace {

/// The fewest words from the end of each role that tell it from the others: "q_proj", "q_proj.bias".
QStringList shortLabelsOf(const std::vector<std::string>& roles) {
    std::vector<QStringList> wordsOfRoles;
    QHash<QString, int> endings;
    for (const std::string& role : roles) {
        QStringList words = toQt(role).split('.');
        words.removeIf(
            [](const QString& word) { return word == "*" || word == "default" || word == "base_layer"; });
        if (words.size() > 1 && words.last() == "weight") words.removeLast();
        for (qsizetype count = 1; count <= words.size(); ++count) ++endings[words.last(count).join('.')];
        wordsOfRoles.push_back(words);
    }
    QStringList labels;
    for (const QStringList& words : wordsOfRoles) {
        qsizetype count = std::min<qsizetype>(words.endsWith("bias") ? 2 : 1, words.size());
        while (count < words.size() && endings[words.last(count).join('.')] > 1) ++count;
        labels << words.last(count).join('.');
    }
    return labels;
}

/// Collects the tensors of one stack.
class StackBuilder {
public:
    explicit StackBuilder(std::string name) : name_(std::move(name)) {}

    void add(int tensor, const Place& place, int64_t stackedExperts) {
        const auto [role, isNew] = numberOfRole_.try_emplace(place.role, roles_.size());
        if (isNew) {
            roles_.push_back(place.role);
            slotOfExpert_.emplace_back();
            stackedExperts_.push_back(static_cast<int>(stackedExperts));
        }
        slotOfExpert_[role->second][place.expert] = 0;
        rowOfLayer_[place.layer] = 0;
        members_.push_back({tensor, place.layer, place.expert, role->second});
    }

    /// Tensors that find no cell go to `others`: all of them, if its layers have too little in common for a
    /// table.
    std::optional<ModelGrid::Stack> build(std::vector<int>& others) {
        ModelGrid::Stack stack{name_.empty() ? QObject::tr("Layers") : toQt(name_)};
        for (auto& [layer, row] : rowOfLayer_) {
            row = static_cast<int>(stack.layers.size());
            stack.layers.push_back(layer);
        }
        const QStringList labels = shortLabelsOf(roles_);
        for (size_t role = 0; role < roles_.size(); ++role) {
            const int slotCount = static_cast<int>(slotOfExpert_[role].size());
            const int experts = std::max(slotCount, stackedExperts_[role]);
            const QString& label = labels[static_cast<qsizetype>(role)];
            stack.roles.push_back(
                {experts > 1 ? QObject::tr("%1 × %2").arg(label, QString::number(experts)) : label,
                 stack.slotCount, slotCount, experts});
            for (auto& [expert, slot] : slotOfExpert_[role]) slot = stack.slotCount++;
        }

        constexpr size_t kMostCellsPerTensor = 32;
        const size_t cells = stack.layers.size() * stack.slotCount;
        const bool isTable = cells <= kMostCellsPerTensor * members_.size();
        stack.tensors.assign(isTable ? cells : 0, -1);
        for (const Member& member : members_) {
            const size_t cell = static_cast<size_t>(rowOfLayer_[member.layer]) * stack.slotCount +
                                slotOfExpert_[member.role][member.expert];
            if (isTable && stack.tensors[cell] < 0) {
                stack.tensors[cell] = member.tensor;
            } else {
                others.push_back(member.tensor);
            }
        }
        return isTable ? std::optional(std::move(stack)) : std::nullopt;
    }

private:
    struct Member {
        int tensor = 0;
        int layer = 0;
        int expert = 0;
        size_t role = 0;
    };

    std::string name_;
    std::vector<Member> members_;
    std::vector<std::string> roles_;
    std::map<std::string, size_t> numberOfRole_;
    std::vector<std::map<int, int>> slotOfExpert_;  // for each role
    std::vector<int> stackedExperts_;
    std::map<int, int> rowOfLayer_;
};

}  // namespace

ModelGrid ModelGrid::of(const Document& document) {
    ModelGrid grid;
    std::vector<StackBuilder> builders;
    std::map<std::string, size_t> builderOfStack;
    for (const TensorInfo& tensor : document.tensors()) {
        const Place place = Place::of(tensor.name);
        if (!place.isInLayer()) {
            grid.others.push_back(document.numberOf(tensor));
            continue;
        }
        const auto [builder, isNew] = builderOfStack.try_emplace(place.stack, builders.size());
        if (isNew) builders.emplace_back(place.stack);
        builders[builder->second].add(document.numberOf(tensor), place,
                                      expertsStackedIn(tensor.name, tensor.shape));
    }
    for (StackBuilder& builder : builders) {
        if (auto stack = builder.build(grid.others)) grid.stacks.push_back(std::move(*stack));
    }
    return grid;
}

}  // namespace lens::ui
