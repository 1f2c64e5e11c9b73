#pragma once

#include "core/formats/json.h"
#include "tests/support/helpers.h"

namespace lens::testing {

/// A copy of one of the saves in tests/data/fsdp. Its truth stays behind, where no export can take it.
class TorchSave {
public:
    explicit TorchSave(const std::string& name);

    /// Of those that have a truth.
    static std::vector<std::string> names();

    const fs::path& root() const { return root_; }
    /// What truth.json says to open.
    fs::path path() const { return root_ / facts_.value("checkpoint", ""); }
    fs::path out() const { return scratch_ / "out"; }
    const Json& facts() const { return facts_; }
    fs::path truth(const std::string& stem = "truth") const { return original_ / (stem + ".safetensors"); }

    /// Exports to an emptied `out()`, and returns what is wrong with it, or the refusal.
    std::string faultOfExport(ExportOptions options = {}, const std::string& stem = "truth") const;
    std::string refusal(ExportOptions options = {}) const;

private:
    Scratch scratch_;
    fs::path original_;
    fs::path root_;
    Json facts_ = Json::object();
};

/// Throws if the file does not have that text.
void replaceInFile(const fs::path& file, std::string_view before, std::string_view after);

}  // namespace lens::testing
