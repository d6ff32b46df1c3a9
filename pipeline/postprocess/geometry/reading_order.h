// The order in which lines of text are read. A pure function.
#pragma once

#include <vector>

#include "pipeline/result.h"

namespace sightd {

// Row by row from the top, and from the left in each row, allowing for a tilted page. Every line
// must have a quad.
void sort_for_reading(std::vector<Object>& lines);

}  // namespace sightd
