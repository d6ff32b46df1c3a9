// Where a frame lies in a model's input, and so the way back to source pixels.
#pragma once

#include "pipeline/frame.h"
#include "pipeline/result.h"

namespace sightd {

struct Mapping {
  Size source;
  Size input;

  // The whole frame was resized to `scaled`, with its corner at (left, top) of the input. Those are
  // positive where it was padded, and negative where it was cropped.
  Size scaled;
  int left = 0;
  int top = 0;

  // A box in input pixels, as source pixels clipped to the frame.
  Box to_source(const Box& box) const;

  // A point in input pixels, as source pixels. It is not clipped.
  Point locate(Point point) const;

  // Input pixels for each source pixel.
  float scale_x() const { return static_cast<float>(scaled.width) / source.width; }
  float scale_y() const { return static_cast<float>(scaled.height) / source.height; }

  bool operator==(const Mapping&) const = default;
};

}  // namespace sightd
