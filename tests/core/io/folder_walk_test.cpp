#include "core/io/folder_walk.h"

#include "core/base/text.h"
#include "tests/support/helpers.h"

namespace lens::testing {

class FolderWalkTest : public QObject {
    Q_OBJECT

    /// The names of the folders visited; it does not go into `shunned`, and cannot read `closed`.
    static std::string walked(WalkBounds most, std::string_view shunned = {}, std::string_view closed = {}) {
        const Scratch scratch;
        for (const char* folder : {"top/a/a1/a2", "top/b/b1", "top/.hidden/h1"})
            fs::create_directories(scratch / folder);
        writeFile(scratch / "top/file", "");

        Job job;
        std::vector<std::string> names;
        walkFolders(scratch / "top", most, job, [&](const fs::path& folder) {
            names.push_back(folder.filename());
            if (names.back() == closed) throw Malformed("it is closed");
            return names.back() != shunned;
        });
        return separatedBy(names, " ");
    }

private slots:
    void nearFoldersComeFirst() { QCOMPARE(walked({.depth = 9, .folders = 99}), "top a b a1 b1 a2"); }

    void itKeepsToItsBounds() {
        QCOMPARE(walked({.depth = 1, .folders = 99}), "top a b");
        QCOMPARE(walked({.depth = 9, .folders = 4}), "top a b a1");
    }

    void itGoesOnBesideAFolderThatIsLeftOut() {
        QCOMPARE(walked({.depth = 9, .folders = 99}, "a"), "top a b b1");
        QCOMPARE(walked({.depth = 9, .folders = 99}, {}, "a"), "top a b b1");
    }
};

const bool kFolderWalkTest = addSuite<FolderWalkTest>(__FILE__);

}  // namespace lens::testing

#include "folder_walk_test.moc"
