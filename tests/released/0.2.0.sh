# shellcheck shell=bash
# What release 0.2.0 added to the ways to build. Never edit this file. scripts/check-released has the helpers.

host_links "find_package(softnorm 0.2 REQUIRED COMPONENTS shared)" softnorm::shared
host_links $'set(SOFTNORM_SHARED ON)\nadd_subdirectory(${SOURCE} softnorm)' softnorm::shared

has_options SOFTNORM_TRAINING=ON SOFTNORM_SHARED=OFF SOFTNORM_BACKENDS=all
configure -DSOFTNORM_BACKENDS=native
configure -DSOFTNORM_BACKENDS="$(oldest_backend)"

c_program_runs tests/released/0.2.0.c --static softnorm-dispatch
c_program_runs tests/released/0.2.0.c softnorm-shared
