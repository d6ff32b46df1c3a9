// Times the preprocess of one BT.601 NV12 frame, stretched to a square of float32 RGB from 0 to 1.
// Prints the median in milliseconds, and saves the tensor so that it can be compared.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "pipeline/preprocess/preprocessor.h"

namespace sightd {
namespace {

double median_ms(Preprocessor& preprocessor, const Image& image, std::span<std::byte> tensor,
                 int runs) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> times(std::max(runs, 1));
  for (double& time : times) {
    const Clock::time_point start = Clock::now();
    preprocessor.run(image, tensor);
    time = std::chrono::duration<double, std::milli>(Clock::now() - start).count();
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

void measure(const char* frame_path, Size frame, Size input, int runs, const char* tensor_path) {
  const ptrdiff_t luma_bytes = ptrdiff_t{frame.width} * frame.height;
  std::vector<uint8_t> pixels(luma_bytes * 3 / 2);
  std::ifstream file(frame_path, std::ios::binary);
  if (frame.width % 2 != 0 || frame.height % 2 != 0 ||
      !file.read(reinterpret_cast<char*>(pixels.data()), std::ssize(pixels))) {
    refuse("{} is not an NV12 frame of {}, with even sides", frame_path, to_string(frame));
  }
  const Image image{
      .format = PixelFormat::kNv12,
      .size = frame,
      .planes = {{{pixels.data(), frame.width}, {pixels.data() + luma_bytes, frame.width}}},
      .range = ColorRange::kLimited};
  Tensor tensor(TensorType{DType::kFloat32, {1, 3, input.height, input.width}});
  const size_t bytes = tensor.type().bytes();
  Preprocessor preprocessor({.scale = 1.0F / 255}, tensor.type());
  fmt::print("{:.4f}\n", median_ms(preprocessor, image, {tensor.as<std::byte>(), bytes}, runs));
  write_file_atomically(tensor_path, {tensor.as<char>(), bytes});
}

}  // namespace
}  // namespace sightd

int main(int argc, char** argv) {
  if (argc != 6) {
    fmt::print(stderr, "usage: time_preprocess FRAME.nv12 1920x1080 416x416 RUNS TENSOR.out\n");
    return 2;
  }
  try {
    sightd::measure(argv[1], sightd::parse_size(argv[2]), sightd::parse_size(argv[3]),
                    std::stoi(argv[4]), argv[5]);
  } catch (const std::exception& error) {
    fmt::print(stderr, "time_preprocess: {}\n", error.what());
    return 1;
  }
}
