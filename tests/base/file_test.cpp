#include "base/file.h"

#include <sys/stat.h>

#include "tests/support/errors.h"
#include "tests/support/folders.h"

namespace sightd::test {
namespace {

TEST(File, AnAtomicWriteReplacesTheOldContent) {
  const TemporaryFolder folder;
  const std::string path = folder.write("counts", "old");
  const std::string content(10000, 'n');
  write_file_atomically(path, content);
  EXPECT_EQ(read_file(path, content.size()), content);
}

TEST(File, AFailedWriteNamesThePathAndTheCause) {
  EXPECT_TRUE(fails([] { write_file_atomically("/no/such/file", ""); }, "/no/such/file: No such"));
}

TEST(File, ReadingStopsAtTheLimitEvenWhenTheSizeIsUnknown) {
  const TemporaryFolder folder;
  EXPECT_TRUE(refuses([&] { read_file(folder.write("big", "12345"), 4); }, "limit of 4 bytes"));
  EXPECT_TRUE(refuses([] { read_file("/dev/zero", 100000); }, "limit of 100000 bytes"));
}

TEST(File, AFolderIsRefusedAndAnIdlePipeDoesNotHang) {
  const TemporaryFolder folder;
  EXPECT_TRUE(refuses([&] { read_file(folder.path(), 1 << 20); }, "Is a directory"));
  ASSERT_EQ(::mkfifo(folder.path("pipe").c_str(), 0600), 0);
  EXPECT_EQ(read_file(folder.path("pipe"), 100), "");
}

}  // namespace
}  // namespace sightd::test
