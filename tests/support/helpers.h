#pragma once

#include <QTemporaryDir>
#include <map>

#include "core/base/error.h"
#include "core/export/exporter.h"
#include "core/layouts/open.h"
#include "tests/support/suites.h"
#include "tests/support/synthetic.h"

/// For the checks below, which return what is wrong and so are empty when all is well.
#define VERIFY_NO_FAULT(check)                                  \
    do {                                                        \
        const std::string verifiedFault = (check);              \
        QVERIFY2(verifiedFault.empty(), verifiedFault.c_str()); \
    } while (false)

/// That a text, or the Error of `errorOf`, has all these parts.
#define VERIFY_SAYS(text, ...) VERIFY_NO_FAULT(lens::testing::missingParts(text, {__VA_ARGS__}))

namespace lens::testing {

constexpr const char* kRank1 = "bf16_zero_pp_rank_1_mp_rank_00_optim_states.pt";

fs::path testData(const fs::path& relative);
fs::path realCheckpoint(const std::string& name);

class Scratch {
public:
    fs::path operator/(const fs::path& relative) const {
        return fs::path(folder_.path().toStdString()) / relative;
    }
    /// A copy of a real checkpoint, to damage.
    fs::path copyOf(const std::string& checkpoint, const std::string& as = "copy") const;

private:
    QTemporaryDir folder_;
};

CheckpointPtr opened(const fs::path& path, const OpenOptions& options = {});
ExportResult exportNow(const fs::path& path, const ExportOptions& options, int threads = 0);

std::vector<double> valuesOf(const Source& source);
SourcePtr sourceOf(const Shape& shape, const Values& values);
/// The same values but one.
Values planted(Values values, int64_t index, float value);
void writeFile(const fs::path& path, std::string_view content);
/// The lowest bit of that byte, in place.
void flipBit(const fs::path& path, int64_t offset);
void saveWeights(const fs::path& path, const Parameters& parameters);

/// Every file and folder below, hidden ones too, with its bytes; empty for no folder.
using Snapshot = std::map<std::string, std::string>;
Snapshot snapshotOf(const fs::path& folder);

/// The message as the command line words it, or "nothing was thrown".
std::string errorOf(const std::function<void()>& action);
/// What was thrown, as data.
std::optional<Finding> refusalOf(const std::function<void()>& action);
std::string exportError(const fs::path& path, const ExportOptions& options);

/// One line for each finding: its severity, code, message and tensors.
std::string textOf(const Findings& findings);

std::string missingParts(const std::string& text, std::initializer_list<std::string_view> parts);

/// Names, shapes, dtypes and values against a file that Python wrote, with floats cast to `dtype`.
std::string faultAgainst(const fs::path& written, const fs::path& truth, DType dtype = DType::F32,
                         double tolerance = 0);
std::string faultAgainst(const Checkpoint& checkpoint, const Parameters& expected);
/// Against a file that has them as "NAME:exp_avg" and "NAME:exp_avg_sq".
std::string faultInMoments(const Checkpoint& checkpoint, const fs::path& truth);

}  // namespace lens::testing
