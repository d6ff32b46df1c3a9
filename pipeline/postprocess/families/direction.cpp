// PaddleOCR's direction classifier: whether a line of text is upright or upside down.
#include "pipeline/postprocess/family.h"

namespace sightd {
namespace {

constexpr int kUpsideDown = 1;

StageSettings usual() {
  return {{.resize = Resize::kLine,
           .pad = kMeanPad,
           .color = ColorOrder::kBgr,
           .scale = 1.0F / 255,
           .mean = {0.5F, 0.5F, 0.5F},
           .std = {0.5F, 0.5F, 0.5F},
           .size = {192, 48},
           .max_side = 192},
          {.labels = {"0", "180"}}};
}

int count_classes(const Signature& model) { return kClassify.count_classes(model) == 2 ? 2 : 0; }

Result decode(const Run& run) {
  Result result = kClassify.decode(run);
  for (const ClassScore& seen : result.classes) {
    result.upside_down |=
        seen.class_id == kUpsideDown && seen.score > run.selection.options.turn_above;
  }
  return result;
}

}  // namespace

constinit const Family kDirection{.name = "direction",
                                  .expects = "one output of 1 x 2, for upright and upside down",
                                  .keys = "labels turn_above top_k",
                                  .kind = Result::Kind::kClasses,
                                  .usual = usual,
                                  .count_classes = count_classes,
                                  .decode = decode};

}  // namespace sightd
