# Gives softnorm::softnorm and, if they were installed, softnorm::dispatch and softnorm::shared. Only
# the first needs xsimd: find_package(softnorm COMPONENTS dispatch) does without it.
if(NOT TARGET xsimd)
  find_package(xsimd CONFIG QUIET)
endif()
if(NOT softnorm_FIND_COMPONENTS OR softnorm_FIND_COMPONENTS MATCHES softnorm)
  # A version in find_package would accept only the same major one.
  if(NOT TARGET xsimd OR (xsimd_VERSION AND xsimd_VERSION VERSION_LESS 8.1))
    set(softnorm_FOUND FALSE)
    set(softnorm_NOT_FOUND_MESSAGE
        "softnorm needs xsimd 8.1 or newer: install libxsimd-dev (Debian 12) or xsimd (conda-forge).")
    if(xsimd_VERSION)
      string(APPEND softnorm_NOT_FOUND_MESSAGE " ${xsimd_DIR} has ${xsimd_VERSION}.")
    endif()
    return()
  endif()
endif()

include("${CMAKE_CURRENT_LIST_DIR}/softnorm-targets.cmake")
if(TARGET xsimd)
  # Only xsimd's headers: Debian's target also links xtl, which is neither needed nor a library.
  get_target_property(softnorm_xsimd_includes xsimd INTERFACE_INCLUDE_DIRECTORIES)
  set_property(TARGET softnorm::softnorm APPEND PROPERTY INTERFACE_INCLUDE_DIRECTORIES ${softnorm_xsimd_includes})
endif()

foreach(softnorm_component IN LISTS softnorm_FIND_COMPONENTS)
  if(NOT TARGET softnorm::${softnorm_component} AND softnorm_FIND_REQUIRED_${softnorm_component})
    set(softnorm_FOUND FALSE)
    set(softnorm_NOT_FOUND_MESSAGE "This install has no softnorm::${softnorm_component}.")
  endif()
endforeach()
