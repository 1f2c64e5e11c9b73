#include <unordered_map>
#include <utility>

#include "core/base/limits.h"
#include "core/formats/pickle.h"
#include "core/formats/pickle_machine.h"

namespace lens::pickle {
namespace {

static_assert(limits::kPickleBytes <= 1 << 28 && limits::kPickleValues < 1 << 28, "a size must fit its node");

class DocumentBuilder {
public:
    explicit DocumentBuilder(Document& document) : document_(document) {}

    NodeId number(Kind kind, int64_t bits) {
        if (std::in_range<uint32_t>(bits)) return addNode(kind, bits);
        document_.wideNumbers.push_back(bits);
        return addNode(kind, std::ssize(document_.wideNumbers) - 1, 1);
    }

    NodeId text(Kind kind, std::string_view text) {
        const int64_t start = std::ssize(document_.texts);
        if (start + std::ssize(text) >= limits::kPickleBytes) throw Nonsense{"holds too much text"};
        document_.texts += text;
        return addNode(kind, start, text.size());
    }

    NodeId tuple(std::span<const NodeId> items) {
        const int64_t start = std::ssize(document_.tupleItems);
        document_.tupleItems.insert(document_.tupleItems.end(), items.begin(), items.end());
        return addNode(Kind::Tuple, start, items.size());
    }

    NodeId container(Kind kind) { return addContainer(kind, {.keyed = kind == Kind::Dict}); }

    NodeId global(std::string_view module, std::string_view name) {
        // Few classes are named, but perhaps once for each tensor, so their texts are shared.
        const auto [known, isNew] =
            globals_.try_emplace(fmt::format("{}.{}", module, name), std::ssize(document_.texts));
        if (isNew) return text(Kind::Global, known->first);
        return addNode(Kind::Global, known->second, known->first.size());
    }

    NodeId object(Making making, NodeId callee, NodeId arguments) {
        Document::Container object{.callee = callee, .arguments = arguments, .making = making};
        if (valueOf(callee).className() == "collections.OrderedDict") {
            object.keyed = true;
            // Python 2 passed the pairs to the constructor.
            for (const Value& pair : valueOf(arguments).at(0).items()) {
                copiedValues_ += 2;
                if (copiedValues_ > limits::kPickleValues)
                    throw Nonsense{fmt::format("is past the limit of {} values", limits::kPickleValues)};
                itemsOf(object).push_back(pair.at(0).id());
                itemsOf(object).push_back(pair.at(1).id());
            }
        }
        return addContainer(Kind::Object, object);
    }

    NodeId persistentId(NodeId id) {
        return document_.persistentIds.emplace_back(addNode(Kind::PersistentId, id));
    }

    void fill(NodeId id, std::span<const NodeId> items, bool keyed) {
        Document::Container& target = containerAt(id);
        if (valueOf(id).kind() == Kind::Object && document_.itemLists[target.itemList].empty())
            target.keyed = keyed;
        if (target.keyed != keyed) throw Nonsense{"mixes up a list and a dict"};
        std::vector<NodeId>& held = itemsOf(target);
        held.insert(held.end(), items.begin(), items.end());
    }

    void build(NodeId id, NodeId state) { containerAt(id).state = state; }

    std::optional<std::string_view> textOf(NodeId id) const { return valueOf(id).text(); }

private:
    NodeId addNode(Kind kind, int64_t payload, size_t size = 0) {
        document_.nodes.push_back(
            Document::Node{kind, static_cast<uint32_t>(size), static_cast<uint32_t>(payload)});
        return static_cast<NodeId>(document_.nodes.size() - 1);
    }

    NodeId addContainer(Kind kind, Document::Container container) {
        document_.containers.push_back(container);
        return addNode(kind, std::ssize(document_.containers) - 1);
    }

    Document::Container& containerAt(NodeId id) {
        const Document::Node& node = document_.nodes[id];
        if (node.kind < Kind::List || node.kind > Kind::Object)
            throw Nonsense{"fills something that is not a container"};
        return document_.containers[node.payload];
    }

    std::vector<NodeId>& itemsOf(Document::Container& container) {
        if (container.itemList == 0) {
            container.itemList = static_cast<uint32_t>(document_.itemLists.size());
            document_.itemLists.emplace_back();
        }
        return document_.itemLists[container.itemList];
    }

    Value valueOf(NodeId id) const { return {document_, id}; }

    Document& document_;
    int64_t copiedValues_ = 0;
    std::unordered_map<std::string, int64_t> globals_;  // where each name lies in the texts
};

}  // namespace

std::unique_ptr<const Document> parse(std::string_view bytes) {
    auto document = std::make_unique<Document>();
    Input input(bytes);
    DocumentBuilder builder(*document);
    document->root = Machine(input, builder, limits::kPickleValues).run();
    document->bytesParsed = input.position();
    return document;
}

}  // namespace lens::pickle
