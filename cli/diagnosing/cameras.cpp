#include "cli/diagnosing/cameras.h"

#include <linux/videodev2.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "base/error.h"
#include "pipeline/source/v4l2/device.h"

namespace sightd::cli {
namespace {

namespace fs = std::filesystem;

// std::filesystem::equivalent refuses device nodes.
std::string stable_path_of(const std::string& path) {
  std::error_code absent;
  const fs::path node = fs::canonical(path, absent);
  for (const fs::directory_entry& link : fs::directory_iterator("/dev/v4l/by-id", absent)) {
    if (!node.empty() && fs::canonical(link, absent) == node) {
      return link.path();
    }
  }
  return "";
}

}  // namespace

CameraFinding try_camera(const std::string& path) {
  CameraFinding finding{.path = path, .stable_path = stable_path_of(path)};
  try {
    const v4l2::Device device(path, [](int fd, unsigned long request, void* argument) {
      return ::ioctl(fd, request, argument);
    });
    v4l2_capability about{};
    device.call(VIDIOC_QUERYCAP, &about, "query the camera");
    const auto* card = reinterpret_cast<const char*>(about.card);
    finding.name.assign(card, ::strnlen(card, sizeof about.card));
  } catch (const Error& error) {
    finding.reason = error.what();
  }
  return finding;
}

std::vector<CameraFinding> list_cameras() {
  std::vector<CameraFinding> cameras;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator("/dev", absent)) {
    if (entry.path().filename().string().starts_with("video")) {
      cameras.push_back(try_camera(entry.path()));
    }
  }
  std::sort(cameras.begin(), cameras.end(), [](const CameraFinding& a, const CameraFinding& b) {
    return std::pair(a.path.size(), a.path) < std::pair(b.path.size(), b.path);  // 2 before 10.
  });
  return cameras;
}

}  // namespace sightd::cli
