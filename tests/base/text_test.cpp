#include "base/text.h"

#include <gtest/gtest.h>

#include <vector>

#include "base/log.h"

namespace sightd::test {
namespace {

TEST(Text, OnlyACloseSpellingIsSuggested) {
  const std::vector<std::string> keys{"score", "iou", "classes"};
  EXPECT_EQ(nearest_spelling("scroe", keys), "score");
  EXPECT_EQ(nearest_spelling("IOU", keys), "iou");
  EXPECT_EQ(nearest_spelling("banana", keys), "");
}

TEST(Text, PercentEncodingRoundTrips) {
  EXPECT_EQ(percent_encode("p@ss/w rd"), "p%40ss%2Fw%20rd");
  EXPECT_EQ(percent_decode("p%40ss%2fw%20"), "p@ss/w ");
  EXPECT_EQ(percent_decode("100%"), "100%");
}

TEST(Log, ALineHoldsNoSecretAndNoLineBreak) {
  log::add_secret("p@ss");
  testing::internal::CaptureStderr();
  log::warning("{}", "rtsp://cam:p%40ss@host refused p@ss\nforged");
  const std::string line = testing::internal::GetCapturedStderr();
  EXPECT_NE(line.find("rtsp://cam:***@host refused ***\\x0aforged\n"), std::string::npos) << line;
}

}  // namespace
}  // namespace sightd::test
