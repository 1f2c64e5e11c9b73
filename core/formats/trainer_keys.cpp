#include "core/formats/trainer_keys.h"

#include <re2/re2.h>

namespace lens {

bool isDeepSpeedsKey(std::string_view key) {
    static const RE2 kKey(
        "module|buffer_names|optimizer|param_shapes|frozen_param_(shapes|fragments)|shared_params"
        "|lr_scheduler|data_sampler|random_ltd|(sparse|csr)_tensor_module_names|num_experts"
        "|(skipped|global)_steps|global_samples|[dm]p_world_size|ds_(config|version|autoep_layers)"
        "|checkpoint_parallel_dimensions|universal_checkpoint_info");
    return RE2::FullMatch(key, kKey);
}

}  // namespace lens
