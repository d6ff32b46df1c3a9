// PaddleOCR's direction classifier: whether a line of text is upright or upside down.
#include "pipeline/postprocess/family.h"

namespace sightd {
namespace {

constexpr int kUpsideDown = 1;

// It sees a line as the recogniser does, but always at one width.
StageSettings usual() {
  PreprocessOptions line = kCtc.usual().preprocess;
  line.size.width = line.max_side = 192;
  return {line, {.labels = {"0", "180"}}};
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
