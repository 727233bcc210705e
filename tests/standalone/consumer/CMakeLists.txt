# A project that uses softnorm, in the way that scripts/check/packaging asks for.
cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES CXX)

if(SOFTNORM_SOURCE)
  add_subdirectory(${SOFTNORM_SOURCE} softnorm)
elseif(SOFTNORM_URL)
  include(FetchContent)
  FetchContent_Declare(softnorm GIT_REPOSITORY ${SOFTNORM_URL} GIT_TAG main)
  FetchContent_MakeAvailable(softnorm)
else()
  find_package(softnorm 0.2 REQUIRED)
endif()

add_executable(with_headers main.cpp)
target_link_libraries(with_headers PRIVATE softnorm::softnorm)
target_compile_options(with_headers PRIVATE -fno-fast-math)

if(NOT HEADERS_ONLY)
  add_executable(with_dispatch main.cpp)
  target_link_libraries(with_dispatch PRIVATE softnorm::dispatch)
endif()

if(C_SOURCE)
  enable_language(C)
  add_executable(from_c ${C_SOURCE})
  target_link_libraries(from_c PRIVATE softnorm::dispatch)
endif()
