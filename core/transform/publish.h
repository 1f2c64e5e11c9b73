#pragma once

#include "core/transform/target_model.h"

namespace lens {

/// Gives the tensors the names and shapes of the published model. What neither the table nor the base bears
/// out keeps its live name, with a note.
Transform publishNames(const TargetModel& model);

/// The same by all of the class's rules, for comparing.
StateDict allPublished(StateDict items, const Architecture& architecture, const Json& config);

/// The items, in either spelling, as `other` spells them: live or published.
StateDict spelledLike(StateDict items, const ShapesByName& other, const Architecture& architecture,
                      const Json& config);

}  // namespace lens
