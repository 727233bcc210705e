cmake_minimum_required(VERSION 3.21)

file(STRINGS include/softnorm/version.h softnorm_version REGEX "^#define SOFTNORM_VERSION_[A-Z]+ [0-9]+$")
list(TRANSFORM softnorm_version REPLACE ".* " "")
list(JOIN softnorm_version . softnorm_version)
project(
  softnorm
  VERSION ${softnorm_version}
  DESCRIPTION "Attention, softmax variants and norms for the CPU"
  LANGUAGES CXX)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/softnorm/version.h)

option(SOFTNORM_INSTALL "Generate install rules" ${PROJECT_IS_TOP_LEVEL})
option(SOFTNORM_INSTALL_DISPATCH "Build and install softnorm::dispatch too" ON)
option(SOFTNORM_TRAINING "Build the training kernels into softnorm::dispatch" ON)
option(SOFTNORM_DOUBLE "Build the kernels for double into softnorm::dispatch" ON)
set(SOFTNORM_KERNELS all CACHE STRING "The dispatch library's kernels: all, or a list such as softmax;rms_norm")
option(SOFTNORM_SHARED "Build softnorm::shared too, which has the C interface, as BUILD_SHARED_LIBS does" OFF)
set(SOFTNORM_BACKENDS all CACHE STRING "The dispatch library's backends: all, native, or a list such as avx2;sse2")
option(SOFTNORM_FETCH "Fetch a pinned release of a dependency that is not found" ON)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
softnorm_need_xsimd()

add_library(softnorm INTERFACE)
add_library(softnorm::softnorm ALIAS softnorm)
target_include_directories(softnorm INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                              $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(softnorm INTERFACE cxx_std_17)
# On Windows, GCC spills AVX registers with aligned moves to a stack that it does not align (its bug 54412).
set(softnorm_unaligned_spills -Wa,-muse-unaligned-vector-move)
target_compile_options(softnorm INTERFACE
                       $<$<AND:$<PLATFORM_ID:Windows>,$<COMPILE_LANG_AND_ID:CXX,GNU>>:${softnorm_unaligned_spills}>)
# With LTO the link assembles, and drops an assembler flag that any object lacks unless it has that flag itself.
target_link_options(softnorm INTERFACE
                    $<$<AND:$<PLATFORM_ID:Windows>,$<LINK_LANG_AND_ID:CXX,GNU>>:${softnorm_unaligned_spills}>)
# Only xsimd's headers: Debian's target also links xtl, which is neither needed nor a library.
get_target_property(xsimd_includes xsimd INTERFACE_INCLUDE_DIRECTORIES)
target_include_directories(softnorm SYSTEM INTERFACE "$<BUILD_INTERFACE:${xsimd_includes}>")

include(cmake/selection.cmake)
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/developer.cmake)
endif()
include(cmake/dispatch.cmake)
if(SOFTNORM_INSTALL)
  include(cmake/install.cmake)
endif()

if(PROJECT_IS_TOP_LEVEL)
  if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(tests)
  endif()
  if(SOFTNORM_EXAMPLES)
    add_subdirectory(examples)
  endif()
  if(SOFTNORM_BENCHMARKS)
    add_subdirectory(bench)
  endif()
endif()
