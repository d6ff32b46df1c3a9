#include "plugins/opencl/api.h"

#include <dlfcn.h>

#include <cstdlib>

namespace sightd::opencl {
namespace {

void* open_library() {
  // PoCL would compile each kernel again for each work-group's shape, outside the binary that is
  // cached, and so at every start.
  ::setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", 0);
  // Never unloaded: a driver's threads outlive its contexts.
  constexpr int kFlags = RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE;
  const char* named = std::getenv("SIGHTD_OPENCL_LIBRARY");
  void* library = ::dlopen(named != nullptr ? named : "libOpenCL.so.1", kFlags);
  const std::string reason = library == nullptr ? ::dlerror() : "";
  if (library == nullptr && named == nullptr) {
    library = ::dlopen("libOpenCL.so", kFlags);  // As some boards' images name their driver.
  }
  if (library == nullptr) {
    throw Error(ErrorKind::kUnavailable,
                fmt::format("there is no OpenCL library ({}); install ocl-icd-libopencl1 and the "
                            "GPU's driver",
                            reason));
  }
  return library;
}

const char* name_of(cl_int status) {
#define SIGHTD_CASE(name) \
  case name:              \
    return #name;
  switch (status) {
    SIGHTD_CASE(CL_BUILD_PROGRAM_FAILURE)
    SIGHTD_CASE(CL_COMPILER_NOT_AVAILABLE)
    SIGHTD_CASE(CL_DEVICE_NOT_AVAILABLE)
    SIGHTD_CASE(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)
    SIGHTD_CASE(CL_IMAGE_FORMAT_NOT_SUPPORTED)
    SIGHTD_CASE(CL_INVALID_BINARY)
    SIGHTD_CASE(CL_INVALID_BUFFER_SIZE)
    SIGHTD_CASE(CL_INVALID_COMMAND_QUEUE)
    SIGHTD_CASE(CL_INVALID_IMAGE_SIZE)
    SIGHTD_CASE(CL_INVALID_KERNEL_ARGS)
    SIGHTD_CASE(CL_INVALID_VALUE)
    SIGHTD_CASE(CL_INVALID_WORK_GROUP_SIZE)
    SIGHTD_CASE(CL_MAP_FAILURE)
    SIGHTD_CASE(CL_MEM_OBJECT_ALLOCATION_FAILURE)
    SIGHTD_CASE(CL_OUT_OF_HOST_MEMORY)
    SIGHTD_CASE(CL_OUT_OF_RESOURCES)
    default:
      return "an OpenCL error";
  }
#undef SIGHTD_CASE
}

}  // namespace

Api Api::load() {
  void* library = open_library();
  const auto find = [library]<typename Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(::dlsym(library, name));
    if (function == nullptr) {
      throw Error(ErrorKind::kUnavailable,
                  fmt::format("the OpenCL library has no {}; version 1.2 is needed", name));
    }
  };
  Api api;
#define SIGHTD_FIND(name) find(api.name, #name);
  SIGHTD_OPENCL_FUNCTIONS(SIGHTD_FIND)
#undef SIGHTD_FIND
  return api;
}

void check(cl_int status, const char* call, ErrorKind kind) {
  if (status != CL_SUCCESS) {
    throw Error(kind, fmt::format("{} failed with {} ({})", call, name_of(status), status));
  }
}

}  // namespace sightd::opencl
