#include "plugins/cpu_neon/steps/panels.h"

namespace sightd::cpu {

Panels::Panels(const Kernels& kernels, int64_t columns, int64_t depth)
    : gemm_(kernels.gemm), depth_(depth) {
  const int64_t vectors = Chunks{columns, kernels.lanes}.count();
  const int64_t count = Chunks{vectors, kernels.panel_vectors}.count();
  Index first = 0;
  for (int64_t i = 0; i < count; ++i) {
    const Index width = (vectors / count + (i < vectors % count ? 1 : 0)) * kernels.lanes;
    panels_.push_back({first, std::min<Index>(width, columns - first), width});
    first += width;
  }
}

void Panels::pack(const Tensor& weights, const Tensor& bias, int64_t first, float* packed) const {
  const int64_t inputs = weights.type().shape[1];
  const int64_t taps = depth_ / inputs;
  for (const Panel& panel : panels_) {
    const float* source = weights.as<float>() + (first + panel.first) * depth_;
    std::copy_n(bias.as<float>() + first + panel.first, panel.columns, packed);
    packed += panel.width;
    for (int64_t input = 0; input < inputs; ++input) {
      for (int64_t tap = 0; tap < taps; ++tap, ++source) {
        float* row = packed + (tap * inputs + input) * panel.width;
        for (Index column = 0; column < panel.columns; ++column) {
          row[column] = source[column * depth_];
        }
      }
    }
    packed += depth_ * panel.width;
  }
}

void Panels::multiply(GemmArguments args, const float* packed, int64_t first, int64_t end) const {
  float* const output = args.output.data;
  const float* const residual = args.residual.data;
  for (int64_t index = first; index < end; ++index) {
    const Panel& panel = panels_[index];
    args.columns = panel.columns;
    args.panel = packed + panel.first * (depth_ + 1);
    args.output.data = output + panel.first;
    args.residual.data = residual == nullptr ? nullptr : residual + panel.first;
    gemm_(args);
  }
}

}  // namespace sightd::cpu
