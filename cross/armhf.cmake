# 32-bit ARMv7. NEON stays off here: only the kernels use it, after asking the processor.
set(CMAKE_SYSTEM_PROCESSOR armv7l)
set(debian_arch armhf)
set(triplet arm-linux-gnueabihf)
set(emulator qemu-arm)
include(${CMAKE_CURRENT_LIST_DIR}/debian.cmake)
