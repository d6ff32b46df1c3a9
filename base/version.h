// The version of this build.
#pragma once

namespace sightd {

const char* version();

}  // namespace sightd
