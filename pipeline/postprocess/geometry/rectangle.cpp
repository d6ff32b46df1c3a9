#include "pipeline/postprocess/geometry/rectangle.h"

#include <algorithm>
#include <cmath>

namespace sightd {
namespace {

double turn(Point a, Point b, Point c) {
  return double{b.x - a.x} * (c.y - a.y) - double{b.y - a.y} * (c.x - a.x);
}

// Andrew's monotone chain. The first corner comes again at the end.
std::vector<Point> convex_hull(std::vector<Point> points) {
  std::sort(points.begin(), points.end(),
            [](Point a, Point b) { return a.x != b.x ? a.x < b.x : a.y < b.y; });
  std::vector<Point> hull;
  size_t fixed = 1;
  const auto add = [&](Point point) {
    while (hull.size() > fixed && turn(hull[hull.size() - 2], hull.back(), point) <= 0) {
      hull.pop_back();
    }
    hull.push_back(point);
  };
  std::for_each(points.begin(), points.end(), add);
  fixed = hull.size();
  std::for_each(points.rbegin() + 1, points.rend(), add);
  return hull;
}

Rectangle rectangle_along(Point direction, const std::vector<Point>& hull) {
  // A quarter turn gives the same rectangle.
  while (direction.x < std::abs(direction.y)) {
    direction = {direction.y, -direction.x};
  }
  const Point origin = hull[0];
  Box extent;
  for (const Point point : hull) {
    const float u = (point.x - origin.x) * direction.x + (point.y - origin.y) * direction.y;
    const float v = (point.y - origin.y) * direction.x - (point.x - origin.x) * direction.y;
    extent = {std::min(extent.x1, u), std::min(extent.y1, v), std::max(extent.x2, u),
              std::max(extent.y2, v)};
  }
  const float u = (extent.x1 + extent.x2) / 2;
  const float v = (extent.y1 + extent.y2) / 2;
  return {
      {origin.x + u * direction.x - v * direction.y, origin.y + u * direction.y + v * direction.x},
      direction,
      extent.x2 - extent.x1,
      extent.y2 - extent.y1};
}

}  // namespace

Quad Rectangle::corners() const {
  const auto corner = [&](float u, float v) {
    return Point{centre.x + (u * width * along.x - v * height * along.y) / 2,
                 centre.y + (u * width * along.y + v * height * along.x) / 2};
  };
  return {corner(-1, -1), corner(1, -1), corner(1, 1), corner(-1, 1)};
}

// It lies along an edge of the hull, which for whole pixels has few.
Rectangle smallest_rectangle(std::vector<Point> points) {
  const std::vector<Point> hull = convex_hull(std::move(points));
  Rectangle best = rectangle_along({1, 0}, hull);
  for (size_t corner = 1; corner < hull.size(); ++corner) {
    const Point from = hull[corner - 1];
    const Point to = hull[corner];
    if (const float length = distance(from, to); length > 0) {
      const Rectangle next =
          rectangle_along({(to.x - from.x) / length, (to.y - from.y) / length}, hull);
      best = next.width * next.height < best.width * best.height ? next : best;
    }
  }
  return best;
}

}  // namespace sightd
