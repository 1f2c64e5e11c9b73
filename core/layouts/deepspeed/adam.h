#pragma once

#include "core/layouts/deepspeed/saved_run.h"
#include "core/model/adam_record.h"

namespace lens::deepspeed {

ReadAdamRecord adamRecordOf(const SavedRun& run);

}  // namespace lens::deepspeed
