#include "media.h"

#include <fmt/core.h>

#include <cstdlib>

#include "pipeline/draw/annotate.h"
#include "pipeline/preprocess/rgb_picture.h"

namespace sightd::test {
namespace {

std::string quarters(Size size) {
  constexpr Rgb kColors[2][2] = {{kRed, kGreen}, {kBlue, kWhite}};
  std::string pixels;
  for (int y = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x) {
      const Rgb& color = kColors[2 * y / size.height][2 * x / size.width];
      pixels.append(color.begin(), color.end());
    }
  }
  return pixels;
}

}  // namespace

Rgb rgb_at(const Image& image, int x, int y) {
  RgbPicture picture(image);
  const uint8_t* const pixel = picture.pixel(x, y);
  return {pixel[0], pixel[1], pixel[2]};
}

testing::AssertionResult is_near(Rgb found, Rgb expected, int tolerance) {
  for (size_t channel = 0; channel < found.size(); ++channel) {
    if (std::abs(found[channel] - expected[channel]) > tolerance) {
      return testing::AssertionFailure()
             << testing::PrintToString(found) << " is not " << testing::PrintToString(expected);
    }
  }
  return testing::AssertionSuccess();
}

std::string quarters_ppm(Size size) {
  return fmt::format("P6\n{} {}\n255\n", size.width, size.height) + quarters(size);
}

std::string quarters_jpeg(Size size) {
  const std::string pixels = quarters(size);
  const Plane plane{reinterpret_cast<const uint8_t*>(pixels.data()), 3 * size.width};
  return annotate({PixelFormat::kRgb24, size, {plane}}, {}, PictureFormat::kJpeg);
}

std::string counting_video(int frames, int rate) {
  std::string video = fmt::format("YUV4MPEG2 W16 H16 F{}:1 Ip A1:1 C420jpeg\n", rate);
  for (int frame = 0; frame < frames; ++frame) {
    video += "FRAME\n" + std::string(256, static_cast<char>(frame)) + std::string(128, '\x80');
  }
  return video;
}

testing::AssertionResult run_ffmpeg(const std::string& arguments) {
  const std::string command = "ffmpeg -nostdin -v error -y " + arguments;
  if (std::system(command.c_str()) != 0) {
    return testing::AssertionFailure() << command << " failed";
  }
  return testing::AssertionSuccess();
}

}  // namespace sightd::test
