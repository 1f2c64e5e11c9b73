#pragma once

#include "ui/widgets/path_field.h"

namespace lens::ui {

/// Where an export goes. It keeps up with the other options.
class DestinationField : public PathField {
public:
    /// `usual` is the folder for the whole model as it was trained.
    explicit DestinationField(std::filesystem::path usual);

    /// Ends the usual folder's name in that, unless the user has chosen another path. It signals no change.
    void followSuffix(const std::string& suffix);
    /// A format that is always one file, and so has an extension, gets one in the folder; another gives the
    /// folder back.
    void followFormat(std::string_view extension);

private:
    std::filesystem::path usualPath() const;

    std::filesystem::path usual_;
    std::string suffix_;
};

}  // namespace lens::ui
