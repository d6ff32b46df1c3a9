// This instruction set's microkernels. kernels.h has their contracts.
#pragma once

#include "plugins/cpu_neon/vector/vector.h"

namespace sightd::cpu::SIGHTD_ISA {

constexpr int kPanelVectors = sizeof kTileRows / sizeof kTileRows[0];

void gemm(const GemmArguments& args);
void depthwise(const DepthwiseArguments& args);
void max_pool(const WindowRow& row);
void sum_pool(const WindowRow& row, const float* scales, float row_scale);
void resize(const ResizeArguments& args);
void binary(Arithmetic kind, const ElementArguments& args);
void activate_rows(const ElementArguments& args);
void interleave(const ElementArguments& args);
void copy(const CopyArguments& args);
void reduce_columns(Arithmetic kind, const ElementArguments& args, float scale);
void reduce_rows(Arithmetic kind, const ElementArguments& args, float scale);
void softmax(const ElementArguments& args);
void layer_norm(const ElementArguments& args, const float* scale, const float* bias, float epsilon);

}  // namespace sightd::cpu::SIGHTD_ISA
