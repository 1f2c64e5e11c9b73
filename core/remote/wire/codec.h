#pragma once

#include <variant>

#include "core/base/error.h"
#include "core/remote/wire/fields.h"
#include "core/remote/wire/packing.h"

namespace lens::remote {

/// A router gives each connection its own range of ids, above this machine's.
constexpr int64_t kIdsPerSite = int64_t{1} << 32;

/// Turns values into messages and back. Decoding throws Malformed.
///
/// The asking end also translates. Each path that comes in gains the host's name, so no answer can name a
/// file of this machine; each that goes out must have that name, so none is mistaken for the host's.
class Codec {
public:
    /// The answering end.
    Codec() = default;
    Codec(std::string machine, std::string home, int64_t firstId)
        : machine_(std::move(machine)), home_(std::move(home)), firstId_(firstId) {}

    template <class Value>
    std::string encode(const Value& value) const {
        return toMessagePack(pack(value));
    }

    template <class Value>
    Value decode(std::string_view bytes) const {
        return unpack<Value>(fromMessagePack(bytes));
    }

    template <class Value>
    Value unpack(const Packed& packed) const {
        return take(packed, As<Value>());
    }

    /// It gains the host's name, as its message spells paths without.
    Finding decodeFailure(std::string_view bytes) const;

    bool canSend(const fs::path& path) const;
    /// As the answering end spells it.
    std::string spelledThere(const fs::path& path) const;

private:
    template <class Value>
    using As = std::type_identity<Value>;

    static void expect(bool isMet, std::string_view what) {
        if (!isMet) throw Malformed("expected {}, and found another kind of value", what);
    }

    static Packed pack(std::monostate /*nothing*/) { return nullptr; }
    static Packed pack(const std::string& text) { return text; }
    static Packed pack(std::string_view text) { return text; }
    static Packed pack(const std::vector<double>& values);
    Packed pack(const fs::path& path) const { return spelledThere(path); }
    Packed pack(CheckpointId id) const;
    Packed pack(const Finding& finding) const;

    static std::monostate take(const Packed& /*packed*/, As<std::monostate> /*as*/) { return {}; }
    static bool take(const Packed& packed, As<bool> as);
    static double take(const Packed& packed, As<double> as);
    static std::string take(const Packed& packed, As<std::string> as);
    static std::vector<double> take(const Packed& packed, As<std::vector<double>> as);
    fs::path take(const Packed& packed, As<fs::path> as) const;
    CheckpointId take(const Packed& packed, As<CheckpointId> as) const;
    Finding take(const Packed& packed, As<Finding> as) const;

    template <class Value>
    Packed pack(const Value& value) const {
        if constexpr (std::is_arithmetic_v<Value>) {
            return value;
        } else if constexpr (std::is_enum_v<Value>) {
            return static_cast<int>(value);
        } else if constexpr (requires { value.begin(); }) {
            Packed::array_t items;
            for (const auto& item : value) items.push_back(pack(item));
            return items;
        } else if constexpr (requires { *value; }) {
            return value ? pack(*value) : Packed();
        } else if constexpr (requires { std::tuple_size<Value>::value; }) {
            Packed::array_t items;
            std::apply([&](const auto&... item) { (items.push_back(this->pack(item)), ...); }, value);
            return items;
        } else {
            return pack(fieldsOf(value));
        }
    }

    template <class Value>
    Value take(const Packed& packed, As<Value> /*as*/) const {
        if constexpr (std::is_integral_v<Value>) {
            const bool fits = packed.is_number_unsigned()
                                  ? std::in_range<Value>(packed.get<uint64_t>())
                                  : packed.is_number_integer() && std::in_range<Value>(packed.get<int64_t>());
            expect(fits, "a whole number within its range");
            return packed.get<Value>();
        } else if constexpr (std::is_enum_v<Value>) {
            constexpr auto kHighest = static_cast<unsigned>(kLast<Value>.value());
            const auto number = unpack<unsigned>(packed);
            expect(number <= kHighest, "one of an enum's choices");
            return static_cast<Value>(number);
        } else if constexpr (requires { std::tuple_size<Value>::value; }) {
            return takeFields<Value, Value>(packed, std::make_index_sequence<std::tuple_size_v<Value>>());
        } else {
            using Fields = decltype(fieldsOf(std::declval<Value>()));
            return takeFields<Value, Fields>(packed, std::make_index_sequence<std::tuple_size_v<Fields>>());
        }
    }

    template <class Value, class Fields, size_t... Place>
    Value takeFields(const Packed& packed, std::index_sequence<Place...> /*places*/) const {
        expect(packed.is_array() && packed.size() == sizeof...(Place),
               "an array with one value for each field");
        return Value{unpack<std::remove_cvref_t<std::tuple_element_t<Place, Fields>>>(packed[Place])...};
    }

    template <class Item>
    std::vector<Item> take(const Packed& packed, As<std::vector<Item>> /*as*/) const {
        expect(packed.is_array(), "an array");
        std::vector<Item> items;
        for (const Packed& item : packed) items.push_back(unpack<Item>(item));
        return items;
    }

    template <class Key, class Item>
    std::map<Key, Item> take(const Packed& packed, As<std::map<Key, Item>> /*as*/) const {
        const auto pairs = unpack<std::vector<std::pair<Key, Item>>>(packed);
        return {pairs.begin(), pairs.end()};
    }

    template <class Item>
    std::optional<Item> take(const Packed& packed, As<std::optional<Item>> /*as*/) const {
        return packed.is_null() ? std::nullopt : std::optional(unpack<Item>(packed));
    }

    template <class Item>
    std::shared_ptr<const Item> take(const Packed& packed, As<std::shared_ptr<const Item>> /*as*/) const {
        return packed.is_null() ? nullptr : std::make_shared<const Item>(unpack<Item>(packed));
    }

    std::string machine_;
    std::string home_;
    int64_t firstId_ = 0;
};

}  // namespace lens::remote
