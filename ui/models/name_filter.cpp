#include "ui/models/name_filter.h"

#include <algorithm>

namespace lens::ui {

NameFilter::NameFilter(const QString& text) {
    static const QRegularExpression kWildcard(R"([*?]|\[.+\])");
    static const QRegularExpression kOuterDots(R"(^\.|\.$)");
    for (QString word : text.split(' ', Qt::SkipEmptyParts)) {
        if (!word.contains(kWildcard)) {
            words_ << word;
            continue;
        }
        const QString glob = QRegularExpression::wildcardToRegularExpression(
            word.remove(kOuterDots), QRegularExpression::UnanchoredWildcardConversion);
        const QRegularExpression pattern(R"((^|\.))" + glob + R"(($|\.))",
                                         QRegularExpression::CaseInsensitiveOption);
        if (pattern.isValid()) {
            globs_ << pattern;
        } else {
            words_ << word;
        }
    }
}

bool NameFilter::passes(const QString& name, const QString& marks) const {
    const auto hasWord = [&](const QString& word) {
        return name.contains(word, Qt::CaseInsensitive) || marks.contains(word, Qt::CaseInsensitive);
    };
    return std::ranges::all_of(words_, hasWord) &&
           std::ranges::all_of(globs_,
                               [&name](const QRegularExpression& glob) { return name.contains(glob); });
}

}  // namespace lens::ui
