// Colour conversion and normalisation as one affine step on each side of a clamp. Pure functions.
#pragma once

#include "pipeline/frame.h"
#include "pipeline/preprocess/kernels/row_kernels.h"
#include "pipeline/preprocess/options.h"

namespace sightd {

// From the components of `image` to an input's 3 channels, or to its 1 of grey.
ColorTransform make_color_transform(const Image& image, const PreprocessOptions& options,
                                    int channels);

}  // namespace sightd
