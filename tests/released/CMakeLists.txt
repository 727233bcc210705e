# One program of a file for each release, built on an installed softnorm by scripts/check-released.
cmake_minimum_required(VERSION 3.21)
project(released LANGUAGES CXX)

find_package(softnorm REQUIRED)
find_package(OpenMP REQUIRED)
find_package(TBB CONFIG REQUIRED)
link_libraries(OpenMP::OpenMP_CXX TBB::tbb)
add_compile_options(-Wall -Wextra -Werror)
file(GLOB releases [0-9]*.cpp)

add_executable(released main.cpp ${releases})
target_link_libraries(released PRIVATE softnorm::dispatch)

# Generating every kernel's code again would take minutes, and show nothing new.
add_library(header_only OBJECT ${releases})
target_link_libraries(header_only PRIVATE softnorm::softnorm)
target_compile_options(header_only PRIVATE -fsyntax-only)
