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

  static Vector clamp_to_byte(Vector value) {
    return Lanes::min(Lanes::max(value, Lanes::splat(0)), Lanes::splat(255));
  }

  static Vector convert(const float (&terms)[4], Vector a, Vector b, Vector c) {
    Vector value = Lanes::multiply_add(a, Lanes::splat(terms[0]), Lanes::splat(terms[3]));
    value = Lanes::multiply_add(b, Lanes::splat(terms[1]), value);
    return clamp_to_byte(Lanes::multiply_add(c, Lanes::splat(terms[2]), value));
  }

  template <bool kHasWindows>
  static Vector read(const uint8_t* row, const ByteOffsets& offsets, size_t at) {
    if (!kHasWindows && offsets.windows == nullptr) {
      return Lanes::gather_bytes(row, offsets.lanes + at);
    }
    const int32_t* windows = offsets.windows + at / 4;
    return Lanes::shuffle_bytes(row + windows[0], row + windows[1], offsets.lanes + at);
  }

  // kUsual is for two taps and windows, which leaves one loop with no branch in it.
  template <bool kUsual>
  static void sample_row(const uint8_t* const given_components[3], const ColumnTaps& given_columns,
                         const ColorTransform& given_color, float* const channels[3]) {
    // Copies, which the compiler knows that the stores leave alone.
    const ColumnTaps columns = given_columns;
    const ColorTransform color = given_color;
    const uint8_t* const components[3]{given_components[0], given_components[1],
                                       given_components[2]};
    const int taps = kUsual ? 2 : columns.taps;
    size_t at = 0;
    for (int x = 0; x < columns.outputs; x += kRowLanes) {
      Vector first = Lanes::splat(0);
      Vector second = first;
      Vector third = first;
#pragma GCC unroll 2
      for (int tap = 0; tap < taps; ++tap, at += kRowLanes) {
        const Vector a = read<kUsual>(components[0], columns.luma, at);
        const Vector b = read<kUsual>(components[1], columns.chroma, at);
        const Vector c = read<kUsual>(components[2], columns.chroma, at);
        const Vector weight = Lanes::load(columns.weights + at);
        first = Lanes::multiply_add(convert(color.terms[0], a, b, c), weight, first);
        second = Lanes::multiply_add(convert(color.terms[1], a, b, c), weight, second);
        third = Lanes::multiply_add(convert(color.terms[2], a, b, c), weight, third);
      }
      Lanes::store(first, channels[0] + x);
      Lanes::store(second, channels[1] + x);
      Lanes::store(third, channels[2] + x);
    }
  }

  static void sample(const uint8_t* const components[3], const ColumnTaps& columns,
                     const ColorTransform& color, float* const channels[3]) {
    const bool usual =
        columns.taps == 2 && columns.luma.windows != nullptr && columns.chroma.windows != nullptr;
    (usual ? sample_row<true> : sample_row<false>)(components, columns, color, channels);
  }

  static void add_weighted(const float* base, const float* row, float weight, int count,
                           float* out) {
    for (int x = 0; x < count; x += kRowLanes) {
      Lanes::store(
          Lanes::multiply_add(Lanes::load(row + x), Lanes::splat(weight), Lanes::load(base + x)),
          out + x);
    }
  }

  static void normalise(float* row, float gain, float bias, int count) {
    for (int x = 0; x < count; x += kRowLanes) {
      const Vector pixel = clamp_to_byte(Lanes::load(row + x));
      Lanes::store(Lanes::multiply_add(pixel, Lanes::splat(gain), Lanes::splat(bias)), row + x);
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
            sample,
            add_weighted,
            normalise,
            store<float, Lanes::store>,
            store<uint16_t, Lanes::store_halves>,
            store<uint8_t, store_rounded>};
  }
};

}  // namespace sightd
