#include <random>

#include "core/model/nodes.h"
#include "core/model/value_reader.h"
#include "tests/support/helpers.h"

namespace lens::testing {

/// Tensors made of random boxes. Each element's value is its flat index in the whole.
class TilingTest : public QObject {
    Q_OBJECT

    struct Tile {
        Shape corner;
        Shape shape;

        bool holds(const Shape& position) const {
            for (size_t axis = 0; axis < corner.size(); ++axis) {
                if (position[axis] < corner[axis] || position[axis] >= corner[axis] + shape[axis])
                    return false;
            }
            return true;
        }
    };

    class Tiles final : public BoxList {
    public:
        Tiles(Shape whole, std::vector<Tile> tiles) : whole_(std::move(whole)), tiles_(std::move(tiles)) {}

        std::vector<Box> boxes() const override {
            std::vector<Box> boxes;
            boxes.reserve(tiles_.size());
            for (const Tile& tile : tiles_) boxes.push_back({tile.corner, tile.shape});
            return boxes;
        }

        SourcePtr valuesOf(size_t box) const override {
            return sourceOf(tiles_[box].shape, [this, box](int64_t index) {
                const Shape position = unravel(index, tiles_[box].shape);
                int64_t inWhole = 0;
                for (size_t axis = 0; axis < whole_.size(); ++axis)
                    inWhole = inWhole * whole_[axis] + tiles_[box].corner[axis] + position[axis];
                return static_cast<float>(inWhole);
            });
        }

        bool isLost(size_t /*box*/) const override { return false; }

    private:
        Shape whole_;
        std::vector<Tile> tiles_;
    };

    static SourcePtr joined(const Shape& shape, const std::vector<Tile>& tiles, LossPtr cause = nullptr) {
        return boxed(DType::F32, shape, std::make_shared<Tiles>(shape, tiles), std::move(cause));
    }

    static std::string faultOf(const Shape& shape, const std::vector<Tile>& tiles) {
        try {
            joined(shape, tiles);
        } catch (const Malformed& fault) {
            return fault.what();
        }
        return {};
    }

    static bool countsUpwards(const Source& source, Range range) {
        ValueReader reader;
        int64_t expected = range.first;
        return std::ranges::all_of(reader.values<double>(source, range),
                                   [&](double value) { return value == static_cast<double>(expected++); });
    }

    static int64_t coverOf(const Shape& position, const std::vector<Tile>& tiles) {
        return std::ranges::count_if(tiles, [&](const Tile& tile) { return tile.holds(position); });
    }

    int64_t below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }

    Shape randomShape() {
        Shape shape(1 + below(4));
        std::ranges::generate(shape, [this] { return 1 + below(7); });
        return shape;
    }

    /// Any box is cut again along any axis, also at its very edge, which leaves an empty one.
    std::vector<Tile> randomTiles(const Shape& shape) {
        std::vector<Tile> tiles{{Shape(shape.size()), shape}};
        for (int64_t cuts = below(16); cuts > 0; --cuts) {
            Tile& front = tiles[below(std::ssize(tiles))];
            Tile back = front;
            const int64_t axis = below(std::ssize(shape));
            front.shape[axis] = below(front.shape[axis] + 1);
            back.corner[axis] += front.shape[axis];
            back.shape[axis] -= front.shape[axis];
            tiles.push_back(back);
        }
        std::ranges::shuffle(tiles, random_);
        return tiles;
    }

    std::mt19937 random_{1};

private slots:
    void anyRangeOfAnyTilingIsRead() {
        for (int round = 0; round < 500; ++round) {
            const Shape shape = randomShape();
            const SourcePtr tensor = joined(shape, randomTiles(shape));
            const int64_t first = below(tensor->count());
            QVERIFY(countsUpwards(*tensor, tensor->whole()));
            QVERIFY(countsUpwards(*tensor, {first, 1 + below(tensor->count() - first)}));
            QVERIFY(tensor->firstLoss() == nullptr);
        }
    }

    void boxesAreAcceptedExactlyIfEachElementIsInOne() {
        int refused = 0;
        for (int round = 0; round < 2000; ++round) {
            const Shape shape = randomShape();
            std::vector<Tile> tiles = randomTiles(shape);
            Tile& changed = tiles[below(std::ssize(tiles))];
            int64_t& number = (below(2) == 0 ? changed.corner : changed.shape)[below(std::ssize(shape))];
            number = std::max<int64_t>(0, number + below(5) - 2);
            if (below(8) == 0) tiles.push_back(tiles.front());

            int64_t elements = 0;
            for (const Tile& tile : tiles) elements += elementCount(tile.shape);
            bool isTiling = elements == elementCount(shape);
            for (int64_t i = 0; isTiling && i < elements; ++i)
                isTiling = coverOf(unravel(i, shape), tiles) == 1;
            QCOMPARE(faultOf(shape, tiles).empty(), isTiling);
            refused += isTiling ? 0 : 1;
        }
        QVERIFY(refused > 200 && refused < 1800);
    }

    void aHoleWithACauseCostsOnlyItsOwnElements() {
        const auto cause = std::make_shared<const Loss>(Code::MissingRank, "A file is missing.");
        for (int round = 0; round < 100; ++round) {
            const Shape shape = randomShape();
            std::vector<Tile> tiles = randomTiles(shape);
            tiles.pop_back();
            const SourcePtr tensor = joined(shape, tiles, cause);
            for (int probe = 0; probe < 10; ++probe) {
                const int64_t at = below(tensor->count());
                if (coverOf(unravel(at, shape), tiles) == 1) {
                    QVERIFY(countsUpwards(*tensor, {at, 1}));
                } else {
                    VERIFY_SAYS(errorOf([&] { countsUpwards(*tensor, {at, 1}); }), "A file is missing");
                }
            }
        }
    }

    void boxesNeedNotComeFromStraightCuts() {
        const std::vector<Tile> pinwheel{
            {{0, 0}, {1, 2}}, {{0, 2}, {2, 1}}, {{2, 1}, {1, 2}}, {{1, 0}, {2, 1}}, {{1, 1}, {1, 1}}};
        QVERIFY(countsUpwards(*joined({3, 3}, pinwheel), {0, 9}));
    }

    void aScalarHasOneBoxAndAnEmptyTensorNeedsNone() {
        QVERIFY(countsUpwards(*joined({}, {{{}, {}}}), {0, 1}));
        VERIFY_SAYS(faultOf({}, {}), "hole");
        QCOMPARE(joined({0, 3}, {})->count(), 0);
    }

    void aMisfitSaysWhere() {
        VERIFY_SAYS(faultOf({4, 6}, {{{0, 0}, {4, 2}}, {{0, 2}, {3, 4}}}), "hole at [3, 2]");
        VERIFY_SAYS(faultOf({4}, {{{0}, {3}}, {{2}, {2}}}), "at [0]", "at [2]", "overlap");
        VERIFY_SAYS(faultOf({4}, {{{0}, {3}}, {{3}, {2}}}), "at [3] lies outside");
    }
};

const bool kTilingTest = addSuite<TilingTest>(__FILE__);

}  // namespace lens::testing

#include "tiling_test.moc"
