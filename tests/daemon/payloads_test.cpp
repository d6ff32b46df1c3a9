#include "daemon/messages/payloads.h"

#include <gtest/gtest.h>

#include <cmath>

namespace sightd {
namespace {

using namespace std::chrono_literals;

TEST(Payloads, AResultIsWrittenAsDocumented) {
  const Frame frame{.image = {.size = {768, 576}},
                    .index = 100,
                    .time = std::chrono::system_clock::time_point(1769832666020ms)};
  const Outcome outcome{
      .result = {.objects = {{{"person", 0, 0.8F}, {346.1F, 197.3F, 379.2F, 576}}}},
      .backend = "cpu_neon",
      .latency = {0.4, 14.1, 0.2, 15.004}};
  EXPECT_EQ(result_payload(message_header({"gate-01", "5c1e9a40"}, "yard", 41), frame, outcome),
            R"({"schema":1,"device":"gate-01","pipeline":"yard","boot":"5c1e9a40","seq":41,)"
            R"("frame":100,"time":"2026-01-31T04:11:06.020Z","width":768,"height":576,)"
            R"("backend":"cpu_neon","latency_ms":{"preprocess":0.4,"infer":14.1,)"
            R"("postprocess":0.2,"total":15.0},"objects":[{"label":"person","class_id":0,)"
            R"("score":0.8,"box":[346.1,197.3,379.2,576.0]}]})");
}

TEST(Payloads, StayOneLineOfJsonWhateverTheyHold) {
  EXPECT_EQ(Json::array().push("a\"\n\xff").push(Json::rounded(NAN, 1)).dump(),
            "[\"a\\\"\\n\xef\xbf\xbd\",null]");
}

}  // namespace
}  // namespace sightd
