#include "core/formats/pickle_json.h"

#include <algorithm>
#include <cmath>

#include "core/base/limits.h"
#include "core/formats/json_builder.h"

namespace lens::pickle {
namespace {

constexpr size_t kDeepest = 32;
// Shared containers can make a tiny pickle unfold without end, so each conversion has a budget of values.
constexpr int64_t kValuesPerItem = 50;
constexpr int64_t kFreeExactValues = 10'000;
constexpr int64_t kTextBytesPerValue = 16;
constexpr int64_t kLevelsPerValue = 4;  // of indentation, once it is printed

/// Up to protocol 3, a set is pickled as a call on a list, as `torch.Size` always is.
bool wrapsList(Value value) {
    return value.className() == "torch.Size" || value.className().ends_with("__.set");
}

class JsonWriter {
public:
    explicit JsonWriter(size_t mostItems)
        : mostItems_(mostItems), budget_(kValuesPerItem * static_cast<int64_t>(mostItems)) {}

    Json convert(Value value) {
        budget_ -= 1 + std::ssize(open_) / kLevelsPerValue;
        switch (value.kind()) {
            case Kind::None: return nullptr;
            case Kind::Bool: return value.isTrue();
            case Kind::Int: return *value.integer();
            case Kind::BigInt: return "<integer beyond 64 bits>";
            case Kind::Float:
                return std::isfinite(*value.number()) ? Json(*value.number())
                                                      : Json(fmt::format("{}", *value.number()));
            case Kind::Text: return shortened(*value.text());
            case Kind::Bytes: return "<bytes>";
            case Kind::Global: return shortened(value.className());
            case Kind::PersistentId: return "<storage>";
            default: break;
        }
        if (budget_ <= 0 || open_.size() >= kDeepest || std::ranges::count(open_, value.id()) > 0) return "…";
        open_.push_back(value.id());
        Json converted = convertContainer(value);
        open_.pop_back();
        return converted;
    }

private:
    std::string shortened(std::string_view text) {
        budget_ -= std::min(std::ssize(text), limits::kNameBytes) / kTextBytesPerValue;
        if (std::ssize(text) <= limits::kNameBytes) return std::string(text);
        return fmt::format("<{} bytes of text>", text.size());
    }

    Json convertContainer(Value value) {
        if (value.isDict()) return convertDict(value);
        if (value.isSequence() || value.kind() == Kind::Set) return convertList(value);
        const std::string_view name = value.className();
        if (name.starts_with("torch.") && name.find("._rebuild_") != std::string_view::npos) {
            return "<tensor>";
        }
        if (name == "_codecs.encode") return "<bytes>";
        if (wrapsList(value)) return convert(value.arguments().at(0));
        Json record = {{"class", shortened(name)}};
        if (value.arguments().size() > 0) record["arguments"] = convert(value.arguments());
        if (!value.state().isNone()) record["state"] = convert(value.state());
        return record;
    }

    Json convertDict(Value value) {
        JsonMembers members;
        size_t shown = 0;
        for (const auto& [key, item] : value.entries(mostItems_)) {
            if (budget_ <= 0) break;
            std::string name = nameOfKey(key);
            members.set(std::move(name), convert(item));
            ++shown;
        }
        if (shown < value.entryCount()) members.set("…", fmt::format("{} more", value.entryCount() - shown));
        return members.takeObject();
    }

    /// A key within a key is quoted again, which doubles its backslashes at each level.
    std::string nameOfKey(Value key) {
        const Json converted = convert(key);
        if (converted.is_string()) return converted.get<std::string>();
        return shortened(converted.dump(-1, ' ', false, Json::error_handler_t::replace));
    }

    Json convertList(Value value) {
        Json array = Json::array();
        for (size_t i = 0; i < value.size(); ++i) {
            if (i >= mostItems_ || budget_ <= 0) {
                array.push_back(fmt::format("… {} more", value.size() - i));
                break;
            }
            array.push_back(convert(value.at(i)));
        }
        return array;
    }

    size_t mostItems_;
    int64_t budget_;
    std::vector<NodeId> open_;
};

class ExactWriter {
public:
    /// A value that is not shared takes at least a byte of its pickle.
    explicit ExactWriter(size_t pickleBytes)
        : budget_(std::min(kFreeExactValues + static_cast<int64_t>(pickleBytes), limits::kTensors)) {}

    Json convert(Value value, size_t depth) {
        spend(1);
        if (depth > kDeepest) throw Malformed("it is past the depth limit of {}", kDeepest);
        if (value.isNone()) return nullptr;
        if (value.kind() == Kind::Bool) return value.isTrue();
        if (const auto integer = value.integer()) return *integer;
        if (const auto number = value.number(); number && std::isfinite(*number)) return *number;
        if (value.text()) return textOf(value);
        if (value.isDict()) return convertDict(value, depth);
        if (value.isSequence() || value.kind() == Kind::Set) return convertList(value, depth);
        if (value.kind() == Kind::Object && wrapsList(value)) {
            return convert(value.arguments().at(0), depth + 1);
        }
        throw Malformed("it holds something other than numbers, texts, lists and dicts");
    }

private:
    void spend(int64_t values) {
        budget_ -= values;
        if (budget_ < 0) throw Malformed("it is past the size limit");
    }

    std::string textOf(Value value) {
        const auto text = value.text();
        if (!text) throw Malformed("it has a key that is no text");
        spend(std::ssize(*text) / kTextBytesPerValue);
        return std::string(*text);
    }

    Json convertDict(Value dict, size_t depth) {
        JsonMembers members;
        for (const auto& [key, item] : dict.entries()) members.set(textOf(key), convert(item, depth + 1));
        return members.takeObject();
    }

    Json convertList(Value list, size_t depth) {
        Json array = Json::array();
        for (const Value& item : list.items()) array.push_back(convert(item, depth + 1));
        return array;
    }

    int64_t budget_;
};

}  // namespace

Json toJson(Value value, size_t mostItems) {
    return JsonWriter(mostItems).convert(value);
}

Json toExactJson(Value value) {
    return ExactWriter(value.pickleBytes()).convert(value, 0);
}

void writeJson(const Json& value, Writer& writer) {
    if (value.is_object()) {
        writer.op(Op::EmptyDict);
        for (const auto& entry : value.items()) {
            writeJson(entry.value(), writer.text(entry.key()));
            writer.op(Op::SetItem);
        }
    } else if (value.is_array()) {
        writer.op(Op::Mark);
        for (const Json& item : value) writeJson(item, writer);
        writer.op(Op::Tuple);
    } else if (value.is_number_integer()) {
        writer.integer(value.get<int64_t>());
    } else if (const std::optional<double> number = numberIn(value)) {
        writer.number(*number);
    } else if (value.is_string()) {
        writer.text(value.get_ref<const std::string&>());
    } else if (value.is_boolean()) {
        writer.op(value.get<bool>() ? Op::NewTrue : Op::NewFalse);
    } else {
        writer.op(Op::None);
    }
}

}  // namespace lens::pickle
