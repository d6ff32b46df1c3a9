// Agrees on a format with a driver, and finds the picture in its buffers.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "pipeline/source/options.h"
#include "pipeline/source/v4l2/device.h"

namespace sightd::v4l2 {

// The bytes that a driver filled in each of a buffer's memory planes.
using Payload = std::array<std::span<const uint8_t>, 3>;

// What the driver says that it sends, which may not be what was asked for.
struct Format {
  uint32_t fourcc = 0;
  bool jpeg = false;
  int memory_planes = 1;
  Image image;  // With no pixels. For JPEG, only the size is set.

  // Empty if the payload is too short to hold a whole frame.
  std::optional<Image> locate(const Payload& payload) const;
};

// Keeps the device's current format if it satisfies `options`, since it may have been set up with
// v4l2-ctl or media-ctl. Otherwise sets the one that comes nearest in size and is cheapest to read.
Format negotiate_format(const Device& device, const SourceOptions& options);

// "YUYV"
std::string fourcc_name(uint32_t fourcc);

}  // namespace sightd::v4l2
