// NanoDet, with its scores and box distributions as separate outputs.
#include "pipeline/postprocess/distributions.h"

namespace sightd {
namespace {

StageSettings usual() {
  return {{.resize = Resize::kLetterbox,
           .color = ColorOrder::kBgr,
           .mean = {103.53F, 116.28F, 123.675F},
           .std = {57.375F, 57.12F, 58.395F}},
          {.score = 0.35F, .iou = 0.6F}};
}

// With a fourth stride it may as well be a PicoDet.
bool is_evident(const Signature& model) {
  return model.outputs.size() == 6 && has_fixed_grids(model);
}

Result decode(const Run& run) { return select_objects(decode_distributions(run, -0.5F), run); }

}  // namespace

constinit const Family kNanodet{
    .name = "nanodet",
    .expects =
        "two float outputs for each of the strides 8, 16, 32 and perhaps 64: scores of 1 x "
        "cells x classes, and box logits of 1 x cells x (4 * bins)",
    .keys = kDetectorKeys,
    .usual = usual,
    .count_classes = count_distribution_classes,
    .is_evident = is_evident,
    .decode = decode};

}  // namespace sightd
