// What a model saw in one frame. Plain data.
#pragma once

#include <string>
#include <vector>

namespace sightd {

struct Box {
  float x1 = 0;
  float y1 = 0;
  float x2 = 0;
  float y2 = 0;
};

// Intersection over union: 1 for equal boxes, 0 for disjoint or empty ones.
float iou(const Box& a, const Box& b);

struct ClassScore {
  std::string label;  // Valid UTF-8.
  int class_id = 0;
  float score = 0;
};

struct Object : ClassScore {
  Box box;  // In source pixels, clipped to the frame.
};

struct Result {
  enum class Kind { kObjects, kClasses };

  Kind kind = Kind::kObjects;       // Which list the model fills; it may still be empty.
  std::vector<Object> objects;      // By falling score.
  std::vector<ClassScore> classes;  // By falling score.
};

}  // namespace sightd
