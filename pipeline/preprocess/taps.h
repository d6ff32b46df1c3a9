// The weights that resize one axis, with OpenCV's geometry: pixel centres lie at half-integers, the
// edge pixels repeat, and only `area` averages more pixels as it shrinks. Pure functions.
#pragma once

#include <cstdint>
#include <vector>

#include "pipeline/preprocess/options.h"

namespace sightd {

// `source` pixels are resized to `scaled`, of which `count` are wanted, from `skip` on.
struct Axis {
  int source = 0;
  int scaled = 0;
  int skip = 0;
  int count = 0;
};

// Output i is the sum over t < taps of weights[i * taps + t] * sample[starts[i] + t]. All of those
// samples exist.
struct Taps {
  int taps = 0;
  std::vector<int32_t> starts;
  std::vector<float> weights;
};

// With a `shift`, one sample stands for 2^shift pixels. The result is that of repeating each sample
// and then resizing, which is how decoders treated the chroma of the frames that models learn from.
Taps make_taps(Filter filter, const Axis& axis, int shift);

// The same taps in the order of RowKernels::resample, for samples that lie `step` apart.
Taps group_by_lanes(const Taps& taps, int step);

}  // namespace sightd
