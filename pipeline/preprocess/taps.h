// The weights that resize one axis, with OpenCV's geometry: pixel centres lie at half-integers, the
// edge pixels repeat, and only `area` averages more pixels as it shrinks. Pure functions.
#pragma once

#include <cstdint>
#include <vector>

#include "pipeline/pixel_layout.h"
#include "pipeline/preprocess/kernels/row_kernels.h"
#include "pipeline/preprocess/options.h"

namespace sightd {

// Keys' kernel, with the constant that OpenCV and PyTorch use, for a distance from 0 to 2.
constexpr double cubic_weight(double distance) {
  constexpr double kA = -0.75;
  if (distance <= 1) {
    return ((kA + 2) * distance - (kA + 3)) * distance * distance + 1;
  }
  return ((kA * distance - 5 * kA) * distance + 8 * kA) * distance - 4 * kA;
}

// `source` pixels are resized to `scaled`, of which `count` are wanted, from `skip` on.
struct Axis {
  int source = 0;
  int scaled = 0;
  int skip = 0;
  int count = 0;
};

// Output i is the sum over t < taps of weights[i * taps + t] * pixel[starts[i] + t]. All of those
// pixels exist.
struct Taps {
  int taps = 0;
  std::vector<int32_t> starts;
  std::vector<float> weights;
};

Taps make_taps(Filter filter, const Axis& axis);

// The taps across a row, laid out for the row kernels. A chroma sample serves every pixel that it
// covers, as it does in OpenCV's and FFmpeg's usual conversions.
class ColumnTable {
 public:
  ColumnTable(const Taps& taps, const PixelLayout& pixels);

  ColumnTaps view() const;

 private:
  struct Offsets {
    void use_windows_if_they_fit();
    ByteOffsets view() const { return {lanes.data(), windows.empty() ? nullptr : windows.data()}; }

    std::vector<int32_t> lanes;
    std::vector<int32_t> windows;
  };

  int outputs_;
  int taps_;
  Offsets luma_;
  Offsets chroma_;
  std::vector<float> weights_;
};

}  // namespace sightd
