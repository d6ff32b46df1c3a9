#include "pipeline/source/v4l2/format.h"

#include <linux/videodev2.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "pipeline/pixel_layout.h"

namespace sightd::v4l2 {
namespace {

struct Known {
  uint32_t fourcc;
  CameraFormat choice;
  PixelFormat pixels;
};

// In order of preference.
constexpr Known kKnown[] = {
    {V4L2_PIX_FMT_NV12, CameraFormat::kNv12, PixelFormat::kNv12},
    {V4L2_PIX_FMT_NV12M, CameraFormat::kNv12, PixelFormat::kNv12},
    {V4L2_PIX_FMT_YUV420, CameraFormat::kYu12, PixelFormat::kYuv420},
    {V4L2_PIX_FMT_YUV420M, CameraFormat::kYu12, PixelFormat::kYuv420},
    {V4L2_PIX_FMT_YUYV, CameraFormat::kYuyv, PixelFormat::kYuyv},
    {V4L2_PIX_FMT_UYVY, CameraFormat::kUyvy, PixelFormat::kUyvy},
    {V4L2_PIX_FMT_RGB24, CameraFormat::kRgb24, PixelFormat::kRgb24},
    {V4L2_PIX_FMT_BGR24, CameraFormat::kRgb24, PixelFormat::kBgr24},
    {V4L2_PIX_FMT_MJPEG, CameraFormat::kMjpeg, {}},
    {V4L2_PIX_FMT_JPEG, CameraFormat::kMjpeg, {}},
    {V4L2_PIX_FMT_GREY, CameraFormat::kGrey, PixelFormat::kGrey},
};

constexpr uint32_t kMaxOfferedFormats = 256;

const Known* find_allowed(uint32_t fourcc, CameraFormat choice) {
  for (const Known& known : kKnown) {
    if (known.fourcc == fourcc && (choice == CameraFormat::kAuto || choice == known.choice)) {
      return &known;
    }
  }
  return nullptr;
}

// The rest of this file sees both of V4L2's interfaces as the multi-planar one.
v4l2_pix_format_mplane unify(const Device& device, const v4l2_format& format) {
  if (device.multi_planar()) {
    return format.fmt.pix_mp;
  }
  const v4l2_pix_format& single = format.fmt.pix;
  v4l2_pix_format_mplane unified{};
  unified.width = single.width;
  unified.height = single.height;
  unified.pixelformat = single.pixelformat;
  unified.colorspace = single.colorspace;
  unified.num_planes = 1;
  unified.plane_fmt[0].bytesperline = single.bytesperline;
  if (single.priv == V4L2_PIX_FMT_PRIV_MAGIC) {
    unified.ycbcr_enc = static_cast<uint8_t>(single.ycbcr_enc);
    unified.quantization = static_cast<uint8_t>(single.quantization);
  }
  return unified;
}

Size size_in(const v4l2_pix_format_mplane& format) {
  return {static_cast<int>(format.width), static_cast<int>(format.height)};
}

v4l2_pix_format_mplane set_format(const Device& device, uint32_t fourcc, Size size) {
  v4l2_format format{.type = device.buffer_type()};
  const auto fill = [&](auto& request) {
    request.width = size.width;
    request.height = size.height;
    request.pixelformat = fourcc;
    request.field = V4L2_FIELD_NONE;
  };
  if (device.multi_planar()) {
    fill(format.fmt.pix_mp);
  } else {
    fill(format.fmt.pix);
  }
  device.call(VIDIOC_S_FMT, &format, "set the camera's format");
  return unify(device, format);
}

std::vector<uint32_t> offered_formats(const Device& device) {
  std::vector<uint32_t> offered;
  for (uint32_t index = 0; index < kMaxOfferedFormats; ++index) {
    v4l2_fmtdesc description{.index = index, .type = device.buffer_type()};
    if (device.try_call(VIDIOC_ENUM_FMT, &description) != 0) {
      break;
    }
    offered.push_back(description.pixelformat);
  }
  return offered;
}

[[noreturn]] void fail_for_lack_of(CameraFormat choice, const std::vector<uint32_t>& offered) {
  std::vector<std::string> wanted;
  for (const Known& known : kKnown) {
    if (find_allowed(known.fourcc, choice) != nullptr) {
      wanted.push_back(fourcc_name(known.fourcc));
    }
  }
  std::vector<std::string> names(offered.size());
  std::transform(offered.begin(), offered.end(), names.begin(), fourcc_name);
  fail("the camera gives none of the formats {}; it offers {}", join(wanted, ", "),
       names.empty() ? "none" : join(names, ", "));
}

// Tries each by setting it, since drivers need not have VIDIOC_TRY_FMT.
v4l2_pix_format_mplane set_best_format(const Device& device, CameraFormat choice, Size size) {
  const std::vector<uint32_t> offered = offered_formats(device);
  uint32_t best = 0;
  int64_t best_distance = INT64_MAX;
  for (const Known& known : kKnown) {
    if (find_allowed(known.fourcc, choice) == nullptr ||
        std::find(offered.begin(), offered.end(), known.fourcc) == offered.end()) {
      continue;
    }
    const v4l2_pix_format_mplane given = set_format(device, known.fourcc, size);
    const int64_t distance =
        std::abs(int64_t{given.width} - size.width) + std::abs(int64_t{given.height} - size.height);
    if (find_allowed(given.pixelformat, choice) != nullptr && distance < best_distance) {
      if (distance == 0) {
        return given;
      }
      best = known.fourcc;
      best_distance = distance;
    }
  }
  if (best == 0) {
    fail_for_lack_of(choice, offered);
  }
  return set_format(device, best, size);
}

void read_colors(const v4l2_pix_format_mplane& given, Image& image) {
  const uint32_t encoding = given.ycbcr_enc != V4L2_YCBCR_ENC_DEFAULT
                                ? static_cast<v4l2_ycbcr_encoding>(given.ycbcr_enc)
                                : V4L2_MAP_YCBCR_ENC_DEFAULT(given.colorspace);
  if (encoding == V4L2_YCBCR_ENC_709 || encoding == V4L2_YCBCR_ENC_XV709 ||
      encoding == V4L2_YCBCR_ENC_SMPTE240M) {
    image.matrix = ColorMatrix::kBt709;
  } else if (encoding == V4L2_YCBCR_ENC_BT2020 || encoding == V4L2_YCBCR_ENC_BT2020_CONST_LUM) {
    image.matrix = ColorMatrix::kBt2020;
  }
  const uint32_t range =
      given.quantization != V4L2_QUANTIZATION_DEFAULT
          ? static_cast<v4l2_quantization>(given.quantization)
          : V4L2_MAP_QUANTIZATION_DEFAULT(!layout_of(image.format).yuv, given.colorspace, encoding);
  image.range = range == V4L2_QUANTIZATION_FULL_RANGE ? ColorRange::kFull : ColorRange::kLimited;
}

void read_strides(const v4l2_pix_format_mplane& given, Image& image) {
  const PixelLayout layout = layout_of(image.format);
  if (given.num_planes != 1 && given.num_planes != layout.planes) {
    fail("the driver puts {} in {} planes", fourcc_name(given.pixelformat), int{given.num_planes});
  }
  for (int plane = 0; plane < layout.planes; ++plane) {
    // Planes that share a buffer are padded in proportion to the first.
    const Component& part = layout.component[plane];
    const int64_t stride = plane < given.num_planes
                               ? int64_t{given.plane_fmt[plane].bytesperline}
                               : int64_t{image.planes[0].stride} * part.step >> part.shift_x;
    const int needed = layout.row_bytes(plane, image.size.width);
    if (stride != 0 && (stride < needed || stride > 16 * kMaxImageSide)) {
      fail("the driver reports rows of {} bytes for a width of {}", stride, image.size.width);
    }
    image.planes[plane].stride = stride != 0 ? static_cast<ptrdiff_t>(stride) : needed;
  }
}

}  // namespace

std::optional<Image> Format::locate(const Payload& payload) const {
  const PixelLayout layout = layout_of(image.format);
  Image located = image;
  uint64_t start = 0;
  for (int plane = 0; plane < layout.planes; ++plane) {
    const std::span<const uint8_t> memory = payload[memory_planes > 1 ? plane : 0];
    const uint64_t stride = image.planes[plane].stride;
    const uint64_t rows = layout.rows(plane, image.size.height);
    if (start + stride * (rows - 1) + layout.row_bytes(plane, image.size.width) > memory.size()) {
      return std::nullopt;
    }
    located.planes[plane].data = memory.data() + start;
    start += memory_planes > 1 ? 0 : stride * rows;
  }
  return located;
}

Format negotiate_format(const Device& device, const SourceOptions& options) {
  v4l2_format current{.type = device.buffer_type()};
  device.call(VIDIOC_G_FMT, &current, "read the camera's format");
  v4l2_pix_format_mplane given = unify(device, current);
  const Size size = options.size.empty() ? size_in(given) : options.size;
  if (size != size_in(given) || find_allowed(given.pixelformat, options.format) == nullptr) {
    given = set_best_format(device, options.format, size);
  }
  const Known* const known = find_allowed(given.pixelformat, options.format);
  if (known == nullptr) {
    fail_for_lack_of(options.format, {given.pixelformat});
  }
  check_size(size_in(given));
  Format format{.fourcc = known->fourcc,
                .jpeg = known->choice == CameraFormat::kMjpeg,
                .image = {.format = known->pixels, .size = size_in(given)}};
  if (!format.jpeg) {
    read_colors(given, format.image);
    read_strides(given, format.image);
    format.memory_planes = given.num_planes;
  }
  return format;
}

std::string fourcc_name(uint32_t fourcc) {
  std::string name;
  for (int shift = 0; shift < 32; shift += 8) {
    name += static_cast<char>(fourcc >> shift & 0x7F);
  }
  return printable(name);
}

}  // namespace sightd::v4l2
