# A project in C alone that uses an installed softnorm, for scripts/check-footprint and the Conan recipe.
cmake_minimum_required(VERSION 3.21)
project(c_consumer LANGUAGES C)

find_package(softnorm REQUIRED COMPONENTS dispatch)
add_executable(with_dispatch main.c)
target_link_libraries(with_dispatch PRIVATE softnorm::dispatch)

if(TARGET softnorm::shared)
  add_executable(with_shared main.c)
  target_link_libraries(with_shared PRIVATE softnorm::shared)
endif()
