# The backends to build, in softnorm_backends, and the flags to build them with:
# softnorm_common_flags and softnorm_<backend>_flags. These come after the host's flags, and undo
# any that would raise the oldest CPU, relax the maths, or turn a C caller's mistake into an abort.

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
  set(softnorm_known_backends sse2 avx2 avx512)
else()
  set(softnorm_known_backends neon)
endif()

# The best backend of the machine that is building.
function(softnorm_find_native result)
  if(CMAKE_CROSSCOMPILING)
    message(FATAL_ERROR "SOFTNORM_BACKENDS cannot be native in a cross build: name the backends.")
  endif()
  if(NOT DEFINED CACHE{SOFTNORM_NATIVE_BACKEND})
    try_run(softnorm_status softnorm_compiled ${CMAKE_CURRENT_BINARY_DIR}/native ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/native.cpp
            CMAKE_FLAGS -DINCLUDE_DIRECTORIES=${PROJECT_SOURCE_DIR}/include CXX_STANDARD 17
            COMPILE_OUTPUT_VARIABLE log RUN_OUTPUT_VARIABLE name)
    if(NOT softnorm_compiled OR NOT softnorm_status EQUAL 0)
      message(FATAL_ERROR "This CPU's backend could not be found, so name one in SOFTNORM_BACKENDS.\n${log}")
    endif()
    set(SOFTNORM_NATIVE_BACKEND ${name} CACHE INTERNAL "")
  endif()
  set(${result} ${SOFTNORM_NATIVE_BACKEND} PARENT_SCOPE)
endfunction()

string(REPLACE "," ";" softnorm_wanted_backends "${SOFTNORM_BACKENDS}")
if(softnorm_wanted_backends STREQUAL "all")
  set(softnorm_wanted_backends ${softnorm_known_backends})
elseif(softnorm_wanted_backends STREQUAL "native")
  softnorm_find_native(softnorm_wanted_backends)
endif()

# The newest comes first, and has the highest bit.
set(softnorm_backends "")
set(softnorm_backend_bits 0)
foreach(backend IN LISTS softnorm_known_backends)
  if(backend IN_LIST softnorm_wanted_backends)
    list(PREPEND softnorm_backends ${backend})
    list(FIND softnorm_known_backends ${backend} bit)
    math(EXPR softnorm_backend_bits "${softnorm_backend_bits} | (1 << ${bit})")
  endif()
endforeach()
list(REMOVE_ITEM softnorm_wanted_backends ${softnorm_known_backends})
if(softnorm_wanted_backends OR NOT softnorm_backends)
  list(JOIN softnorm_known_backends ", " known)
  message(FATAL_ERROR "SOFTNORM_BACKENDS is \"${SOFTNORM_BACKENDS}\", but must be all, native, or a list of: ${known}")
endif()

if(MSVC)
  set(softnorm_common_flags /O2 /Ob2 /fp:precise /EHsc /bigobj)
  # The run-time checks of a Debug build cannot be combined with /O2, its /Ob0 stops all inlining,
  # and no flag undoes /arch.
  string(REGEX REPLACE "/RTC1|/Ob0" "" CMAKE_CXX_FLAGS_DEBUG "${CMAKE_CXX_FLAGS_DEBUG}")
  string(REGEX REPLACE "[/-]arch:AVX[^ ]*" "" CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS}")
else()
  set(softnorm_common_flags ${SOFTNORM_DISPATCH_OPTIMIZATION} -fno-fast-math -fno-lto -fexceptions
                            -ffunction-sections -fdata-sections)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # Each of these copies or pads code outside the loops. Without them it is 7% smaller, and as fast.
    list(APPEND softnorm_common_flags -fno-thread-jumps -fno-ipa-sra -fno-ipa-cp -freorder-blocks-algorithm=simple
                                      -fno-align-jumps -falign-functions=1)
    # It packs scalars into vectors only to store them, which stalls the loads that follow.
    list(APPEND softnorm_common_flags -fno-tree-slp-vectorize)
  endif()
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
  # zig poses as Clang, but has its own names for CPUs. Its -mno-sse3 outlasts a later -mavx2, which
  # does not bring POPCNT.
  if(CMAKE_CXX_COMPILER MATCHES "zig[^/]*$")
    list(TRANSFORM softnorm_oldest_flags REPLACE x86-64 x86_64)
    list(REMOVE_ITEM softnorm_oldest_flags -mno-sse3)
    list(APPEND softnorm_sse2_flags -mno-sse3)
    list(APPEND softnorm_avx2_flags -mpopcnt)
    list(APPEND softnorm_avx512_flags -mpopcnt)
  endif()
  foreach(level oldest sse2 avx2 avx512)
    if(MSVC) # clang-cl
      list(TRANSFORM softnorm_${level}_flags PREPEND "/clang:")
    elseif(APPLE AND CMAKE_OSX_ARCHITECTURES MATCHES arm64) # keeps them from the Arm half of a universal build
      list(TRANSFORM softnorm_${level}_flags PREPEND "SHELL:-Xarch_x86_64 ")
    endif()
  endforeach()
  list(APPEND softnorm_common_flags ${softnorm_oldest_flags})
endif()
