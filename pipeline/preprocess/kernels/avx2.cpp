// Compiled with AVX2, FMA and F16C.
#include <immintrin.h>

#include "pipeline/preprocess/kernels/row_loops.h"

namespace sightd {
namespace {

struct Lanes {
  using Vector = __m256;

  static Vector splat(float value) { return _mm256_set1_ps(value); }
  static Vector multiply_add(Vector a, Vector b, Vector c) { return _mm256_fmadd_ps(a, b, c); }
  static Vector min(Vector a, Vector b) { return _mm256_min_ps(a, b); }
  static Vector max(Vector a, Vector b) { return _mm256_max_ps(a, b); }
  static Vector load(const float* from) { return _mm256_loadu_ps(from); }

  // The gather instruction reads four bytes a lane, which could leave the frame.
  static Vector gather_bytes(const uint8_t* row, const int32_t* at) {
    const auto lane = [&](int index) { return static_cast<char>(row[at[index]]); };
    const __m128i bytes = _mm_setr_epi8(lane(0), lane(1), lane(2), lane(3), lane(4), lane(5),
                                        lane(6), lane(7), 0, 0, 0, 0, 0, 0, 0, 0);
    return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(bytes));
  }

  // A shuffle reaches 16 bytes, and gives 0 for an index with its top bit set.
  static Vector shuffle_bytes(const uint8_t* low, const uint8_t* high, const int32_t* at) {
    const auto part = [&](int offset) {
      return _mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(high + offset),
                                 reinterpret_cast<const __m128i*>(low + offset));
    };
    const __m256i index = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(at));
    const __m256i near =
        _mm256_shuffle_epi8(part(0), _mm256_adds_epu8(index, _mm256_set1_epi8(0x70)));
    const __m256i far = _mm256_shuffle_epi8(part(16), _mm256_sub_epi8(index, _mm256_set1_epi8(16)));
    return _mm256_cvtepi32_ps(_mm256_or_si256(near, far));
  }

  static void store(Vector value, float* to) { _mm256_storeu_ps(to, value); }

  static void store_bytes(Vector value, uint8_t* to) {
    const __m256i integers = _mm256_cvttps_epi32(value);
    const __m128i shorts =
        _mm_packs_epi32(_mm256_castsi256_si128(integers), _mm256_extracti128_si256(integers, 1));
    _mm_storel_epi64(reinterpret_cast<__m128i*>(to), _mm_packus_epi16(shorts, shorts));
  }

  static void store_halves(Vector value, uint16_t* to) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to),
                     _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
  }
};

}  // namespace

constinit const RowKernels kAvx2RowKernels = RowLoops<Lanes>::table("avx2");

}  // namespace sightd
