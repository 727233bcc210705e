# A project that builds only some kernels, for scripts/check/packaging.
cmake_minimum_required(VERSION 3.21)
project(selection LANGUAGES C CXX)

set(SOFTNORM_KERNELS softmax attention softmax_update,arithmetic_codes softmax_backward)
set(SOFTNORM_DOUBLE OFF)
set(SOFTNORM_SHARED ON)
add_subdirectory(../../.. softnorm)

add_executable(from_cpp left_out.cpp)
target_link_libraries(from_cpp PRIVATE softnorm::dispatch)

foreach(library dispatch shared)
  add_executable(from_c_${library} left_out.c)
  target_link_libraries(from_c_${library} PRIVATE softnorm::${library})
endforeach()
