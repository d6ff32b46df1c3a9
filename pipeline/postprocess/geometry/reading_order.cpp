#include "pipeline/postprocess/geometry/reading_order.h"

#include <algorithm>
#include <cmath>

namespace sightd {
namespace {

// A line's centre on the page once that is level.
struct Place {
  float x = 0;
  float y = 0;
  float height = 0;
  Object* line = nullptr;
};

// The mean direction of the top edges. Long lines count for most, as their angles are the surest.
float tilt_of(const std::vector<Object>& lines) {
  Point sum;
  for (const Object& line : lines) {
    const Quad& quad = line.quad.value();
    sum = {sum.x + quad[1].x - quad[0].x, sum.y + quad[1].y - quad[0].y};
  }
  return std::atan2(sum.y, sum.x);
}

}  // namespace

void sort_for_reading(std::vector<Object>& lines) {
  const float tilt = tilt_of(lines);
  std::vector<Place> places;
  for (Object& line : lines) {
    const Quad& quad = line.quad.value();
    const float x = (quad[0].x + quad[2].x) / 2;
    const float y = (quad[0].y + quad[2].y) / 2;
    places.push_back({x * std::cos(tilt) + y * std::sin(tilt),
                      y * std::cos(tilt) - x * std::sin(tilt), distance(quad[0], quad[3]), &line});
  }
  std::sort(places.begin(), places.end(), [](const Place& a, const Place& b) { return a.y < b.y; });
  for (auto row = places.begin(); row != places.end();) {
    const auto next = std::find_if(row + 1, places.end(), [&](const Place& place) {
      return place.y - row->y > std::min(place.height, row->height) / 2;
    });
    std::sort(row, next, [](const Place& a, const Place& b) { return a.x < b.x; });
    row = next;
  }
  std::vector<Object> sorted;
  sorted.reserve(places.size());
  for (const Place& place : places) {
    sorted.push_back(std::move(*place.line));
  }
  lines = std::move(sorted);
}

}  // namespace sightd
