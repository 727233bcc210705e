# softnorm_need(name): uses the host's copy of a dependency, an installed one, or a pinned release.

# For each: the target that it gives, its Debian package, its repository and the release.
set(softnorm_about_xsimd xsimd libxsimd-dev xtensor-stack/xsimd
                         80c23624ce008d937da7e845e528e82ce0cbf4e0) # 14.2.0
set(softnorm_about_Catch2 Catch2::Catch2 catch2 catchorg/Catch2 v2.13.10)
set(softnorm_about_benchmark benchmark::benchmark libbenchmark-dev google/benchmark v1.9.1)

function(softnorm_fetch name wanted)
  list(POP_FRONT softnorm_about_${name} target package repository release)
  set(advice "softnorm needs ${wanted}: install ${package} (Debian 12) or the conda-forge package")
  if(NOT SOFTNORM_FETCH)
    message(FATAL_ERROR "${advice}, or set SOFTNORM_FETCH=ON.")
  endif()
  message(NOTICE "${advice}. Fetching ${repository} ${release} instead.")

  # xsimd's options have names that the host may use for its own. These hide the host's values, and
  # keep the names out of its cache.
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
  foreach(option BUILD_TESTS BUILD_BENCHMARK BUILD_EXAMPLES ENABLE_XTL_COMPLEX)
    set(${option} OFF)
  endforeach()

  # A SOURCE_SUBDIR that does not exist leaves add_subdirectory to us.
  include(FetchContent)
  FetchContent_Declare(${name} GIT_REPOSITORY https://github.com/${repository}.git GIT_TAG ${release}
                       SOURCE_SUBDIR none)
  FetchContent_MakeAvailable(${name})
  if(NOT TARGET ${target}) # it is there if the host declared the dependency first
    # An installed softnorm needs xsimd beside it. Nothing else belongs in an install.
    set(uninstalled EXCLUDE_FROM_ALL)
    if(name STREQUAL "xsimd" AND SOFTNORM_INSTALL)
      set(uninstalled "")
    endif()
    string(TOLOWER ${name} lower)
    add_subdirectory("${${lower}_SOURCE_DIR}" "${${lower}_BINARY_DIR}" ${uninstalled})
  endif()

  # Its warnings are not our users' concern.
  get_target_property(real ${target} ALIASED_TARGET)
  if(NOT real)
    set(real ${target})
  endif()
  get_target_property(includes ${real} INTERFACE_INCLUDE_DIRECTORIES)
  set_target_properties(${real} PROPERTIES INTERFACE_SYSTEM_INCLUDE_DIRECTORIES "${includes}")
endfunction()

# A macro, so that the caller sees the variables that find_package sets.
macro(softnorm_need name)
  list(GET softnorm_about_${name} 0 softnorm_target)
  if(NOT TARGET ${softnorm_target})
    find_package(${name} CONFIG QUIET)
  endif()
  if(NOT TARGET ${softnorm_target})
    softnorm_fetch(${name} ${name})
  endif()
endmacro()

# The same for xsimd, which must be 8.1 or newer.
function(softnorm_need_xsimd)
  if(NOT TARGET xsimd)
    add_subdirectory(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/xsimd-version)
    if(softnorm_installed_xsimd AND softnorm_installed_xsimd VERSION_LESS 8.1)
      softnorm_fetch(xsimd "xsimd 8.1 or newer, but ${xsimd_DIR} has ${softnorm_installed_xsimd}")
    endif()
  elseif(xsimd_VERSION AND xsimd_VERSION VERSION_LESS 8.1)
    # Two versions in one program would share names, so the host's is not replaced.
    message(FATAL_ERROR "softnorm needs xsimd 8.1 or newer, but this project uses ${xsimd_VERSION}.")
  endif()
  softnorm_need(xsimd)
endfunction()
