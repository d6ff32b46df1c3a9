#include "base/tensor.h"

#include <cmath>

#include "tests/support/errors.h"

namespace sightd::test {
namespace {

TEST(Shape, AbsurdSizesAreRefusedRatherThanWrapped) {
  EXPECT_EQ((Shape{2, 0, 3}).elements(), 0);
  EXPECT_TRUE(refuses([] { (void)Shape{1LL << 32, 1LL << 32}.elements(); }, "over the limit"));
  EXPECT_TRUE(refuses([] { (void)Shape{0, 1LL << 40}.elements(); }, "over the limit"));
  EXPECT_TRUE(refuses([] { (void)Shape{-2, -2}.elements(); }, "negative"));
  EXPECT_TRUE(refuses([] { Tensor(TensorType{DType::kInt64, {1 << 28}}); }, "over the limit"));
  EXPECT_TRUE(refuses([] { Shape({1, 1, 1, 1, 1, 1, 1, 1, 1}); }, "8 dimensions"));
}

TEST(Half, EveryValueSurvivesARoundTrip) {
  for (uint32_t bits = 0; bits <= 0xffff; ++bits) {
    const float value = half_to_float(bits);
    if (!std::isnan(value)) {
      ASSERT_EQ(float_to_half(value), bits);
    }
  }
}

TEST(Half, RoundsTiesToEvenAndOverflowsToInfinity) {
  EXPECT_EQ(half_to_float(0x3c00), 1.0F);
  EXPECT_EQ(half_to_float(float_to_half(2049)), 2048);
  EXPECT_EQ(half_to_float(float_to_half(2051)), 2052);
  EXPECT_EQ(half_to_float(float_to_half(65519)), 65504);
  EXPECT_TRUE(std::isinf(half_to_float(float_to_half(65520))));
  EXPECT_TRUE(std::isnan(half_to_float(float_to_half(NAN))));
}

}  // namespace
}  // namespace sightd::test
