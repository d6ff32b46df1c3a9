#include "tests/support/folders.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base/error.h"

namespace sightd::test {

namespace fs = std::filesystem;

std::string source_path(std::string_view relative) {
  return fs::path(SIGHTD_SOURCE_DIR) / relative;
}

std::string build_path(std::string_view relative) { return fs::path(SIGHTD_BUILD_DIR) / relative; }

std::string test_data_path(std::string_view relative) {
  const char* chosen = std::getenv("SIGHTD_TEST_DATA");
  return fs::path(chosen != nullptr ? chosen : source_path("../shared")) / relative;
}

bool has_test_data() { return fs::is_directory(test_data_path("models")); }

TemporaryFolder::TemporaryFolder() : path_(fs::temp_directory_path() / "sightd-test-XXXXXX") {
  if (::mkdtemp(path_.data()) == nullptr) {
    fail("cannot create {}: {}", path_, errno_text(errno));
  }
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string TemporaryFolder::path(std::string_view name) const { return fs::path(path_) / name; }

std::string TemporaryFolder::write(std::string_view name, std::string_view content) const {
  const fs::path file = path(name);
  fs::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << content;
  return file;
}

}  // namespace sightd::test
