// Looks at V4L2 nodes without changing or starting them, so a running daemon is not disturbed.
#pragma once

#include <string>
#include <vector>

namespace sightd::cli {

struct CameraFinding {
  std::string path;
  std::string name;
  std::string stable_path;  // Under /dev/v4l/by-id/, if it has one.
  std::string reason;       // Why it can't be a source. Empty if it can.
};

CameraFinding try_camera(const std::string& path);

// Every /dev/video*.
std::vector<CameraFinding> list_cameras();

}  // namespace sightd::cli
