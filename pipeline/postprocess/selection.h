// Checks postprocess options against a model. Callable from any thread.
#pragma once

#include "pipeline/postprocess/family.h"

namespace sightd {

// Refuses values out of range, a number of labels other than `classes`, and unknown class names.
Selection make_selection(const PostprocessOptions& options, int classes);

}  // namespace sightd
