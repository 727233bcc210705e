# A ggml backend that runs flash attention on softnorm. docs/llama-cpp.md is its guide.
cmake_minimum_required(VERSION 3.21)
project(ggml-softnorm LANGUAGES CXX)

set(GGML_SOURCE_DIR "" CACHE PATH "The source of the ggml that your program runs, such as llama.cpp/ggml")
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

# ggml does not install the header that a backend needs.
if(NOT EXISTS "${GGML_SOURCE_DIR}/src/ggml-backend-impl.h")
  message(FATAL_ERROR "GGML_SOURCE_DIR is \"${GGML_SOURCE_DIR}\", which has no src/ggml-backend-impl.h. "
                      "Give it the folder ggml of your llama.cpp's source.")
endif()
file(STRINGS ${GGML_SOURCE_DIR}/CMakeLists.txt version REGEX "^set\\(GGML_VERSION_(MAJOR|MINOR|PATCH) ")
list(TRANSFORM version REPLACE "[^0-9]" "")
list(JOIN version . version)
if(version VERSION_LESS 0.10)
  message(FATAL_ERROR "The plugin needs ggml 0.10 or newer, whose backend interface differs from the earlier one, "
                      "but ${GGML_SOURCE_DIR} is \"${version}\".")
endif()

find_package(softnorm REQUIRED CONFIG COMPONENTS dispatch)
# Not by ggml's CMake package, so that llama.cpp's build folder serves as well as an install.
find_library(GGML_LIBRARY ggml PATH_SUFFIXES bin REQUIRED)
find_library(GGML_BASE_LIBRARY ggml-base PATH_SUFFIXES bin REQUIRED)
if(NOT GGML_BASE_LIBRARY MATCHES "\\${CMAKE_SHARED_LIBRARY_SUFFIX}$")
  message(FATAL_ERROR "${GGML_BASE_LIBRARY} is static, so a plugin cannot share it: build with -DBUILD_SHARED_LIBS=ON.")
endif()
cmake_path(GET GGML_BASE_LIBRARY PARENT_PATH libraries)
find_path(GGML_INCLUDE_DIR ggml.h PATHS ${libraries}/../include ${GGML_SOURCE_DIR}/include NO_DEFAULT_PATH REQUIRED)

add_library(ggml-softnorm MODULE backend.cpp)
target_link_libraries(ggml-softnorm PRIVATE softnorm::dispatch ${GGML_LIBRARY} ${GGML_BASE_LIBRARY})
target_include_directories(ggml-softnorm SYSTEM PRIVATE ${GGML_INCLUDE_DIR} ${GGML_SOURCE_DIR}/src)
target_compile_definitions(ggml-softnorm PRIVATE GGML_SOURCE_VERSION="${version}")
set_target_properties(ggml-softnorm PROPERTIES CXX_VISIBILITY_PRESET hidden)
