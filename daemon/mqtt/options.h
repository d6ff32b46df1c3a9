// How to reach the broker.
#pragma once

#include <string>

namespace sightd {

struct MqttOptions {
  std::string host;  // An IPv6 address is in brackets.
  int port = 1883;
  bool tls = false;
  std::string ca_file;  // Empty for the system's certificates.
  std::string username;
  std::string password;
  std::string topic_prefix = "sightd";
  std::string client_id;  // Empty for one made of the prefix, the device and the machine's id.
  int keepalive = 30;     // Seconds.
};

}  // namespace sightd
