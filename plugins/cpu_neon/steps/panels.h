// Weights in the order that the gemm microkernel reads them: panels of a few vectors of columns,
// each with its bias first.
#pragma once

#include "plugins/cpu_neon/steps/step.h"

namespace sightd::cpu {

// How the columns of one matrix divide into panels. Their widths differ by at most one vector, so
// an odd channel count wastes less than a vector and leaves no narrow, slow panel.
class Panels {
 public:
  struct Panel {
    Index first = 0;  // Column.
    Index columns = 0;
    Index width = 0;  // The columns, rounded up to whole vectors.
  };

  Panels(const Kernels& kernels, int64_t columns, int64_t depth);

  int64_t count() const { return std::ssize(panels_); }
  const Panel& operator[](int64_t index) const { return panels_[index]; }
  int64_t size() const { return (panels_.back().first + panels_.back().width) * (depth_ + 1); }

  // Packs output channels, from `first` on, of O x I x H x W weights. Rows go by tap, then by
  // input.
  void pack(const Tensor& weights, const Tensor& bias, int64_t first, float* packed) const;

  // Runs `args`, whose output and residual start at column 0, for the panels [first, end).
  void multiply(GemmArguments args, const float* packed, int64_t first, int64_t end) const;

 private:
  void (*gemm_)(const GemmArguments&);
  int64_t depth_;
  std::vector<Panel> panels_;
};

// For a row of the input that is one run of floats.
inline constexpr int32_t kOneSegment = 0;

}  // namespace sightd::cpu
