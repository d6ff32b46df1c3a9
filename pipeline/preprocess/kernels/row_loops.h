// The row kernels, written once over `Lanes`: kRowLanes floats of one instruction set.
//
// Each instruction set's file defines its Lanes in an unnamed namespace, and nothing here calls an
// inline function from elsewhere. So no code built with wider flags can be shared by the linker.
#pragma once

#include <cstring>

#include "pipeline/preprocess/kernels/row_kernels.h"

namespace sightd {

template <typename Lanes>
struct RowLoops {
  using Vector = typename Lanes::Vector;

  // kTaps is the number of taps where it is known, and else 0.
  template <int kTaps>
  static void blend(const uint8_t* first, ptrdiff_t stride, const float* __restrict weights,
                    int taps, int count, float* __restrict out) {
    taps = kTaps > 0 ? kTaps : taps;
    int x = 0;
    for (; x + kRowLanes <= count; x += kRowLanes) {
      Vector sum = Lanes::multiply(Lanes::load_bytes(first + x), Lanes::splat(weights[0]));
      for (int tap = 1; tap < taps; ++tap) {
        sum = Lanes::multiply_add(Lanes::load_bytes(first + tap * stride + x),
                                  Lanes::splat(weights[tap]), sum);
      }
      Lanes::store(sum, out + x);
    }
    for (; x < count; ++x) {
      out[x] = 0;
      for (int tap = 0; tap < taps; ++tap) {
        out[x] += weights[tap] * first[tap * stride + x];
      }
    }
  }

  static void blend_rows(const uint8_t* first, ptrdiff_t stride, const float* weights, int taps,
                         int count, float* out) {
    const auto loop = taps == 1 ? blend<1> : taps == 2 ? blend<2> : blend<0>;
    loop(first, stride, weights, taps, count, out);
  }

  template <int kTaps>
  static void gather(const float* row, int step, const int32_t* starts, const float* weights,
                     int taps, int count, float* __restrict out) {
    taps = kTaps > 0 ? kTaps : taps;
    for (int x = 0; x < count; x += kRowLanes) {
      Vector sum = Lanes::splat(0);
      for (int tap = 0; tap < taps; ++tap, weights += kRowLanes) {
        sum = Lanes::multiply_add(Lanes::gather(row + tap * step, starts + x), Lanes::load(weights),
                                  sum);
      }
      Lanes::store(sum, out + x);
    }
  }

  static void resample(const float* row, int step, const int32_t* starts, const float* weights,
                       int taps, int count, float* out) {
    const auto loop = taps == 2 ? gather<2> : gather<0>;
    loop(row, step, starts, weights, taps, count, out);
  }

  static Vector clamp_to_byte(Vector value) {
    return Lanes::min(Lanes::max(value, Lanes::splat(0)), Lanes::splat(255));
  }

  static void transform(const ColorTransform& color, const float* const* components, int count,
                        float* const* channels) {
    const float* const a = components[0];
    const float* const b = components[1];
    const float* const c = components[2];
    for (int channel = 0; channel < color.channels; ++channel) {
      const Vector of_a = Lanes::splat(color.matrix[channel][0]);
      const Vector of_b = Lanes::splat(color.matrix[channel][1]);
      const Vector of_c = Lanes::splat(color.matrix[channel][2]);
      const Vector offset = Lanes::splat(color.matrix[channel][3]);
      const Vector gain = Lanes::splat(color.gain[channel]);
      const Vector bias = Lanes::splat(color.bias[channel]);
      float* const out = channels[channel];
      for (int x = 0; x < count; x += kRowLanes) {
        Vector pixel = Lanes::multiply_add(Lanes::load(a + x), of_a, offset);
        pixel = Lanes::multiply_add(Lanes::load(b + x), of_b, pixel);
        pixel = Lanes::multiply_add(Lanes::load(c + x), of_c, pixel);
        Lanes::store(Lanes::multiply_add(clamp_to_byte(pixel), gain, bias), out + x);
      }
    }
  }

  static void store_rounded(Vector value, uint8_t* out) {
    const Vector one = Lanes::splat(1);
    Lanes::store_bytes(Lanes::multiply_add(clamp_to_byte(value), one, Lanes::splat(0.5F)), out);
  }

  template <typename Element, void (*kStore)(Vector, Element*)>
  static void store(const float* row, int count, void* memory) {
    auto* const out = static_cast<Element*>(memory);
    int x = 0;
    for (; x + kRowLanes <= count; x += kRowLanes) {
      kStore(Lanes::load(row + x), out + x);
    }
    if (x < count) {
      Element tail[kRowLanes];
      kStore(Lanes::load(row + x), tail);
      std::memcpy(out + x, tail, (count - x) * sizeof(Element));
    }
  }

  static constexpr RowKernels table(const char* name) {
    return {name,
            blend_rows,
            resample,
            transform,
            store<float, Lanes::store>,
            store<uint16_t, Lanes::store_halves>,
            store<uint8_t, store_rounded>};
  }
};

}  // namespace sightd
