#include "pipeline/preprocess/kernels/row_kernels.h"

#if defined(__arm__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

namespace sightd {

std::vector<const RowKernels*> supported_row_kernels() {
  std::vector<const RowKernels*> kernels;
#if defined(__x86_64__)
  // Every CPU with these two also has the half-precision conversions.
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    kernels.push_back(&kAvx2RowKernels);
  }
#elif defined(__aarch64__)
  kernels.push_back(&kNeonRowKernels);
#elif defined(__arm__)
  if ((getauxval(AT_HWCAP) & HWCAP_NEON) != 0) {
    kernels.push_back(&kNeonRowKernels);
  }
#endif
  kernels.push_back(&kPortableRowKernels);
  return kernels;
}

}  // namespace sightd
