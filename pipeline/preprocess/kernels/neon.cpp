// For AArch64, and for ARMv7 with NEON.
#include <arm_neon.h>

#include "base/tensor.h"
#include "pipeline/preprocess/kernels/row_loops.h"

namespace sightd {
namespace {

struct Lanes {
  struct Vector {
    float32x4_t low;
    float32x4_t high;
  };

  static Vector splat(float value) { return {vdupq_n_f32(value), vdupq_n_f32(value)}; }

  static Vector multiply_add(Vector a, Vector b, Vector c) {
#if defined(__aarch64__)
    return {vfmaq_f32(c.low, a.low, b.low), vfmaq_f32(c.high, a.high, b.high)};
#else
    return {vmlaq_f32(c.low, a.low, b.low), vmlaq_f32(c.high, a.high, b.high)};
#endif
  }

  static Vector min(Vector a, Vector b) {
    return {vminq_f32(a.low, b.low), vminq_f32(a.high, b.high)};
  }

  static Vector max(Vector a, Vector b) {
    return {vmaxq_f32(a.low, b.low), vmaxq_f32(a.high, b.high)};
  }

  static Vector load(const float* from) { return {vld1q_f32(from), vld1q_f32(from + 4)}; }

  static Vector gather_bytes(const uint8_t* row, const int32_t* at) {
    uint8x8_t bytes = vld1_dup_u8(row + at[0]);
    bytes = vld1_lane_u8(row + at[1], bytes, 1);
    bytes = vld1_lane_u8(row + at[2], bytes, 2);
    bytes = vld1_lane_u8(row + at[3], bytes, 3);
    bytes = vld1_lane_u8(row + at[4], bytes, 4);
    bytes = vld1_lane_u8(row + at[5], bytes, 5);
    bytes = vld1_lane_u8(row + at[6], bytes, 6);
    bytes = vld1_lane_u8(row + at[7], bytes, 7);
    const uint16x8_t shorts = vmovl_u8(bytes);
    return {vcvtq_f32_u32(vmovl_u16(vget_low_u16(shorts))),
            vcvtq_f32_u32(vmovl_u16(vget_high_u16(shorts)))};
  }

  static float32x4_t shuffle_four(const uint8_t* window, const int32_t* at) {
    const uint8x16_t index = vreinterpretq_u8_s32(vld1q_s32(at));
#if defined(__aarch64__)
    const uint8x16_t bytes = vqtbl2q_u8({{vld1q_u8(window), vld1q_u8(window + 16)}}, index);
#else
    const uint8x8x4_t table{
        {vld1_u8(window), vld1_u8(window + 8), vld1_u8(window + 16), vld1_u8(window + 24)}};
    const uint8x16_t bytes =
        vcombine_u8(vtbl4_u8(table, vget_low_u8(index)), vtbl4_u8(table, vget_high_u8(index)));
#endif
    return vcvtq_f32_u32(vreinterpretq_u32_u8(bytes));
  }

  static Vector shuffle_bytes(const uint8_t* low, const uint8_t* high, const int32_t* at) {
    return {shuffle_four(low, at), shuffle_four(high, at + 4)};
  }

  static void store(Vector value, float* to) {
    vst1q_f32(to, value.low);
    vst1q_f32(to + 4, value.high);
  }

  static void store_bytes(Vector value, uint8_t* to) {
    vst1_u8(to, vmovn_u16(vcombine_u16(vmovn_u32(vcvtq_u32_f32(value.low)),
                                       vmovn_u32(vcvtq_u32_f32(value.high)))));
  }

  static void store_halves(Vector value, uint16_t* to) {
#if defined(__aarch64__)
    vst1q_u16(to, vreinterpretq_u16_f16(vcvt_high_f16_f32(vcvt_f16_f32(value.low), value.high)));
#else
    // The conversion instructions are optional on ARMv7.
    float lanes[kRowLanes];
    store(value, lanes);
    for (int lane = 0; lane < kRowLanes; ++lane) {
      to[lane] = float_to_half(lanes[lane]);
    }
#endif
  }
};

}  // namespace

constinit const RowKernels kNeonRowKernels = RowLoops<Lanes>::table("neon");

}  // namespace sightd
