#include "plugins/cpu_neon/micro/declarations.h"

namespace sightd::cpu::SIGHTD_ISA {
namespace {

constexpr int row_multiple() {
  int multiple = 1;
  for (const int rows : kTileRows) {
    const int step = multiple;
    while (multiple % rows != 0) {
      multiple += step;
    }
  }
  return multiple;
}

}  // namespace

constexpr Kernels kKernels{
    .isa = SIGHTD_ISA_NAME,
    .lanes = kLanes,
    .panel_vectors = kPanelVectors,
    .row_multiple = row_multiple(),
    .gemm = gemm,
    .depthwise = depthwise,
    .max_pool = max_pool,
    .sum_pool = sum_pool,
    .resize = resize,
    .binary = binary,
    .activate = activate_rows,
    .interleave = interleave,
    .copy = copy,
    .reduce_columns = reduce_columns,
    .reduce_rows = reduce_rows,
    .softmax = softmax,
    .layer_norm = layer_norm,
};

}  // namespace sightd::cpu::SIGHTD_ISA
