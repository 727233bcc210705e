# A project in C alone that uses softnorm, for scripts/check-footprint and the Conan recipe.
cmake_minimum_required(VERSION 3.21)
project(c_consumer LANGUAGES C)

if(SOFTNORM_SOURCE)
  set(status "the host's own")
  add_subdirectory(${SOFTNORM_SOURCE} softnorm)
else()
  find_package(softnorm REQUIRED COMPONENTS dispatch)
endif()

add_executable(with_dispatch main.c)
target_link_libraries(with_dispatch PRIVATE softnorm::dispatch)

if(TARGET softnorm::shared)
  add_executable(with_shared main.c)
  target_link_libraries(with_shared PRIVATE softnorm::shared)
endif()
