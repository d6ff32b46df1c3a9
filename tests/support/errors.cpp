#include "tests/support/errors.h"

namespace sightd::test {

testing::AssertionResult throws(ErrorKind kind, const std::function<void()>& call,
                                std::string_view part_of_message) {
  try {
    call();
  } catch (const Error& error) {
    if (error.kind() != kind) {
      return testing::AssertionFailure() << "another kind of error was thrown: " << error.what();
    }
    if (std::string_view(error.what()).find(part_of_message) == std::string_view::npos) {
      return testing::AssertionFailure() << "the message was: " << error.what();
    }
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace sightd::test
