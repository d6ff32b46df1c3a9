// The folders that tests read and write.
#pragma once

#include <string>
#include <string_view>

namespace sightd::test {

std::string source_path(std::string_view relative);
std::string build_path(std::string_view relative);

// A file of the optional test data (real models and pictures), which lives in $SIGHTD_TEST_DATA or
// in `shared` beside the checkout.
std::string test_data_path(std::string_view relative);
bool has_test_data();

#define SKIP_WITHOUT_TEST_DATA()                                              \
  if (!::sightd::test::has_test_data()) {                                     \
    GTEST_SKIP() << "no test data in " << ::sightd::test::test_data_path(""); \
  }

// A new, empty folder that is removed with its content.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::string& path() const { return path_; }
  std::string path(std::string_view name) const;

  // Returns the file's path.
  std::string write(std::string_view name, std::string_view content) const;

 private:
  std::string path_;
};

}  // namespace sightd::test
