#include <numeric>

#include "core/model/nodes.h"
#include "core/model/value_reader.h"
#include "tests/support/helpers.h"

namespace lens::testing {

/// Random trees of nodes, against the same operations done element by element in memory.
class NodesTest : public QObject {
    Q_OBJECT

    struct Case {
        SourcePtr source;
        std::vector<float> expected;
    };

    static int64_t flatIndex(const Shape& position, const Shape& shape) {
        int64_t index = 0;
        for (size_t axis = 0; axis < shape.size(); ++axis) index = index * shape[axis] + position[axis];
        return index;
    }

    template <class ValueAt>
    static Case caseOf(SourcePtr source, ValueAt valueAt) {
        std::vector<float> expected;
        for (int64_t i = 0; i < source->count(); ++i)
            expected.push_back(valueAt(unravel(i, source->shape())));
        return {std::move(source), expected};
    }

    int64_t below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }

    /// The storage counts upwards, so an element's value is its place there.
    Case randomView(const Shape& shape) {
        StoredTensor view = StoredTensor::contiguous(storage_, DType::F32, shape);
        view.offset = below(100);
        if (below(2) == 0)
            std::ranges::generate(view.strides, [this] { return below(3) == 0 ? below(2) : below(40); });
        return caseOf(stored(view), [&](const Shape& at) {
            return static_cast<float>(
                std::inner_product(at.begin(), at.end(), view.strides.begin(), view.offset));
        });
    }

    Case randomCase(const Shape& shape, int depth) {
        if (depth == 0) return randomView(shape);
        const auto axis = static_cast<size_t>(below(std::ssize(shape)));
        Shape other = shape;
        if (below(2) == 0) {
            const int64_t first = below(3);
            other[axis] += first + below(3);
            const Case whole = randomCase(other, depth - 1);
            return caseOf(slice(whole.source, axis, {first, shape[axis]}), [&](Shape at) {
                at[axis] += first;
                return whole.expected[flatIndex(at, other)];
            });
        }
        Shape rest = shape;
        rest[axis] -= other[axis] = below(shape[axis] + 1);
        const Case left = randomCase(other, depth - 1);
        const Case right = randomCase(rest, depth - 1);
        return caseOf(concat({left.source, right.source}, axis), [&](Shape at) {
            if (at[axis] < other[axis]) return left.expected[flatIndex(at, other)];
            at[axis] -= other[axis];
            return right.expected[flatIndex(at, rest)];
        });
    }

    std::mt19937 random_{1};
    Scratch scratch_;
    StoragePtr storage_;

private slots:
    void initTestCase() {
        std::vector<float> counting(3'000'000);
        std::iota(counting.begin(), counting.end(), 0.0F);
        const int64_t bytes = std::ssize(counting) * 4;
        writeFile(scratch_ / "counting",
                  {reinterpret_cast<const char*>(counting.data()), static_cast<size_t>(bytes)});
        storage_ = std::make_shared<Storage>(openInput(scratch_ / "counting"), "0", Range{0, bytes});
    }

    void anyRangeOfAnyTreeMatchesMemory() {
        ValueReader reader;
        for (int round = 0; round < 400; ++round) {
            Shape shape(1 + below(3));
            std::ranges::generate(shape, [this] { return 1 + below(6); });
            const Case sample = randomCase(shape, static_cast<int>(below(4)));
            const int64_t first = below(sample.source->count());
            for (const Range range :
                 {sample.source->whole(), Range{first, below(sample.source->count() - first + 1)}}) {
                QVERIFY(std::ranges::equal(reader.values<float>(*sample.source, range),
                                           std::span(sample.expected).subspan(range.first, range.count)));
                int64_t visited = 0;
                sample.source->visitParts(range, [&](const Part& part) {
                    visited += part.first >= range.first && part.last < range.end() ? part.count : 0;
                });
                QCOMPARE(visited, range.count);
            }
        }
    }

    void anyPickOfAnyTreeMatchesMemory() {
        ValueReader reader;
        for (int round = 0; round < 400; ++round) {
            Shape shape(1 + below(3));
            std::ranges::generate(shape, [this] { return 1 + below(6); });
            if (round % 10 == 0) shape.back() = 1100 + below(2000);  // so that some runs are far apart
            const Case whole = randomCase(shape, static_cast<int>(below(3)));
            std::vector<Pick> picks;
            for (const int64_t size : shape) {
                Pick pick{.first = below(2) * below(size), .step = below(2) == 0 ? 1 : 1 + below(3)};
                if (below(4) == 0) pick.step = -pick.step;
                const int64_t most = 1 + (pick.step > 0 ? size - 1 - pick.first : -pick.first) / pick.step;
                pick.count = below(2) == 0 ? most : 1 + below(most);
                picks.push_back(pick);
            }
            const Case part = caseOf(picked(whole.source, picks), [&](Shape at) {
                for (size_t axis = 0; axis < at.size(); ++axis)
                    at[axis] = picks[axis].first + at[axis] * picks[axis].step;
                return whole.expected[flatIndex(at, shape)];
            });
            const int64_t first = below(part.source->count());
            for (const Range range :
                 {part.source->whole(), Range{first, below(part.source->count() - first + 1)}}) {
                QVERIFY(std::ranges::equal(reader.values<float>(*part.source, range),
                                           std::span(part.expected).subspan(range.first, range.count)));
            }
        }
    }

    void aPickOutsideItsAxisIsRefused() {
        const SourcePtr row = randomView({5}).source;
        for (const Pick pick :
             {Pick{5, 1}, {-1, 1}, {0, 6}, {0, -1}, {1, 3, 2}, {1, 3, -1}, {0, 2, 0}, {0, 2, INT64_MAX}})
            VERIFY_SAYS(errorOf([&] { picked(row, {pick}); }), "does not lie within a tensor of 5");
        QVERIFY(refusalOf([&] { picked(row, {{0, 5}, {0, 1}}); }));
        QCOMPARE(picked(row, {{9, 0}})->count(), 0);
    }

    void aTransposedViewTooWideToReadWhole() {
        const SourcePtr view = stored({storage_, DType::F32, {1500, 2000}, {1, 1500}, 0});
        ValueReader reader;
        const auto values = reader.values<float>(*view, {1990, 4000});
        for (int64_t i = 0; i < 4000; ++i)
            QCOMPARE(values[i],
                     static_cast<float>(flatIndex({(1990 + i) % 2000, (1990 + i) / 2000}, {2000, 1500})));
    }

    /// Large enough for several tiles, and for gaps that are skipped.
    void anyRangeOfAPermutedViewMatchesItsStrides() {
        ValueReader reader;
        for (int round = 0; round < 60; ++round) {
            Shape shape(2 + below(3));
            std::ranges::generate(shape, [this] { return 1 + below(6); });
            shape[below(std::ssize(shape))] = 1 + below(300);
            shape[below(std::ssize(shape))] = 1 + below(2'000'000 / 4 / elementCount(shape));

            std::vector<size_t> order(shape.size());
            std::iota(order.begin(), order.end(), 0);
            std::ranges::shuffle(order, random_);
            StoredTensor view{storage_, DType::F32, shape, Shape(shape.size()), below(100)};
            const size_t thinned = order[below(std::ssize(shape))];
            int64_t stride = 1;
            for (const size_t axis : order) {
                view.strides[axis] = axis == thinned ? stride * below(5) : stride;
                stride = std::max(stride, view.strides[axis] * shape[axis]);
            }
            view.validate();

            const int64_t first = below(elementCount(shape));
            const Range range{first, 1 + below(elementCount(shape) - first)};
            const auto values = reader.values<float>(*stored(view), range);
            const auto stepFrom = [&](int64_t i) { return range.count - i > 40 ? 1 + below(40) : 1; };
            for (int64_t i = 0; i < range.count; i += stepFrom(i)) {
                const Shape at = unravel(first + i, shape);
                QCOMPARE(static_cast<int64_t>(values[i]),
                         std::inner_product(at.begin(), at.end(), view.strides.begin(), view.offset));
            }
        }
    }

    void anyRangeOfATransposedStackMatchesMemory() {
        ValueReader reader;
        for (int round = 0; round < 200; ++round) {
            const int64_t least = round < 3 ? 300 : 1;  // the large ones take several strips
            const Shape shape{1 + below(4), least + below(40), least + below(40)};
            const Case stack = randomCase(shape, static_cast<int>(below(3)));
            const Case turned = caseOf(transposed(stack.source), [&](const Shape& at) {
                return stack.expected[flatIndex({at[0], at[2], at[1]}, shape)];
            });
            QVERIFY(std::ranges::equal(reader.values<float>(*turned.source, turned.source->whole()),
                                       turned.expected));
            const int64_t first = below(turned.source->count());
            const Range range{first, below(turned.source->count() - first + 1)};
            QVERIFY(std::ranges::equal(reader.values<float>(*turned.source, range),
                                       std::span(turned.expected).subspan(range.first, range.count)));
        }
    }

    void onlyRangesThatTouchALossAreLost() {
        const SourcePtr joined = concat(
            {randomView({4}).source,
             missing(std::make_shared<Loss>(Loss{Code::MissingRank, "rank 1 is gone"}), DType::F32, {4})},
            0);
        QVERIFY(excerpt(joined, 1, {3})->firstLoss() == nullptr);
        QCOMPARE(refusalOf([&] { valuesOf(*excerpt(joined, 1, {4})); }).value().message, "rank 1 is gone");
    }
};

const bool kNodesTest = addSuite<NodesTest>(__FILE__);

}  // namespace lens::testing

#include "nodes_test.moc"
