// Connected regions in a map of scores. Pure functions.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "pipeline/frame.h"
#include "pipeline/result.h"

namespace sightd {

struct ScoreMap {
  std::span<const float> values;  // Row by row.
  Size size;
};

// Visits, from the top, each group of pixels above `threshold` that touch at sides or corners, for
// as long as `visit` returns true. It is given the two ends of each of the group's runs of pixels.
void for_each_region(const ScoreMap& map, float threshold,
                     const std::function<bool(const std::vector<Point>&)>& visit);

// The mean of the pixels in a convex quad and on its outline, with its corners rounded down.
float mean_inside(const ScoreMap& map, Quad quad);

}  // namespace sightd
