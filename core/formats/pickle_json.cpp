#include "core/formats/pickle_json.h"

#include <algorithm>
#include <cmath>

#include "core/base/limits.h"

namespace lens::pickle {
namespace {

constexpr size_t kDeepest = 32;
constexpr int64_t kMostValues = 500'000;  // shared containers can make a tiny pickle unfold without end
constexpr int64_t kTextBytesPerValue = 16;

/// Up to protocol 3, a set is pickled as a call on a list, as `torch.Size` always is.
bool wrapsList(Value value) {
    return value.className() == "torch.Size" || value.className().ends_with("__.set");
}

class JsonWriter {
public:
    explicit JsonWriter(size_t mostItems) : mostItems_(mostItems) {}

    Json convert(Value value) {
        --budget_;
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
            case Kind::Global: return value.className();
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
        Json record = {{"class", name}};
        if (value.arguments().size() > 0) record["arguments"] = convert(value.arguments());
        if (!value.state().isNone()) record["state"] = convert(value.state());
        return record;
    }

    Json convertDict(Value value) {
        Json object = Json::object();
        const auto entries = value.entries();
        budget_ -= std::ssize(entries);
        for (size_t i = 0; i < entries.size(); ++i) {
            if (i >= mostItems_ || budget_ <= 0) {
                object["…"] = fmt::format("{} more", entries.size() - i);
                break;
            }
            const Json key = convert(entries[i].key);
            const std::string name = key.is_string()
                                         ? key.get<std::string>()
                                         : key.dump(-1, ' ', false, Json::error_handler_t::replace);
            object[name] = convert(entries[i].value);
        }
        return object;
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
    int64_t budget_ = kMostValues;
    std::vector<NodeId> open_;
};

class ExactWriter {
public:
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
        spent_ += values;
        if (spent_ > limits::kTensors) throw Malformed("it is past the size limit");
    }

    std::string textOf(Value value) {
        const auto text = value.text();
        if (!text) throw Malformed("it has a key that is no text");
        spend(std::ssize(*text) / kTextBytesPerValue);
        return std::string(*text);
    }

    Json convertDict(Value dict, size_t depth) {
        Json object = Json::object();
        for (const auto& [key, item] : dict.entries()) {
            spend(std::ssize(object) / 1024);  // each new key is compared with all before it
            object[textOf(key)] = convert(item, depth + 1);
        }
        return object;
    }

    Json convertList(Value list, size_t depth) {
        Json array = Json::array();
        for (const Value& item : list.items()) array.push_back(convert(item, depth + 1));
        return array;
    }

    int64_t spent_ = 0;
};

}  // namespace

Json toJson(Value value, size_t mostItems) {
    return JsonWriter(mostItems).convert(value);
}

Json toExactJson(Value value) {
    return ExactWriter().convert(value, 0);
}

}  // namespace lens::pickle
