#pragma once

#include <memory>

#include "core/export/inputs.h"
#include "core/export/output_formats.h"
#include "core/transform/state_dict.h"

namespace lens {

/// An index, config or tokenizer file: new content, or a copy.
struct SideFile {
    std::string name;  // at most one folder deep
    std::string content;
    fs::path copyOf;
    int64_t bytes = 0;

    static SideFile with(std::string_view name, const std::string& content) {
        return {.name = std::string(name), .content = content, .bytes = std::ssize(content)};
    }
};

/// What a package puts beside the weights.
struct Extras {
    std::vector<SideFile> files;
    Findings findings;
    std::string loadingCode;      // Python; by default, the format's own loader
    bool configTiesHead = false;  // so that a loader restores a head that is left out
};

/// What the files of an export are called, and what goes with them. This base is a folder of bare weights.
class Package {
public:
    virtual ~Package() = default;

    /// The name of the weights, if they are one file.
    virtual std::string weightsName(const OutputFormat& format) const;
    virtual bool mayBeSharded() const { return true; }
    /// Whether a file of that name is of an earlier export of this kind, in any format, and so must go.
    virtual bool supersedes(const std::string& name) const;
    /// Files that may stay in the folder, although a loader would prefer them to the export or add them to
    /// it.
    virtual std::vector<std::string_view> rivals() const { return {}; }

    virtual Extras extrasFor(const ExportInputs& /*inputs*/, const ExportOptions& /*options*/,
                             const StateDict& /*items*/) const {
        return {};
    }
};

/// One file that the user named, an adapter, a model folder, or bare weights.
std::shared_ptr<const Package> packageFor(const ExportOptions& options, bool isSingleFile);

/// A path as a string in Python.
std::string pythonLiteral(const fs::path& path);

}  // namespace lens
