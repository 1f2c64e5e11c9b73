#pragma once

#include <QFile>
#include <QString>
#include <filesystem>
#include <string_view>

namespace lens::ui {

inline QString toQt(std::string_view text) {
    return QString::fromUtf8(text.data(), std::ssize(text));
}

inline QString fromPath(const std::filesystem::path& path) {
    return QFile::decodeName(path.c_str());
}

inline std::filesystem::path toPath(const QString& text) {
    return QFile::encodeName(text).toStdString();
}

/// A tooltip guesses whether its text is HTML, so a name from a file goes in escaped.
inline QString asTooltip(const QString& text) {
    return "<p style='white-space:pre'>" + text.toHtmlEscaped() + "</p>";
}

inline QString formatValue(double value, int digits = 6) {
    return qIsNaN(value) ? "NaN" : QString::number(value, 'g', digits).replace("inf", "Inf");
}

}  // namespace lens::ui
