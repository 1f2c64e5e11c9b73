#include "ui/export/destination_field.h"

#include <QDir>

#include "core/base/error.h"
#include "core/values/address.h"
#include "ui/bridge/strings.h"

namespace lens::ui {

DestinationField::DestinationField(ServicePtr service, std::filesystem::path usual)
    : PathField(std::move(service), tr("Export to")), beside_(std::move(usual)), usual_(beside_) {
    edit().setText(fromPath(usual_));
    if (isRemote(beside_)) offerBothMachines();
}

void DestinationField::offerBothMachines() {
    enum { kThere, kHere };
    where_ = new QComboBox;
    where_->setObjectName("where");
    where_->addItems({tr("On %1; it goes on if the connection drops").arg(toQt(machineOf(beside_))),
                      tr("To this computer; it resumes if interrupted")});
    connect(where_, &QComboBox::currentIndexChanged, this, [this](int choice) {
        usual_ = choice == kThere ? beside_ : toPath(QDir::homePath()) / beside_.filename();
        if (isRemote(path()) != (choice == kThere)) edit().setText(fromPath(usualPath()));
    });
    connect(&edit(), &QLineEdit::textChanged, this,
            [this] { where_->setCurrentIndex(isRemote(path()) ? kThere : kHere); });
}

void DestinationField::refuseOtherHosts() const {
    if (!isRemote(path()) || (isRemote(beside_) && machineOf(path()) == machineOf(beside_))) return;
    throw Error(
        Code::OtherHost,
        "The window exports to this computer, or on the checkpoint's own host. The command line also exports "
        "to any other.");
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
