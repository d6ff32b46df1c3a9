// DBNet: the probability that each pixel lies in the core of a line of text. A line is the smallest
// rectangle around such a core, grown by as much as the cores were shrunk in training.
#include <algorithm>
#include <cmath>
#include <optional>

#include "base/error.h"
#include "pipeline/postprocess/detections.h"
#include "pipeline/postprocess/geometry/reading_order.h"
#include "pipeline/postprocess/geometry/rectangle.h"
#include "pipeline/postprocess/geometry/regions.h"
#include "pipeline/postprocess/scores.h"

namespace sightd {
namespace {

// The thinnest that are kept: in the map before and after growing, and in the frame.
constexpr float kThinnestCore = 3;
constexpr float kThinnestLine = 5;
constexpr float kThinnestInFrame = 4;

StageSettings usual() {
  return {{.resize = Resize::kFit,
           .align = Align::kTopLeft,
           .pad = kMeanPad,
           .color = ColorOrder::kBgr,
           .scale = 1.0F / 255,
           .mean = {0.485F, 0.456F, 0.406F},
           .std = {0.229F, 0.224F, 0.225F}},
          {.labels = {"text"}, .score = 0.6F, .max_objects = 1000}};
}

int count_classes(const Signature& model) {
  const bool fits = model.outputs.size() == 1 && is_float(model.outputs[0]) &&
                    can_be(model.outputs[0].shape, {1, 1, kFreeDimension, kFreeDimension});
  return fits ? 1 : 0;
}

// In whole pixels, so that a level line is cropped without blurring.
Quad to_frame(Quad quad, Size map, const Mapping& mapping) {
  for (Point& corner : quad) {
    const Point point = mapping.locate(
        {corner.x * mapping.input.width / map.width, corner.y * mapping.input.height / map.height});
    corner = {std::clamp<float>(std::nearbyint(point.x), 0, mapping.source.width),
              std::clamp<float>(std::nearbyint(point.y), 0, mapping.source.height)};
  }
  return quad;
}

std::optional<Object> line_around(const std::vector<Point>& region, const ScoreMap& map,
                                  const Run& run) {
  const PostprocessOptions& options = run.selection.options;
  Rectangle rectangle = smallest_rectangle(region);
  if (std::min(rectangle.width, rectangle.height) < kThinnestCore) {
    return std::nullopt;
  }
  const float score = mean_inside(map, rectangle.corners());
  const float growth = options.unclip * rectangle.width * rectangle.height /
                       (rectangle.width + rectangle.height);  // Both sides together.
  rectangle.width += growth;
  rectangle.height += growth;
  if (score < options.score || std::min(rectangle.width, rectangle.height) < kThinnestLine) {
    return std::nullopt;
  }
  const Quad quad = to_frame(rectangle.corners(), map.size, run.mapping);
  if (std::min(distance(quad[0], quad[1]), distance(quad[0], quad[3])) < kThinnestInFrame) {
    return std::nullopt;
  }
  return Object{{options.labels[0], 0, score}, bounds_of(quad), {}, quad};
}

Result decode(const Run& run) {
  const PostprocessOptions& options = run.selection.options;
  const ScoreMap map{{run.values[0], static_cast<size_t>(run.shape(0).elements())},
                     {static_cast<int>(run.shape(0)[3]), static_cast<int>(run.shape(0)[2])}};
  if (!are_probabilities(map.values)) {
    fail("the model's map is not of probabilities, as dbnet expects; check postprocess.type");
  }
  Result result{.kind = Result::Kind::kObjects};
  std::vector<Object>& lines = result.objects;
  for_each_region(map, options.pixel_score, [&](const std::vector<Point>& region) {
    if (std::optional<Object> line = line_around(region, map, run)) {
      lines.push_back(std::move(*line));
    }
    return lines.size() < kMaxCandidates;
  });
  std::stable_sort(lines.begin(), lines.end(),
                   [](const Object& a, const Object& b) { return a.score > b.score; });
  lines.resize(std::min<size_t>(lines.size(), options.max_objects));
  sort_for_reading(lines);
  return result;
}

}  // namespace

constinit const Family kDbnet{.name = "dbnet",
                              .expects = "one float output of 1 x 1 x height x width",
                              .keys = "labels score pixel_score unclip max_objects",
                              .usual = usual,
                              .count_classes = count_classes,
                              .decode = decode};

}  // namespace sightd
