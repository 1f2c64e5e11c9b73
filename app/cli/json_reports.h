#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "core/values/checkpoint_info.h"
#include "core/values/diff.h"
#include "core/values/history.h"
#include "core/values/overview.h"

namespace lens::cli {

using Json = nlohmann::ordered_json;
/// A finding's message, with its remedies in a front end's own words.
using Wording = std::string (*)(const Finding& finding);

/// With a line break at its end, and with a negative indent no other.
std::string textOf(const Json& report, int indent = 2);

/// Scripts depend on these fields: add to them, but never rename or remove one.
Json inspectionAsJson(const CheckpointInfo& checkpoint, const std::vector<TensorInfo>& listed,
                      Wording wording);
Json checkAsJson(const CheckpointInfo& checkpoint, const Findings& findings, Wording wording);
Json statsAsJson(const CheckpointInfo& checkpoint, const std::vector<TensorInfo>& listed,
                 const Overview& overview, Wording wording);
Json diffAsJson(const Diff& diff, Wording wording);
Json historyAsJson(const History& history, Wording wording);
Json findingAsJson(const Finding& finding, Wording wording);
Json findingsAsJson(const Findings& findings, Wording wording);
Json measuresAsJson(const std::string& name, const TensorMeasures& measures);

}  // namespace lens::cli
