#include <gtest/gtest.h>

#include <cstdlib>
#include <vector>

#include "pipeline/preprocess/preprocessor.h"

namespace {
size_t allocations = 0;
}  // namespace

void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations;
  return std::malloc(bytes + 1);
}

void* operator new(size_t bytes) {
  if (void* memory = operator new(bytes, std::nothrow)) {
    return memory;
  }
  throw std::bad_alloc();
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }

namespace sightd {

TEST(Preprocess, AllocatesOnlyForTheFirstFrameOfASize) {
  const std::vector<uint8_t> pixels(64 * 48);
  const Plane plane{pixels.data(), 64};
  const Image image{PixelFormat::kNv12, {64, 48}, {plane, plane}};
  Preprocessor preprocessor({.resize = Resize::kLetterbox}, {DType::kFloat32, {1, 3, 32, 32}});
  std::vector<std::byte> tensor(preprocessor.max_bytes());

  const size_t at_first = allocations;
  preprocessor.run(image, tensor);
  const size_t once_warm = allocations;
  preprocessor.run(image, tensor);

  EXPECT_EQ(allocations, once_warm);
  EXPECT_GT(once_warm, at_first);
}

}  // namespace sightd
