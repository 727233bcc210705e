# The backends for the target processor, in softnorm_backends, and the flags to build them with:
# softnorm_common_flags and softnorm_<backend>_flags. These come after the host's flags, and undo
# any that would raise the oldest CPU or relax the maths.

# The compiler is asked, as CMAKE_SYSTEM_PROCESSOR is often the build machine's. A universal macOS
# build cannot be asked, as it compiles each file for both.
if("x86_64" IN_LIST CMAKE_OSX_ARCHITECTURES AND APPLE)
  set(SOFTNORM_ON_X86 ON)
else()
  include(CheckCXXSourceCompiles)
  check_cxx_source_compiles(
    "#if !(__x86_64__ || __i386__ || _M_X64 || _M_IX86)\n#error\n#endif\nint main() {}" SOFTNORM_ON_X86)
endif()

# Any other processor gets no flags, so that the headers can say what they need.
if(SOFTNORM_ON_X86)
  set(softnorm_backends avx512 avx2 sse2)
else()
  set(softnorm_backends neon)
endif()

if(MSVC)
  set(softnorm_common_flags /O2 /fp:precise /bigobj)
  # The run-time checks of a Debug build cannot be combined with /O2, and no flag undoes /arch.
  string(REPLACE "/RTC1" "" CMAKE_CXX_FLAGS_DEBUG "${CMAKE_CXX_FLAGS_DEBUG}")
  string(REGEX REPLACE "[/-]arch:AVX[^ ]*" "" CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS}")
else()
  set(softnorm_common_flags ${SOFTNORM_DISPATCH_OPTIMIZATION} -fno-fast-math -fno-lto
                            -ffunction-sections -fdata-sections)
  if(NOT SOFTNORM_SANITIZE)
    list(APPEND softnorm_common_flags -g0)
  endif()
endif()

if(CMAKE_CXX_COMPILER_ID STREQUAL "MSVC")
  list(APPEND softnorm_common_flags /GL-)
  set(softnorm_avx2_flags /arch:AVX2)
  set(softnorm_avx512_flags /arch:AVX512)
elseif(SOFTNORM_ON_X86)
  set(softnorm_oldest_flags -march=x86-64 -mfpmath=sse -mno-sse3 -mno-bmi -mno-bmi2 -mno-lzcnt -mno-movbe)
  set(softnorm_sse2_flags -mno-popcnt)
  set(softnorm_avx2_flags -mavx2 -mfma -mf16c)
  set(softnorm_avx512_flags ${softnorm_avx2_flags} -mavx512f -mavx512cd -mavx512bw -mavx512dq -mavx512vl)
  foreach(level oldest sse2 avx2 avx512)
    if(MSVC) # clang-cl
      list(TRANSFORM softnorm_${level}_flags PREPEND "/clang:")
    elseif(APPLE AND CMAKE_OSX_ARCHITECTURES MATCHES arm64) # keeps them from the Arm half of a universal build
      list(TRANSFORM softnorm_${level}_flags PREPEND "SHELL:-Xarch_x86_64 ")
    endif()
  endforeach()
  list(APPEND softnorm_common_flags ${softnorm_oldest_flags})
endif()
