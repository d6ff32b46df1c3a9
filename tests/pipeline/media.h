// Pictures and videos for the pipeline's tests, and ways to look at frames.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <string>

#include "pipeline/frame.h"

namespace sightd::test {

using Rgb = std::array<int, 3>;

Rgb rgb_at(const Image& image, int x, int y);
testing::AssertionResult is_near(Rgb found, Rgb expected, int tolerance);

// A PPM file whose quarters are red, green (top right), blue (bottom left) and white.
std::string quarters_ppm(Size size);
constexpr Rgb kRed{255, 0, 0};
constexpr Rgb kGreen{0, 255, 0};
constexpr Rgb kBlue{0, 0, 255};
constexpr Rgb kWhite{255, 255, 255};

// The same picture as a JPEG file.
std::string quarters_jpeg(Size size);

// A Y4M file of 16x16 pixels, in which frame N has a luma of N.
std::string counting_video(int frames, int rate);

// Runs the ffmpeg program, which is an encoder that owes nothing to our code.
testing::AssertionResult run_ffmpeg(const std::string& arguments);

}  // namespace sightd::test
