#include "pipeline/preprocess/color.h"

#include <array>
#include <utility>

#include "pipeline/pixel_layout.h"

namespace sightd {
namespace {

using Row = std::array<double, 4>;  // Three components' weights, and a constant.
using Rgb = std::array<Row, 3>;

// The shares of red, green and blue in luma.
std::array<double, 3> luma_shares(ColorMatrix matrix) {
  switch (matrix) {
    case ColorMatrix::kBt709:
      return {0.2126, 0.7152, 0.0722};
    case ColorMatrix::kBt2020:
      return {0.2627, 0.6780, 0.0593};
    case ColorMatrix::kBt601:
      break;
  }
  return {0.299, 0.587, 0.114};
}

Rgb to_rgb(const Image& image) {
  const bool limited = image.range == ColorRange::kLimited;
  const double gain = limited ? 255.0 / 219 : 1;
  const double black = limited ? -16 * gain : 0;
  if (!layout_of(image.format).yuv) {
    return {{{gain, 0, 0, black}, {0, gain, 0, black}, {0, 0, gain, black}}};
  }
  const double chroma_gain = limited ? 255.0 / 224 : 1;
  const auto row = [&](double u, double v) {
    return Row{gain, u * chroma_gain, v * chroma_gain, black - 128 * (u + v) * chroma_gain};
  };
  const auto [red, green, blue] = luma_shares(image.matrix);
  const double blue_of_u = 2 * (1 - blue);
  const double red_of_v = 2 * (1 - red);
  return {row(0, red_of_v), row(-blue_of_u * blue / green, -red_of_v * red / green),
          row(blue_of_u, 0)};
}

Row to_grey(const Rgb& rgb) {
  const std::array<double, 3> shares = luma_shares(ColorMatrix::kBt601);
  Row grey{};
  for (size_t term = 0; term < grey.size(); ++term) {
    grey[term] = shares[0] * rgb[0][term] + shares[1] * rgb[1][term] + shares[2] * rgb[2][term];
  }
  return grey;
}

}  // namespace

ColorTransform make_color_transform(const Image& image, ColorOrder order, int channels) {
  Rgb rows = to_rgb(image);
  if (channels == 1) {
    rows[0] = to_grey(rows);
  } else if (order == ColorOrder::kBgr) {
    std::swap(rows[0], rows[2]);
  }
  ColorTransform color;
  for (int channel = 0; channel < channels; ++channel) {
    for (int term = 0; term < 4; ++term) {
      color.terms[channel][term] = static_cast<float>(rows[channel][term]);
    }
  }
  return color;
}

}  // namespace sightd
