// The vector loops of the preprocess, once for each instruction set. Each works on one row, which
// stays in the first-level cache from one loop to the next. Callable from any thread.
//
// The frame and the tensor are never touched outside the given counts. Rows of floats are the
// caller's scratch memory, and must have room for kRowLanes more elements than their count.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace sightd {

constexpr int kRowLanes = 8;

// Channel c = clamp(matrix[c] . (a, b, c, 1), 0, 255) * gain[c] + bias[c], for components a, b, c.
struct ColorTransform {
  int channels = 3;
  float matrix[3][4] = {};
  float gain[3] = {};
  float bias[3] = {};
};

struct RowKernels {
  const char* name;

  // out[x] = the sum over t of weights[t] * first[t * stride + x]
  void (*blend_rows)(const uint8_t* first, ptrdiff_t stride, const float* weights, int taps,
                     int count, float* out);

  // out[x] = the sum over t of weight(x, t) * row[starts[x] + t * step]. `starts` is padded to
  // whole groups of kRowLanes outputs, and `weights` is ordered by group, then tap, then lane.
  void (*resample)(const float* row, int step, const int32_t* starts, const float* weights,
                   int taps, int count, float* out);

  void (*transform)(const ColorTransform& color, const float* const* components, int count,
                    float* const* channels);

  // Bytes are rounded and saturated.
  void (*store_float32)(const float* row, int count, void* out);
  void (*store_float16)(const float* row, int count, void* out);
  void (*store_uint8)(const float* row, int count, void* out);
};

// Those that this CPU can run, the fastest first.
std::vector<const RowKernels*> supported_row_kernels();

// Each exists only in builds for its architecture.
extern const RowKernels kPortableRowKernels;
extern const RowKernels kAvx2RowKernels;
extern const RowKernels kNeonRowKernels;

}  // namespace sightd
