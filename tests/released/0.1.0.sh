# shellcheck shell=bash
# How release 0.1.0 is built and found. Never edit this file. scripts/check-released has the helpers.

host_links "find_package(softnorm 0.1 REQUIRED)" softnorm::softnorm softnorm::dispatch
host_links "find_package(softnorm 0.1.0 REQUIRED COMPONENTS softnorm dispatch)" softnorm::softnorm softnorm::dispatch
host_links $'set(CMAKE_DISABLE_FIND_PACKAGE_xsimd ON)\nfind_package(softnorm REQUIRED COMPONENTS dispatch)' softnorm::dispatch
host_links "add_subdirectory(\${SOURCE} softnorm)" softnorm::softnorm softnorm::dispatch softnorm softnorm_dispatch

has_options SOFTNORM_INSTALL=ON SOFTNORM_INSTALL_DISPATCH=ON SOFTNORM_FETCH=ON SOFTNORM_DISPATCH_OPTIMIZATION=-O2 \
  BUILD_TESTING=OFF SOFTNORM_EXAMPLES=OFF SOFTNORM_BENCHMARKS=OFF SOFTNORM_WERROR=OFF SOFTNORM_SANITIZE=
compiles_with -Os -DSOFTNORM_DISPATCH_OPTIMIZATION=-Os
installs include/softnorm/softnorm.hpp libsoftnorm_dispatch.a -DSOFTNORM_INSTALL_DISPATCH=OFF
installs "" softnorm.hpp -DSOFTNORM_INSTALL=OFF
fails_with SOFTNORM_FETCH configure -DSOFTNORM_FETCH=OFF -DCMAKE_DISABLE_FIND_PACKAGE_xsimd=ON

module_compiles softnorm softnorm/softnorm.hpp
module_compiles softnorm-dispatch softnorm/softnorm.hpp
module_links softnorm-dispatch
recipe_links softnorm/dispatch/choose.cpp softnorm/dispatch/backend.cpp
SOFTNORM_BACKEND=$(oldest_backend) run_program
