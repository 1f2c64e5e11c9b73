#include "core/formats/universal_layout.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <climits>

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/formats/json.h"
#include "core/io/folder.h"

namespace lens {
namespace {

constexpr int kUniversalRecordVersion = 1;

template <class Choices, class NameOf>
auto choiceNamed(const JsonTable& name, const Choices& choices, NameOf nameOfChoice) {
    const auto found = std::ranges::find(choices, name.get<std::string>(), nameOfChoice);
    if (found == choices.end()) throw Malformed("its record has the unknown word {}", name.dump());
    return *found;
}

DType dtypeNamed(const JsonTable& name) {
    return choiceNamed(name, allDTypes(), &DTypeInfo::name).dtype;
}

UniversalRecord::Member recordedMember(const JsonTable& entry) {
    constexpr std::array kKinds{TensorKind::Parameter, TensorKind::Frozen, TensorKind::Buffer};
    UniversalRecord::Member member{
        .name = entry.at("name"),
        .shape = entry.at("shape"),
        .dtype = dtypeNamed(entry.at("dtype")),
        .kind = choiceNamed(entry.at("kind"), kKinds, [](TensorKind kind) { return nameOf(kind); }),
        .group = entry.value("group", -1),
        .owner = entry.value("tied_to", "")};
    if (std::ssize(member.shape) > limits::kDimensions ||
        (member.group >= 0 && !isUniversalFolderName(member.name)))
        throw Malformed("its record of '{}' is impossible", member.name);
    elementCount(member.shape);  // for its refusal
    return member;
}

}  // namespace

std::string_view universalStemOf(State state) {
    return state == State::Weights ? "fp32" : nameOf(state);
}

std::string universalFileName(std::string_view parameter, std::string_view stem) {
    return fmt::format("zero/{}/{}.pt", parameter, stem);
}

Shape universalShapeOf(const Shape& parameter) {
    return parameter.empty() ? Shape{1} : parameter;
}

bool isUniversalFolderName(std::string_view parameter) {
    return isPlainName(parameter) && parameter.size() <= NAME_MAX &&
           parameter != fs::path(kUniversalSettingsFile).filename().native();
}

bool isNameInUniversalTag(std::string_view name) {
    static const RE2 kName(
        R"((?s)[^./][^/]*/(zero/([^/]+/[^/]+|optimizer_state)\.pt|(zero_pp_rank_\d+_)?mp_rank_\d+_model_states\.pt|untrained\.pt))",
        RE2::Latin1);
    return isNameBelowFolder(name) && RE2::FullMatch(name, kName);
}

UniversalRecord UniversalRecord::parse(std::string_view text) {
    try {
        const JsonTable root = parseJsonTable(text);
        if (root.at("version") != kUniversalRecordVersion) {
            throw Malformed("expected a record of version {}, found {}; a later release may read it",
                            kUniversalRecordVersion, root.at("version").dump());
        }
        UniversalRecord record{.isStoredByName = root.at("stored_by_name")};
        if (root.contains("stage")) record.zeroStage = root.at("stage").get<int>();
        if (root.contains("precision")) record.precision = dtypeNamed(root.at("precision"));
        for (const JsonTable& entry : root.at("tensors")) record.members.push_back(recordedMember(entry));
        for (const JsonTable& gap : root.at("gaps")) {
            record.gaps.emplace_back(choiceNamed(gap.at("code"), allCodes(), &CodeInfo::name).code,
                                     gap.at("message").get<std::string>(), fs::path(),
                                     gap.at("tensors").get<std::vector<std::string>>());
        }
        return record;
    } catch (const JsonTable::exception&) {
        throw Malformed("a field of its record is absent, or of another type");
    }
}

std::string UniversalRecord::text() const {
    JsonTable root{{"version", kUniversalRecordVersion},
                   {"stored_by_name", isStoredByName},
                   {"tensors", JsonTable::array()},
                   {"gaps", JsonTable::array()}};
    if (zeroStage) root["stage"] = *zeroStage;
    if (precision) root["precision"] = nameOf(*precision);
    for (const Member& member : members) {
        quoteJson(member.name);  // throws for a name that Python could not read
        JsonTable entry{{"name", member.name},
                        {"shape", member.shape},
                        {"dtype", nameOf(member.dtype)},
                        {"kind", nameOf(member.kind)}};
        if (member.group >= 0) entry["group"] = member.group;
        if (!member.owner.empty()) entry["tied_to"] = member.owner;
        root["tensors"].push_back(std::move(entry));
    }
    for (const Finding& gap : gaps)
        root["gaps"].push_back(
            {{"code", nameOf(gap.code)}, {"message", gap.message}, {"tensors", gap.tensors}});
    return root.dump(-1, ' ', false, JsonTable::error_handler_t::replace);
}

}  // namespace lens
