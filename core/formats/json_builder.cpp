#include "core/formats/json_builder.h"

#include <utility>

#include "core/base/error.h"

namespace lens {
namespace {

/// Takes the parser's events, and keeps the containers that are still open on a stack.
class TreeBuilder final : public Json::json_sax_t {
public:
    TreeBuilder(Json& root, const MemberUse& use) : root_(root), use_(use) {}

    bool null() override { return add(nullptr); }
    bool boolean(bool value) override { return add(value); }
    bool number_integer(int64_t value) override { return add(value); }
    bool number_unsigned(uint64_t value) override { return add(value); }
    bool number_float(double value, const std::string& /*text*/) override { return add(value); }
    bool string(std::string& value) override { return add(value); }
    bool binary(Json::binary_t& /*value*/) override { return false; }

    bool start_object(size_t /*size*/) override { return open(true); }
    bool start_array(size_t /*size*/) override { return open(false); }
    bool end_object() override { return close(open_.back().members.takeObject()); }
    bool end_array() override { return close(std::move(open_.back().items)); }

    bool key(std::string& key) override {
        open_.back().key = key;
        return true;
    }

    bool parse_error(size_t /*at*/, const std::string& /*token*/, const Json::exception& error) override {
        throwBadJson(error);
    }

private:
    struct Container {
        bool isObject = false;
        std::string key;  // of the member that comes next
        JsonMembers members;
        Json::array_t items;
    };

    bool open(bool isObject) {
        open_.push_back({isObject});
        return true;
    }

    bool close(Json whole) {
        open_.pop_back();
        return add(std::move(whole));
    }

    bool add(Json value) {
        if (open_.empty()) {
            root_ = std::move(value);
        } else if (!open_.back().isObject) {
            open_.back().items.push_back(std::move(value));
        } else if (use_ && open_.size() == 1) {
            use_(open_.back().key, value);
        } else {
            open_.back().members.set(open_.back().key, std::move(value));
        }
        return true;
    }

    Json& root_;
    const MemberUse& use_;
    std::vector<Container> open_;
};

}  // namespace

void JsonMembers::set(std::string key, Json value) {
    const auto [place, isNew] = places_.emplace(key, members_.size());
    if (isNew) members_.emplace_back(std::move(key), nullptr);
    members_[place->second].second = std::move(value);
}

Json JsonMembers::takeObject() {
    places_.clear();
    Json::object_t object;
    object.reserve(members_.size());
    for (auto& [key, value] : members_) object.emplace_back(std::move(key), std::move(value));
    members_.clear();
    return object;
}

Json buildJson(std::string_view text, const MemberUse& use) {
    Json root;
    TreeBuilder builder(root, use);
    Json::sax_parse(text, &builder);
    return root;
}

void throwBadJson(const std::exception& error) {
    const std::string_view message = error.what();
    constexpr size_t kLongest = 200;  // the parser quotes its input
    throw Malformed("{}", message.substr(message.find(']') + 2, kLongest));
}

}  // namespace lens
