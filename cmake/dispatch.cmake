# softnorm::dispatch: every kernel, compiled once for each backend. It is built only if it is linked
# or installed.
set(SOFTNORM_DISPATCH_OPTIMIZATION "-O2" CACHE STRING "How the dispatch library is optimised, in any build type")
mark_as_advanced(SOFTNORM_DISPATCH_OPTIMIZATION)

include(CheckCXXSourceCompiles)
check_cxx_source_compiles(
  "#if !defined(__aarch64__) && !defined(_M_ARM64)\n#error\n#endif\nint main() {}" SOFTNORM_ON_ARM)

# These come after the host's flags, and undo any that would raise the oldest CPU or relax the maths.
if(MSVC)
  set(softnorm_common_flags /O2 /fp:precise /GL- /bigobj)
  set(softnorm_avx2_flags /arch:AVX2)
  set(softnorm_avx512_flags /arch:AVX512)
  # The run-time checks of a Debug build cannot be combined with /O2.
  string(REPLACE "/RTC1" "" CMAKE_CXX_FLAGS_DEBUG "${CMAKE_CXX_FLAGS_DEBUG}")
else()
  set(softnorm_common_flags ${SOFTNORM_DISPATCH_OPTIMIZATION} -fno-fast-math -fno-lto
                            -ffunction-sections -fdata-sections)
  if(NOT SOFTNORM_SANITIZE)
    list(APPEND softnorm_common_flags -g0)
  endif()
  if(NOT SOFTNORM_ON_ARM)
    list(APPEND softnorm_common_flags -march=x86-64 -mno-sse3 -mno-bmi -mno-bmi2 -mno-lzcnt -mno-movbe)
  endif()
  set(softnorm_sse2_flags -mno-popcnt)
  set(softnorm_avx2_flags -mavx2 -mfma -mf16c)
  set(softnorm_avx512_flags ${softnorm_avx2_flags} -mavx512f -mavx512cd -mavx512bw -mavx512dq -mavx512vl)
endif()
if(SOFTNORM_ON_ARM)
  set(softnorm_backends neon)
else()
  set(softnorm_backends avx512 avx2 sse2)
endif()

set(softnorm_sources ${PROJECT_SOURCE_DIR}/include/softnorm/dispatch)
add_library(softnorm_dispatch STATIC ${softnorm_sources}/choose.cpp)
add_library(softnorm::dispatch ALIAS softnorm_dispatch)
target_include_directories(softnorm_dispatch PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_definitions(softnorm_dispatch PUBLIC SOFTNORM_DISPATCH)
target_compile_features(softnorm_dispatch PUBLIC cxx_std_17)
target_compile_options(softnorm_dispatch PRIVATE ${softnorm_common_flags})
set(softnorm_properties POSITION_INDEPENDENT_CODE ON INTERPROCEDURAL_OPTIMIZATION OFF UNITY_BUILD OFF
                        CXX_VISIBILITY_PRESET hidden)
set_target_properties(softnorm_dispatch PROPERTIES EXPORT_NAME dispatch ${softnorm_properties})
if(NOT (SOFTNORM_INSTALL AND SOFTNORM_INSTALL_DISPATCH))
  set_target_properties(softnorm_dispatch PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

# An object for each compute type keeps more cores busy, and lets a program leave out the other.
foreach(backend IN LISTS softnorm_backends)
  foreach(type float double)
    set(part softnorm_${backend}_${type})
    add_library(${part} OBJECT EXCLUDE_FROM_ALL ${softnorm_sources}/backend.cpp)
    target_link_libraries(${part} PRIVATE softnorm)
    target_compile_definitions(${part} PRIVATE SOFTNORM_COMPUTE_TYPE=${type})
    target_compile_options(${part} PRIVATE ${softnorm_common_flags} ${softnorm_${backend}_flags})
    set_target_properties(${part} PROPERTIES ${softnorm_properties})
    target_sources(softnorm_dispatch PRIVATE $<TARGET_OBJECTS:${part}>)
  endforeach()
endforeach()
