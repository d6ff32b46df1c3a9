#include "pipeline/mapping.h"

#include <algorithm>

namespace sightd {

Box Mapping::to_source(const Box& box) const {
  const auto x = [&](double at) {
    return static_cast<float>(std::clamp((at - left) / scaled.width, 0.0, 1.0) * source.width);
  };
  const auto y = [&](double at) {
    return static_cast<float>(std::clamp((at - top) / scaled.height, 0.0, 1.0) * source.height);
  };
  return {x(box.x1), y(box.y1), x(box.x2), y(box.y2)};
}

Point Mapping::locate(Point point) const {
  return {(point.x - left) / scale_x(), (point.y - top) / scale_y()};
}

}  // namespace sightd
