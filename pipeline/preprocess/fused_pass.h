// The preprocess of frames of one size and format: its tables, and the loop over the input's rows.
// For one thread at a time.
//
// Each row is blended from the few source rows that it needs, resampled across, and only then
// converted to RGB. Both steps are linear, so the order doesn't show, and colour is converted for
// the input's pixels alone. No picture is made on the way.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "pipeline/mapping.h"
#include "pipeline/pixel_layout.h"
#include "pipeline/preprocess/input_layout.h"
#include "pipeline/preprocess/kernels/row_kernels.h"
#include "pipeline/preprocess/taps.h"

namespace sightd {

class FusedPass {
 public:
  FusedPass(const RowKernels& kernels, const PreprocessOptions& options, const InputLayout& input,
            const Image& example);

  // True for an image with the example's size, format and colours.
  bool suits(const Image& image) const;

  const Mapping& mapping() const { return mapping_; }

  void run(const Image& image, std::byte* tensor);

 private:
  using Rows = std::array<std::vector<float>, 3>;

  void resize_row(const Image& image, int row);
  void color_row();
  void store_row(const Rows& channels, int y, std::byte* tensor);

  const RowKernels& kernels_;
  InputLayout input_;
  Image example_;  // Its planes are never read.
  PixelLayout pixels_;
  Mapping mapping_;
  Axis columns_;
  Axis rows_;
  ColorTransform color_;
  std::array<Taps, 3> down_;    // For each plane.
  std::array<Taps, 3> across_;  // For each component.

  Rows blended_;     // A source row of each plane.
  Rows components_;  // The picture's part of an input row, in the source's colours.
  Rows channels_;    // A whole input row.
  Rows padding_;     // A whole input row outside the picture.
  std::vector<float> interleaved_;
};

}  // namespace sightd
