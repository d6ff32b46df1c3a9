#include <csignal>
#include <cstdio>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/command_line.h"

namespace {

int report(const char* message, int status) {
  std::fprintf(stderr, "sightd: %s\n", sightd::printable(sightd::log::scrub(message)).c_str());
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  // A closed pipe or socket is an error to handle where it happens.
  std::signal(SIGPIPE, SIG_IGN);
  try {
    const auto command = sightd::cli::parse_command_line(argc, argv);
    return command ? command->run() : 0;
  } catch (const sightd::Error& error) {
    return report(error.what(), error.kind() == sightd::ErrorKind::kBadInput ? 2 : 1);
  } catch (const std::bad_alloc&) {
    return report("out of memory", 1);
  } catch (const std::exception& error) {
    return report(error.what(), 1);
  }
}
