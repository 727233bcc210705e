# Stands in for xsimd's repository in scripts/check/packaging, which adds the headers. It has
# xsimd's options and installs as xsimd does, with policies as old as its.
cmake_minimum_required(VERSION 3.10)
project(xsimd LANGUAGES CXX)

add_library(xsimd INTERFACE)
target_include_directories(xsimd INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
install(DIRECTORY include/xsimd DESTINATION include)

foreach(name BUILD_TESTS BUILD_BENCHMARK BUILD_EXAMPLES ENABLE_XTL_COMPLEX)
  option(${name} "" OFF)
  if(${name})
    message(FATAL_ERROR "xsimd took the host's ${name} for its own")
  endif()
endforeach()
