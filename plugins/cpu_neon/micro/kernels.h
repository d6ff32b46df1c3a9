// The microkernels, as the drivers under steps/ see them: one table for each instruction set.
//
// Each touches exactly the elements that its arguments describe, and nothing beside them. An output
// may be written twice, so it must not overlap an input unless its comment allows that. Strides
// count floats.
#pragma once

#include <cstddef>
#include <cstdint>

#include "plugins/graph/ir/activation.h"

namespace sightd::cpu {

using Index = std::ptrdiff_t;
using graph::Activation;
using graph::Arithmetic;

template <typename Float>
struct Rows {
  Float* data = nullptr;
  Index stride = 0;
};

using InputRows = Rows<const float>;
using OutputRows = Rows<float>;

// output = activation(input x panel + bias), plus a residual.
//
// A row of the input is made of `segments` runs of `depth` floats, which is how a convolution's
// window lies in memory. The panel is a whole number of vectors wide: first the bias, then a row of
// weights for each float of the input's row.
struct GemmArguments {
  Index rows = 0;
  Index columns = 0;
  InputRows input;
  const int32_t* row_offsets = nullptr;  // If set, replaces the input's stride.
  const int32_t* segment_offsets = nullptr;
  Index segments = 1;
  Index depth = 0;
  const float* panel = nullptr;
  OutputRows output;
  InputRows residual;
  bool residual_first = false;
  Activation activation;
};

// One output row of a window that slides over an image. Its rows are pixels.
struct WindowRow {
  InputRows input;  // At the first row of the window that lies inside the image.
  Index row_step = 0;
  Index window_rows = 0;  // Those inside the image.
  Index input_width = 0;
  Index output_width = 0;
  Index channels = 0;
  Index kernel = 0;
  Index stride = 0;
  Index dilation = 0;
  Index pad = 0;
  OutputRows output;
};

// The weights have a block for each vector of channels: the bias, then the taps. The last block
// overlaps the one before it, if there is one, rather than being partial.
struct DepthwiseArguments {
  WindowRow row;
  const float* weights = nullptr;
  Index block_size = 0;
  Index first_tap = 0;
  Activation activation;
};

// One output row of a resize. With two taps, it blends `upper` and `lower`.
struct ResizeArguments {
  InputRows upper;
  const float* lower = nullptr;
  float lower_weight = 0;
  Index taps = 1;
  const int32_t* index = nullptr;
  const float* weight = nullptr;
  Index output_width = 0;
  Index channels = 0;
  OutputRows output;
};

// The output may be the very same elements as an input.
struct ElementArguments {
  Index rows = 1;
  Index columns = 0;
  InputRows a;
  InputRows b;
  OutputRows output;
  bool a_is_one_a_row = false;
  bool b_is_one_a_row = false;
  Activation activation;
};

// Moves four-byte elements of any type.
struct CopyArguments {
  Index rows = 0;
  Index columns = 0;
  InputRows source;
  OutputRows target;
  Index source_step = 1;  // From one column to the next.
  Index target_step = 1;
};

struct Kernels {
  const char* isa;
  int lanes;
  int panel_vectors;  // In the widest panel.
  int row_multiple;   // A number of rows that every tile divides.

  void (*gemm)(const GemmArguments&);
  void (*depthwise)(const DepthwiseArguments&);
  void (*max_pool)(const WindowRow&);
  // Multiplies the sum at output x by scales[x] * row_scale.
  void (*sum_pool)(const WindowRow&, const float* scales, float row_scale);
  void (*resize)(const ResizeArguments&);

  void (*binary)(Arithmetic, const ElementArguments&);
  void (*activate)(const ElementArguments&);
  void (*interleave)(const ElementArguments&);  // `columns` of each input.
  void (*copy)(const CopyArguments&);

  // With kAdd, kMin or kMax, and then times `scale`. One result for each column, or for each row.
  void (*reduce_columns)(Arithmetic, const ElementArguments&, float scale);
  void (*reduce_rows)(Arithmetic, const ElementArguments&, float scale);
  void (*softmax)(const ElementArguments&);
  void (*layer_norm)(const ElementArguments&, const float* scale, const float* bias, float epsilon);
};

namespace portable {
extern const Kernels kKernels;
}
namespace avx2 {
extern const Kernels kKernels;
}
namespace neon {
extern const Kernels kKernels;
}

}  // namespace sightd::cpu
