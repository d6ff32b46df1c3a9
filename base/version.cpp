#include "base/version.h"

namespace sightd {

const char* version() { return SIGHTD_VERSION; }

}  // namespace sightd
