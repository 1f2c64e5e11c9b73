#pragma once

#include "core/export/plan.h"

namespace lens {

/// Adds config.json and the tokenizer's and processor's files. Returns whether that config ties the head.
bool addModelFolderFiles(ExportPlan& plan, const StateDict& items);

std::string loadingCodeForModelFolder(const std::vector<SideFile>& files, const std::string& folderLiteral);

}  // namespace lens
