// Assertions about thrown errors: EXPECT_TRUE(refuses([&] { ... }, "part of the message")).
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string_view>

#include "base/error.h"

namespace sightd::test {

testing::AssertionResult throws(ErrorKind kind, const std::function<void()>& call,
                                std::string_view part_of_message);

inline testing::AssertionResult refuses(const std::function<void()>& call, std::string_view part) {
  return throws(ErrorKind::kBadInput, call, part);
}

inline testing::AssertionResult fails(const std::function<void()>& call, std::string_view part) {
  return throws(ErrorKind::kFailure, call, part);
}

}  // namespace sightd::test
