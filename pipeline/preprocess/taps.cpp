#include "pipeline/preprocess/taps.h"

#include <algorithm>
#include <cmath>

#include "pipeline/pixel_layout.h"
#include "pipeline/preprocess/kernels/row_kernels.h"

namespace sightd {
namespace {

// Keys' kernel, with the constant that OpenCV and PyTorch use.
double cubic(double distance) {
  constexpr double kA = -0.75;
  if (distance <= 1) {
    return ((kA + 2) * distance - (kA + 3)) * distance * distance + 1;
  }
  return ((kA * distance - 5 * kA) * distance + 8 * kA) * distance - 4 * kA;
}

// Calls visit(pixel, weight) for the source pixels that make up one output, from left to right.
template <typename Visit>
void for_each_weight(Filter filter, const Axis& axis, int output, Visit visit) {
  const int64_t position = int64_t{axis.skip} + output;
  if (filter == Filter::kArea) {
    // In units of 1/scaled of a source pixel, so that the edges are exact.
    const int64_t begin = position * axis.source;
    const int64_t end = begin + axis.source;
    for (int64_t pixel = begin / axis.scaled; pixel * axis.scaled < end; ++pixel) {
      const int64_t overlap =
          std::min(end, (pixel + 1) * axis.scaled) - std::max(begin, pixel * axis.scaled);
      visit(static_cast<int>(pixel), static_cast<double>(overlap) / axis.source);
    }
    return;
  }
  const double centre = (position + 0.5) * axis.source / axis.scaled - 0.5;
  const int radius = filter == Filter::kBicubic ? 2 : 1;
  const int below = static_cast<int>(std::floor(centre));
  for (int pixel = below - radius + 1; pixel <= below + radius; ++pixel) {
    const double distance = std::abs(pixel - centre);
    const double weight = filter == Filter::kBicubic ? cubic(distance) : 1 - distance;
    if (weight != 0) {
      visit(std::clamp(pixel, 0, axis.source - 1), weight);
    }
  }
}

}  // namespace

Taps make_taps(Filter filter, const Axis& axis, int shift) {
  const int samples = subsampled(axis.source, shift);
  Taps result{.taps = 1, .starts = std::vector<int32_t>(axis.count, samples)};
  for (int output = 0; output < axis.count; ++output) {
    int32_t& start = result.starts[output];
    for_each_weight(filter, axis, output, [&](int pixel, double /*weight*/) {
      start = std::min(start, pixel >> shift);
      result.taps = std::max(result.taps, (pixel >> shift) - start + 1);
    });
  }
  result.weights.resize(static_cast<size_t>(axis.count) * result.taps);
  for (int output = 0; output < axis.count; ++output) {
    int32_t& start = result.starts[output];
    start = std::min(start, samples - result.taps);
    for_each_weight(filter, axis, output, [&](int pixel, double weight) {
      result.weights[output * result.taps + (pixel >> shift) - start] += static_cast<float>(weight);
    });
  }
  return result;
}

Taps group_by_lanes(const Taps& taps, int step) {
  const size_t padded = (taps.starts.size() + kRowLanes - 1) / kRowLanes * kRowLanes;
  Taps grouped{taps.taps, std::vector<int32_t>(padded), std::vector<float>(padded * taps.taps)};
  for (size_t output = 0; output < taps.starts.size(); ++output) {
    grouped.starts[output] = taps.starts[output] * step;
    const size_t lane = output % kRowLanes;
    for (int tap = 0; tap < taps.taps; ++tap) {
      grouped.weights[(output - lane) * taps.taps + tap * kRowLanes + lane] =
          taps.weights[output * taps.taps + tap];
    }
  }
  return grouped;
}

}  // namespace sightd
