// OpenCL 1.2's functions, found at run time so that a machine needs no OpenCL library.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>
#include <string>

#include "base/error.h"

namespace sightd::opencl {

#define SIGHTD_OPENCL_FUNCTIONS(X) \
  X(clBuildProgram)                \
  X(clCreateBuffer)                \
  X(clCreateCommandQueue)          \
  X(clCreateContext)               \
  X(clCreateImage)                 \
  X(clCreateKernel)                \
  X(clCreateProgramWithBinary)     \
  X(clCreateProgramWithSource)     \
  X(clEnqueueMapBuffer)            \
  X(clEnqueueNDRangeKernel)        \
  X(clEnqueueUnmapMemObject)       \
  X(clFinish)                      \
  X(clGetDeviceIDs)                \
  X(clGetDeviceInfo)               \
  X(clGetKernelWorkGroupInfo)      \
  X(clGetPlatformIDs)              \
  X(clGetPlatformInfo)             \
  X(clGetProgramBuildInfo)         \
  X(clGetProgramInfo)              \
  X(clReleaseCommandQueue)         \
  X(clReleaseContext)              \
  X(clReleaseKernel)               \
  X(clReleaseMemObject)            \
  X(clReleaseProgram)              \
  X(clSetKernelArg)

struct Api {
  // From $SIGHTD_OPENCL_LIBRARY, or the system's loader. Its errors are of kind kUnavailable.
  static Api load();

#define SIGHTD_MEMBER(name) decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  SIGHTD_OPENCL_FUNCTIONS(SIGHTD_MEMBER)
#undef SIGHTD_MEMBER
};

// Throws an error that names the call and the status, unless that is success.
void check(cl_int status, const char* call, ErrorKind kind = ErrorKind::kFailure);

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cl_int (*)(Handle)>;

// Calls create(arguments..., &status), and owns the result.
template <typename Handle, typename... Parameters, typename... Arguments>
Owned<Handle> create(const char* call, Handle (*create)(Parameters...), cl_int (*release)(Handle),
                     Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  Owned<Handle> result(create(arguments..., &status), release);
  check(status, call);
  return result;
}

// A property, from get(object..., size, value, size_returned).
template <typename T, typename Get, typename... Object>
T query(Get get, Object... object) {
  T value{};
  if constexpr (std::is_same_v<T, std::string>) {
    constexpr size_t kLongest = 1 << 20;
    size_t size = 0;
    check(get(object..., 0, nullptr, &size), "a query");
    value.resize(std::min(size, kLongest));
    check(get(object..., value.size(), value.data(), nullptr), "a query");
    value.resize(std::min(value.find('\0'), value.size()));
  } else {
    check(get(object..., sizeof value, &value, nullptr), "a query");
  }
  return value;
}

}  // namespace sightd::opencl
