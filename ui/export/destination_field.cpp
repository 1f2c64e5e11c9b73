#include "ui/export/destination_field.h"

#include "ui/bridge/strings.h"

namespace lens::ui {

DestinationField::DestinationField(std::filesystem::path usual)
    : PathField(tr("Export to")), usual_(std::move(usual)) {
    edit().setText(fromPath(usual_));
}

std::filesystem::path DestinationField::usualPath() const {
    const std::filesystem::path folder = usual_.native() + suffix_;
    return fileExtension().isEmpty() ? folder : folder / toPath("model" + fileExtension());
}

void DestinationField::followSuffix(const std::string& suffix) {
    if (suffix == suffix_) return;
    const bool wasUsual = path() == usualPath();
    suffix_ = suffix;
    const QSignalBlocker quiet(edit());
    if (wasUsual) edit().setText(fromPath(usualPath()));
}

void DestinationField::followFormat(std::string_view extension) {
    const std::string earlier = fileExtension().toStdString();
    setFileExtension(toQt(extension));
    std::filesystem::path next = path();
    if (extension == earlier || next.empty()) return;

    if (!earlier.empty() && next.extension() == earlier)
        next =
            next.stem() == "model" && next.has_parent_path() ? next.parent_path() : next.replace_extension();
    if (!extension.empty() && next.extension() != extension) next /= "model" + std::string(extension);
    edit().setText(fromPath(next));
}

}  // namespace lens::ui
