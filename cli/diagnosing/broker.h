// Connects to a broker and leaves again, publishing nothing.
#pragma once

#include <string>

#include "daemon/mqtt/options.h"

namespace sightd::cli {

// Returns what is wrong, or "" if the broker let us in.
std::string try_broker(MqttOptions options, const std::string& device);

}  // namespace sightd::cli
