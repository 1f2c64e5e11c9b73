#include "core/formats/pickle_copy.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include "core/base/limits.h"

namespace lens::pickle {
namespace {

bool isStoredTensor(Value value) {
    return value.kind() == Kind::Object && (value.className() == "torch._utils._rebuild_tensor_v2" ||
                                            value.className() == "torch._utils._rebuild_tensor_v3");
}

bool isTrustedByTorch(std::string_view name) {
    static const RE2 kTrusted(
        R"(collections\.(OrderedDict|Counter)|(builtins|__builtin__)\.(set|complex|bytearray))"
        R"(|_codecs\.encode|torch\.(Size|device|b?float\d+|u?int\d+|bool))"
        R"(|torch\._utils\._rebuild_parameter)");
    return RE2::FullMatch(name, kTrusted);
}

/// Python saves these values as a call, though the call only makes the value.
bool makesAValue(Value call) {
    static const RE2 kMaker(
        R"((builtins|__builtin__)\.(frozenset|range|xrange|slice|bytes|getattr)|copy_?reg\._reconstructor)"
        R"(|(collections|datetime|pathlib|decimal|fractions)\.[\w.]+|functools\.partial|_?operator\.getitem)"
        R"(|types\.SimpleNamespace|numpy\.(dtype|_?core\.multiarray\.(scalar|_reconstruct)))");
    // A member of an enum is saved as its class, called with its value.
    static const RE2 kClass(R"([\w.]+\._?[A-Z]\w*)");
    static const RE2 kActsOnTheSystem(R"((subprocess|os|posix|nt|_?io|_?ctypes|logging|\w+file|\w+lib)\..*)");
    const std::string_view name = call.className();
    const bool isEnum = call.arguments().size() == 1 && RE2::FullMatch(name, kClass) &&
                        !RE2::FullMatch(name, kActsOnTheSystem);
    return isEnum || isTrustedByTorch(name) || RE2::FullMatch(name, kMaker);
}

std::optional<std::string> obstacleAt(Value value, bool mayHoldParameters) {
    if (value.kind() == Kind::PersistentId) return "a bare storage";
    if (value.kind() != Kind::Object) return std::nullopt;
    const std::string_view name = value.className();
    const bool isParameter = name.starts_with("torch._utils._rebuild_parameter");
    if (isParameter && !(mayHoldParameters && isTrustedByTorch(name))) return "a module's parameters";
    if (value.making() == Making::New || (value.making() == Making::Call && makesAValue(value)))
        return std::nullopt;
    return fmt::format("a call of {}", name.empty() ? "a function" : name);
}

void addParts(Value value, std::vector<Value>& parts) {
    if (value.kind() == Kind::Object)
        parts.insert(parts.end(), {value.callee(), value.arguments(), value.state()});
    for (const Value& item : value.items()) parts.push_back(item);
    for (const auto& [key, item] : value.entries()) parts.insert(parts.end(), {key, item});
}

}  // namespace

std::optional<std::string> Survey::obstacleIn(Value value, bool mayHoldParameters) {
    std::unordered_set<NodeId> seen;
    std::vector<Value> tensors;
    std::set<std::string> classes;
    for (std::vector<Value> open{value}; !open.empty();) {
        const Value next = open.back();
        open.pop_back();
        // Values that are turned down may share their parts, and so multiply the work.
        ++visits_;
        if (visits_ > limits::kPickleValues)
            throw Malformed("it is past the limit of {} values", limits::kPickleValues);
        if (accepted_.contains(next.id()) || !seen.insert(next.id()).second) continue;
        if (isStoredTensor(next)) {
            tensors.push_back(next);
            continue;
        }
        if (auto obstacle = obstacleAt(next, mayHoldParameters)) return obstacle;
        if (next.kind() == Kind::Global && !isTrustedByTorch(next.className()))
            classes.emplace(next.className());
        if (next.kind() == Kind::Bytes) classes.emplace("bytes");
        addParts(next, open);
    }
    accepted_.merge(seen);
    classes_.merge(classes);
    tensors_.insert(tensors_.end(), tensors.begin(), tensors.end());
    return std::nullopt;
}

void Copier::copy(Value value) {
    if (const auto slot = slots_.find(value.id()); slot != slots_.end()) {
        writer_.recall(slot->second);
        return;
    }
    ++depth_;
    if (depth_ > limits::kNesting) throw Malformed("it is past the depth limit of {}", limits::kNesting);
    if (hooks_.writeTensor && isStoredTensor(value)) {
        hooks_.writeTensor(value);
        slots_[value.id()] = writer_.remember();
    } else {
        create(value);
        slots_[value.id()] = writer_.remember();  // before its parts, which may lead back to it
        fill(value);
    }
    --depth_;
}

void Copier::create(Value value) {
    const auto copyItems = [&] {
        writer_.op(Op::Mark);
        for (const Value& item : value.items()) copy(item);
    };
    switch (value.kind()) {
        case Kind::None: writer_.op(Op::None); break;
        case Kind::PersistentId:
            if (!hooks_.writeStorage) throw Malformed("it has a tensor where a plain value belongs");
            hooks_.writeStorage(value);
            break;
        case Kind::Bool: writer_.op(value.isTrue() ? Op::NewTrue : Op::NewFalse); break;
        case Kind::Int: writer_.integer(*value.integer()); break;
        case Kind::BigInt: writer_.bigInteger(value.bytes()); break;
        case Kind::Float: writer_.number(*value.number()); break;
        case Kind::Text: writer_.text(*value.text()); break;
        case Kind::Bytes: writer_.bytes(value.bytes()); break;
        case Kind::List: writer_.op(Op::EmptyList); break;
        case Kind::Dict: writer_.op(Op::EmptyDict); break;
        case Kind::Global: {
            const std::string_view name = value.className();
            writer_.global(name.substr(0, name.rfind('.')), name.substr(name.rfind('.') + 1));
            break;
        }
        case Kind::Tuple:
            copyItems();
            writer_.op(Op::Tuple);
            break;
        case Kind::Set:
            writer_.global("builtins", "set");
            copyItems();
            writer_.op(Op::Tuple).op(Op::Tuple1).op(Op::Reduce);
            break;
        case Kind::Object:
            if (value.making() == Making::Other)
                throw Malformed("its {} is not pickled as torch.save does it", value.className());
            copy(value.callee());
            copy(value.arguments());
            writer_.op(value.making() == Making::New ? Op::NewObj : Op::Reduce);
            break;
    }
}

void Copier::fill(Value value) {
    if (value.kind() == Kind::Tuple || value.kind() == Kind::Set) return;
    for (const Value& item : value.items()) {
        copy(item);
        writer_.op(Op::Append);
    }
    for (const auto& [key, item] : value.entries()) {
        copy(key);
        copy(item);
        writer_.op(Op::SetItem);
    }
    if (value.kind() == Kind::Object && !value.state().isNone()) {
        copy(value.state());
        writer_.op(Op::Build);
    }
}

}  // namespace lens::pickle
