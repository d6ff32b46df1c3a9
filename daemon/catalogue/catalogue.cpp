#include "daemon/catalogue/catalogue.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace sightd {
namespace {

namespace fs = std::filesystem;

constexpr CatalogueEntry kCatalogue[] = {
    {.name = "nanodet",
     .summary = "NanoDet, 416x416: 80 everyday objects (COCO); small and fast",
     .licence = "Apache-2.0",
     .repository = "opencv/object_detection_nanodet",
     .file = "object_detection_nanodet_2022nov.onnx",
     .sha256 = "4b82da9944b88577175ee23a459dce2e26e6e4be573def65b1055dc2d9720186",
     .bytes = 3800954,
     .settings = "postprocess: {type: nanodet}\n"},
    {.name = "yolox",
     .summary = "YOLOX-s, 640x640: 80 everyday objects (COCO); larger and slower",
     .licence = "Apache-2.0",
     .repository = "opencv/object_detection_yolox",
     .file = "object_detection_yolox_2022nov.onnx",
     .sha256 = "c5c2d13e59ae883e6af3b45daea64af4833a4951c92d116ec270d9ddbe998063",
     .bytes = 35858002,
     .settings = "preprocess: {color: rgb}\npostprocess: {type: yolox}\n"},
};

std::string model_in_folder(const fs::path& folder) {
  std::error_code error;
  if (fs::exists(folder / "model.onnx", error)) {
    return folder / "model.onnx";
  }
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    if (entry.path().extension() == ".onnx") {
      names.push_back(entry.path().filename());
    }
  }
  if (error) {
    refuse("cannot read {}: {}", folder.string(), error.message());
  }
  if (names.empty()) {
    refuse("the folder {} holds no .onnx file", folder.string());
  }
  if (names.size() > 1) {
    std::sort(names.begin(), names.end());
    refuse("the folder {} holds several models; name one of {}", folder.string(),
           join(names, ", "));
  }
  return folder / names.front();
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::string default_folder(const char* systemd_variable, const char* xdg_variable,
                           const char* under_home, const char* system_wide) {
  if (const std::string folders = environment(systemd_variable); !folders.empty()) {
    return folders.substr(0, folders.find(':'));
  }
  if (const std::string folder = environment(xdg_variable); !folder.empty()) {
    return fs::path(folder) / "sightd";
  }
  const std::string home = environment("HOME");
  return home.empty() ? fs::path(system_wide) : fs::path(home) / under_home / "sightd";
}

}  // namespace

std::span<const CatalogueEntry> catalogue() { return kCatalogue; }

const CatalogueEntry* find_in_catalogue(std::string_view name) {
  for (const CatalogueEntry& entry : kCatalogue) {
    if (entry.name == name) {
      return &entry;
    }
  }
  return nullptr;
}

std::string pulled_folder(const CatalogueEntry& entry, const std::string& cache_dir) {
  return fs::path(cache_dir) / "models" / entry.name;
}

std::string resolve_model(const std::string& model, const std::string& cache_dir,
                          const std::string& base_folder) {
  const fs::path path = fs::path(base_folder) / model;
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (fs::is_directory(status)) {
    return model_in_folder(path);
  }
  if (fs::exists(status)) {
    return path;
  }
  const CatalogueEntry* entry = find_in_catalogue(model);
  if (entry == nullptr) {
    refuse("cannot read the model {}: {}", path.string(), error.message());
  }
  const fs::path pulled = fs::path(pulled_folder(*entry, cache_dir)) / "model.onnx";
  if (!fs::exists(pulled, error)) {
    refuse("the model \"{0}\" has not been downloaded; run: sightd pull {0} --cache-dir {1}", model,
           cache_dir);
  }
  return pulled;
}

std::string default_cache_dir() {
  return default_folder("CACHE_DIRECTORY", "XDG_CACHE_HOME", ".cache", "/var/cache/sightd");
}

std::string default_state_dir() {
  return default_folder("STATE_DIRECTORY", "XDG_STATE_HOME", ".local/state", "/var/lib/sightd");
}

}  // namespace sightd
