#include "pipeline/source/kinds/orientation.h"

#include <cmath>
#include <cstring>

#include "pipeline/preprocess/rgb_picture.h"

namespace sightd {

int orientation_in_tiff(std::string_view tiff) {
  constexpr uint64_t kOrientationTag = 0x0112;
  constexpr uint64_t kEntryBytes = 12;
  // Whatever lies beyond the end reads as 0.
  const auto number = [&](uint64_t at, int bytes) {
    uint64_t value = 0;
    for (int index = 0; index < bytes && at + bytes <= tiff.size(); ++index) {
      value = value << 8 |
              static_cast<uint8_t>(tiff[at + (tiff[0] == 'M' ? index : bytes - 1 - index)]);
    }
    return value;
  };
  const uint64_t directory = number(4, 4);
  for (uint64_t index = 0; index < number(directory, 2); ++index) {
    const uint64_t entry = directory + 2 + index * kEntryBytes;
    if (number(entry, 2) == kOrientationTag) {
      const uint64_t value = number(entry + 8, 2);
      return value >= 1 && value <= 8 ? static_cast<int>(value) : kUpright;
    }
  }
  return kUpright;
}

int orientation_for_turn(double degrees) {
  constexpr int kByQuarters[] = {kUpright, 6, 3, 8};
  return std::isfinite(degrees) ? kByQuarters[std::lround(degrees / 90) & 3] : kUpright;
}

Frame turn_upright(Frame frame, int orientation) {
  if (orientation == kUpright) {
    return frame;
  }
  const bool transposed = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool from_bottom =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  RgbPicture stored(frame.image);
  const auto [width, height] = stored.size();
  const auto upright =
      std::make_shared<RgbPicture>(transposed ? Size{height, width} : stored.size());
  for (int y = 0; y < height; ++y) {
    const int down = from_bottom ? height - 1 - y : y;
    for (int x = 0; x < width; ++x) {
      const int across = from_right ? width - 1 - x : x;
      std::memcpy(transposed ? upright->pixel(down, across) : upright->pixel(across, down),
                  stored.pixel(x, y), 3);
    }
  }
  frame.image = upright->image();
  frame.owner = upright;
  return frame;
}

}  // namespace sightd
