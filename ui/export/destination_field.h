#pragma once

#include <QComboBox>

#include "ui/export/path_field.h"

namespace lens::ui {

/// Where an export goes. It keeps up with the other options.
class DestinationField : public PathField {
public:
    /// `usual` is the folder for the whole model as it was trained.
    DestinationField(ServicePtr service, std::filesystem::path usual);

    /// For a checkpoint on a host, a choice between there and here, which the form must adopt. Else null.
    QComboBox* where() { return where_; }
    /// The preview follows each key, and must not log in to every host that is half typed.
    void refuseOtherHosts() const;

    /// Ends the usual folder's name in that, unless the user has chosen another path. It signals no change.
    void followSuffix(const std::string& suffix);
    /// A format that is always one file, and so has an extension, gets one in the folder; another gives the
    /// folder back.
    void followFormat(std::string_view extension);

private:
    void offerBothMachines();
    std::filesystem::path usualPath() const;

    std::filesystem::path beside_;  // the checkpoint
    std::filesystem::path usual_;
    QComboBox* where_ = nullptr;
    std::string suffix_;
};

}  // namespace lens::ui
