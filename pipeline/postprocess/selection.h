// Checks postprocess options against a model. Callable from any thread.
#pragma once

#include "pipeline/postprocess/family.h"

namespace sightd {

// For each label, whether it is one of `names`, which may also be class numbers. No names means
// all. Refuses an unknown name, as a value of `key`.
std::vector<bool> choose_classes(std::span<const std::string> names,
                                 std::span<const std::string> labels, std::string_view key);

// Refuses values out of range, a number of labels other than `classes`, and unknown class names.
Selection make_selection(const PostprocessOptions& options, int classes);

}  // namespace sightd
