// V4L2 cameras as a source.
#pragma once

#include "pipeline/source/kinds/source.h"
#include "pipeline/source/v4l2/device.h"

namespace sightd::v4l2 {

// As sightd::open_camera(), with `ioctl` in place of the kernel's.
std::unique_ptr<Source> open_camera_with(Ioctl ioctl, const SourceOptions& options,
                                         SourceContext& context);

}  // namespace sightd::v4l2
