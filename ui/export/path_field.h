#pragma once

#include <QLineEdit>
#include <QPushButton>

#include "core/service/service.h"

namespace lens::ui {

/// A path to type, with a button to browse for it.
class PathField : public QWidget {
    Q_OBJECT

public:
    /// `title` is that of the file dialog. The service lists a host's folders.
    PathField(ServicePtr service, QString title);

    /// From now on, a plain path means one on that machine.
    void keepOn(std::string machine) { machine_ = std::move(machine); }

    QLineEdit& edit() { return *edit_; }
    /// With a leading ~ expanded, as a shell would.
    std::filesystem::path path() const;
    /// The same, but absolute, so that the shown command means the same in any folder.
    std::filesystem::path anchoredPath() const;
    /// From now on browses for a file to write, with that extension; for a folder if it is empty.
    void setFileExtension(const QString& extension) { extension_ = extension; }
    const QString& fileExtension() const { return extension_; }
    void browse();

private:
    ServicePtr service_;
    std::string machine_;
    QString title_;
    QString extension_;
    QLineEdit* edit_ = new QLineEdit;
};

}  // namespace lens::ui
