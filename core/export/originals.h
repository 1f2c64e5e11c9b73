#pragma once

#include "core/export/plan.h"

namespace lens {

/// What an export is made from, and so must never replace.
struct Originals {
    static Originals of(const ExportPlan& plan);

    /// Follows links.
    bool include(const fs::path& file) const;

    std::vector<FileIdentity> files;
    std::vector<fs::path> folders;  // the step's own, and its run's
    /// Another machine may share a disk with this one, under other device numbers. So its files are told by
    /// their sizes and times.
    bool areElsewhere = false;
};

/// They are looked for only if something would be replaced.
using FindOriginals = std::function<Originals()>;

}  // namespace lens
