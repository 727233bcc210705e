# A project of its own that uses softnorm as any other would. scripts/gpt2 builds and runs it.
cmake_minimum_required(VERSION 3.21)
project(gpt2 LANGUAGES CXX)

add_subdirectory(../.. softnorm)
find_package(Eigen3 REQUIRED CONFIG)
find_package(nlohmann_json REQUIRED CONFIG)

add_executable(gpt2 checkpoint.cpp main.cpp model.cpp weights.cpp)
target_link_libraries(gpt2 PRIVATE softnorm::dispatch Eigen3::Eigen nlohmann_json::nlohmann_json)
# For Eigen's products; softnorm needs no flags.
include(CheckCXXCompilerFlag)
check_cxx_compiler_flag(-march=native has_native)
target_compile_options(gpt2 PRIVATE -O2 $<$<BOOL:${has_native}>:-march=native>)
