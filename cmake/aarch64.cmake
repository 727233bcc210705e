# Cross-compiles with Debian's g++-aarch64-linux-gnu, and runs the tests under qemu-user.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_CXX_FLAGS_INIT -Wno-psabi)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/aarch64-linux-gnu)

# xsimd and Catch2 2 are headers alone, so the build machine's copies serve.
file(GLOB host_configs /usr/lib/*/cmake /usr/lib/cmake /usr/share/cmake)
list(APPEND CMAKE_PREFIX_PATH ${host_configs})
