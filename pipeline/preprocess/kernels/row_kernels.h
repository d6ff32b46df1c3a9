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

// Channel c = terms[c] . (a, b, c, 1), for a pixel's components a, b and c.
struct ColorTransform {
  float terms[3][4] = {};
};

// Loading bytes one by one is most of the work. So where each four lanes find theirs within
// kWindowBytes of each other, that window is loaded and shuffled instead.
constexpr int kWindowBytes = 32;
constexpr int32_t kOnlyLowByte =
    ~0x3f3f3fff;  // A shuffle's index that gives zeros above that byte.

struct ByteOffsets {
  const int32_t* lanes = nullptr;    // Into the row; or into the window, plus kOnlyLowByte.
  const int32_t* windows = nullptr;  // Into the row, one for each four lanes; or null.
};

// Which pixels of a source row make up each output. The arrays are padded to whole groups of
// kRowLanes outputs, and ordered by group, then tap, then lane.
struct ColumnTaps {
  int outputs = 0;
  int taps = 0;
  ByteOffsets luma;    // For the first component.
  ByteOffsets chroma;  // For the other two.
  const float* weights = nullptr;
};

struct RowKernels {
  const char* name;

  // Converts the pixels that the taps name, clamps them to 0..255, and sums them by their weights.
  void (*sample)(const uint8_t* const components[3], const ColumnTaps& columns,
                 const ColorTransform& color, float* const channels[3]);

  // out = base + weight * row. `out` may be `base`.
  void (*add_weighted)(const float* base, const float* row, float weight, int count, float* out);

  // row = clamp(row, 0, 255) * gain + bias
  void (*normalise)(float* row, float gain, float bias, int count);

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
