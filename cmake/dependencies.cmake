# softnorm_need(name): uses the host's copy of a dependency, an installed one, or a pinned release.

# For each: the target that it gives, its Debian package, its repository and the release.
set(softnorm_about_xsimd xsimd libxsimd-dev xtensor-stack/xsimd
                         80c23624ce008d937da7e845e528e82ce0cbf4e0) # 14.2.0
set(softnorm_about_Catch2 Catch2::Catch2 catch2 catchorg/Catch2 v2.13.10)
set(softnorm_about_benchmark benchmark::benchmark libbenchmark-dev google/benchmark v1.9.1)

macro(softnorm_need name)
  list(GET softnorm_about_${name} 0 softnorm_target)
  list(GET softnorm_about_${name} 1 softnorm_package)
  list(GET softnorm_about_${name} 2 softnorm_repository)
  list(GET softnorm_about_${name} 3 softnorm_release)
  if(NOT TARGET ${softnorm_target})
    find_package(${name} CONFIG QUIET)
  endif()
  if(NOT TARGET ${softnorm_target})
    set(softnorm_advice "softnorm needs ${name}: install ${softnorm_package} (Debian) or the conda-forge package")
    if(NOT SOFTNORM_FETCH)
      message(FATAL_ERROR "${softnorm_advice}, or set SOFTNORM_FETCH=ON.")
    endif()
    message(NOTICE "${softnorm_advice}. Fetching ${softnorm_repository} ${softnorm_release} instead.")
    include(FetchContent)
    FetchContent_Declare(${name} GIT_REPOSITORY https://github.com/${softnorm_repository}.git
                         GIT_TAG ${softnorm_release})
    FetchContent_MakeAvailable(${name})
    # Its warnings are not our users' concern.
    get_target_property(softnorm_real ${softnorm_target} ALIASED_TARGET)
    if(NOT softnorm_real)
      set(softnorm_real ${softnorm_target})
    endif()
    get_target_property(softnorm_includes ${softnorm_real} INTERFACE_INCLUDE_DIRECTORIES)
    set_target_properties(${softnorm_real} PROPERTIES INTERFACE_SYSTEM_INCLUDE_DIRECTORIES
                                                      "${softnorm_includes}")
  endif()
endmacro()
