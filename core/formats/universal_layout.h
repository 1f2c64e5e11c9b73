// The files of a universal checkpoint, as Shardlens writes it:
//
//     latest_universal                                 the tag
//     TAG/mp_rank_00_model_states.pt                   the step, the scheduler and the client state
//     TAG/zero_pp_rank_0_mp_rank_00_model_states.pt    the same, under the name that stage 3 reads
//     TAG/untrained.pt                                 frozen parameters and buffers
//     TAG/zero/optimizer_state.pt                      the groups' settings, and our record of the tensors
//     TAG/zero/NAME/fp32.pt, exp_avg.pt, exp_avg_sq.pt, step.pt

#pragma once

#include <array>
#include <optional>

#include "core/base/finding.h"
#include "core/values/tensor_info.h"

namespace lens {

constexpr std::string_view kLatestUniversalFile = "latest_universal";
constexpr std::string_view kUniversalSettingsFile = "zero/optimizer_state.pt";
constexpr std::string_view kUntrainedFile = "untrained.pt";
constexpr std::string_view kUniversalStepStem = "step";
constexpr std::array<std::string_view, 2> kUniversalModelStems{"mp_rank_00_model_states",
                                                               "zero_pp_rank_0_mp_rank_00_model_states"};

std::string_view universalStemOf(State state);
/// Below the tag's folder.
std::string universalFileName(std::string_view parameter, std::string_view stem);
/// Stages 1 and 2 crash on a tensor without dimensions.
Shape universalShapeOf(const Shape& parameter);

bool isUniversalFolderName(std::string_view parameter);
/// Whether "TAG/..." names a file that a universal checkpoint may have, ours or DeepSpeed's.
bool isNameInUniversalTag(std::string_view name);

/// What DeepSpeed's loader does without, but opening the checkpoint needs.
struct UniversalRecord {
    static constexpr std::string_view kKey = "shardlens";  // in the settings

    struct Member {
        std::string name;
        Shape shape;
        DType dtype = DType::F32;
        TensorKind kind = TensorKind::Parameter;
        int group = -1;     // without one it is untrained, or an alias
        std::string owner;  // of an alias
    };

    /// Throws Malformed.
    static UniversalRecord parse(std::string_view text);
    std::string text() const;

    std::optional<int> zeroStage;  // of the run, if it was DeepSpeed's
    std::optional<DType> precision;
    bool isStoredByName = false;  // so tied names have data of their own
    std::vector<Member> members;
    Findings gaps;  // what the run's own checkpoint lacked
};

}  // namespace lens
