#include "core/formats/pickle_json.h"

#include <algorithm>
#include <cmath>

#include "core/base/limits.h"

namespace lens::pickle {
namespace {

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
        constexpr size_t kDeepest = 32;
        if (budget_ <= 0 || open_.size() >= kDeepest || std::ranges::count(open_, value.id()) > 0) return "…";
        open_.push_back(value.id());
        Json converted = convertContainer(value);
        open_.pop_back();
        return converted;
    }

private:
    std::string shortened(std::string_view text) {
        budget_ -= std::min(std::ssize(text), limits::kNameBytes) / 16;
        if (std::ssize(text) <= limits::kNameBytes) return std::string(text);
        return fmt::format("<{} bytes of text>", text.size());
    }

    Json convertContainer(Value value) {
        if (value.isDict()) return convertDict(value);
        if (value.isSequence() || value.kind() == Kind::Set) return convertList(value);
        const std::string_view name = value.className();
        if (name.starts_with("torch.") && name.find("._rebuild_") != std::string_view::npos)
            return "<tensor>";
        if (name == "_codecs.encode") return "<bytes>";
        if (name == "torch.Size" || name.ends_with("__.set")) return convert(value.arguments().at(0));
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
            object[key.is_string() ? key.get<std::string>()
                                   : key.dump(-1, ' ', false, Json::error_handler_t::replace)] =
                convert(entries[i].value);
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
    int64_t budget_ = 500'000;  // shared containers can make a tiny pickle unfold without end
    std::vector<NodeId> open_;
};

}  // namespace

Json toJson(Value value, size_t mostItems) {
    return JsonWriter(mostItems).convert(value);
}

}  // namespace lens::pickle
