// Parses the command line into a command that is ready to run.
#pragma once

#include <memory>

#include "cli/command.h"

namespace sightd::cli {

// Returns null after answering --help or --version. Refuses a bad command line.
std::unique_ptr<Command> parse_command_line(int argc, const char* const* argv);

}  // namespace sightd::cli
