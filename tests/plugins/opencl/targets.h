// The OpenCL device that tests run on: the most capable, or the one in $SIGHTD_TEST_GPU.
#pragma once

#include "plugins/gpu/backend.h"
#include "tests/plugins/conformance/conformance.h"

namespace sightd::test {

std::unique_ptr<gpu::Device> open_test_device();

// Its binaries are kept in $SIGHTD_TEST_KERNELS, or beside the builds for all of them to share. A
// warning fails the test, or a wrong kernel would only be passed over.
gpu::Library& shared_library();

}  // namespace sightd::test
