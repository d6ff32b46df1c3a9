// Colour conversion as one affine step. Pure functions.
#pragma once

#include "pipeline/frame.h"
#include "pipeline/preprocess/kernels/row_kernels.h"
#include "pipeline/preprocess/options.h"

namespace sightd {

// From the components of `image` to an input's 3 channels, or to its 1 of grey, from 0 to 255.
ColorTransform make_color_transform(const Image& image, ColorOrder order, int channels);

}  // namespace sightd
