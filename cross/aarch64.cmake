# 64-bit ARM: Raspberry Pi 3 and later, Rockchip boards, Jetson.
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(debian_arch arm64)
set(triplet aarch64-linux-gnu)
set(emulator qemu-aarch64)
include(${CMAKE_CURRENT_LIST_DIR}/debian.cmake)
