#include "pipeline/preprocess/input_layout.h"

#include <algorithm>
#include <cmath>

namespace sightd {
namespace {

bool is_channel_count(int64_t dimension) { return dimension == 1 || dimension == 3; }

// side * numerator / denominator, rounded down as training code does, but never to nothing.
int scale_side(int side, int numerator, int denominator) {
  return static_cast<int>(std::max<int64_t>(int64_t{side} * numerator / denominator, 1));
}

Size fit(const PreprocessOptions& options, Size frame) {
  const int longest = std::max(frame.width, frame.height);
  const auto side = [&](int pixels) {
    const double shrunk = scale_side(pixels, std::min(options.max_side, longest), longest);
    // Halves go to the even multiple, as in PaddleOCR.
    return std::max(static_cast<int>(std::nearbyint(shrunk / options.multiple)), 1) *
           options.multiple;
  };
  return {side(frame.width), side(frame.height)};
}

}  // namespace

TensorType InputLayout::type(Size picture) const {
  if (channels_last) {
    return {dtype, {1, picture.height, picture.width, channels}};
  }
  return {dtype, {1, channels, picture.height, picture.width}};
}

std::optional<InputLayout> input_layout_of(const TensorType& input) {
  const Shape& shape = input.shape;
  const bool pixels = input.dtype == DType::kFloat32 || input.dtype == DType::kFloat16 ||
                      input.dtype == DType::kUint8;
  if (!pixels || shape.rank() != 4 || (shape[0] != 1 && shape[0] != kFreeDimension) ||
      (!is_channel_count(shape[1]) && !is_channel_count(shape[3]))) {
    return std::nullopt;
  }
  const bool last = !is_channel_count(shape[1]);
  const int64_t height = shape[last ? 1 : 2];
  const int64_t width = shape[last ? 2 : 3];
  if (height == 0 || width == 0 || std::max(height, width) > kMaxImageSide) {
    return std::nullopt;
  }
  const auto side = [](int64_t dimension) {
    return dimension < 0 ? 0 : static_cast<int>(dimension);
  };
  return InputLayout{
      input.dtype, static_cast<int>(shape[last ? 3 : 1]), last, {side(width), side(height)}};
}

Mapping place_frame(const PreprocessOptions& options, Size frame, Size input) {
  if (options.resize == Resize::kFit) {
    input = fit(options, frame);
  }
  Mapping mapping{.source = frame, .input = input, .scaled = input};
  if (options.resize == Resize::kLetterbox || options.resize == Resize::kCrop) {
    const bool wider = int64_t{frame.width} * input.height > int64_t{frame.height} * input.width;
    if (wider == (options.resize == Resize::kLetterbox)) {
      mapping.scaled.height = scale_side(frame.height, input.width, frame.width);
    } else {
      mapping.scaled.width = scale_side(frame.width, input.height, frame.height);
    }
    if (options.align == Align::kCenter) {
      mapping.left = (input.width - mapping.scaled.width) / 2;
      mapping.top = (input.height - mapping.scaled.height) / 2;
    }
  }
  return mapping;
}

}  // namespace sightd
