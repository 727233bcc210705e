# softnorm::dispatch: the kernels, compiled once for each backend, and the C interface. It is built
# only if it is linked or installed.
set(SOFTNORM_DISPATCH_OPTIMIZATION "-O2" CACHE STRING "How the dispatch library is optimised, in any build type")
mark_as_advanced(SOFTNORM_DISPATCH_OPTIMIZATION)

include(${CMAKE_CURRENT_LIST_DIR}/backends.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/linking.cmake)

set(softnorm_sources ${PROJECT_SOURCE_DIR}/include/softnorm/dispatch)
set(softnorm_includes $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
foreach(softnorm_list kernels static shared apart others_definitions)
  set(softnorm_${softnorm_list} "")
endforeach()

set(softnorm_definitions SOFTNORM_BUILT_BACKENDS=${softnorm_backend_bits} ${softnorm_selection})
if(SOFTNORM_SANITIZE) # forced inlining makes such a build several times slower
  list(APPEND softnorm_definitions SOFTNORM_UNFORCED)
endif()

# softnorm_add_objects(LIST NAME SOURCES ... DEFINITIONS ... OPTIONS ...)
function(softnorm_add_objects objects name)
  cmake_parse_arguments(PARSE_ARGV 2 its "" "" "SOURCES;DEFINITIONS;OPTIONS")
  list(TRANSFORM its_SOURCES PREPEND ${softnorm_sources}/ REGEX "^[^/]*$")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${its_SOURCES})
  target_link_libraries(${name} PRIVATE softnorm)
  target_compile_definitions(${name} PRIVATE ${its_DEFINITIONS} ${softnorm_definitions})
  target_compile_options(${name} PRIVATE ${softnorm_common_flags} ${its_OPTIONS})
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON INTERPROCEDURAL_OPTIMIZATION OFF
                                           UNITY_BUILD OFF CXX_VISIBILITY_PRESET hidden FOLDER softnorm)
  set(${objects} ${${objects}} $<TARGET_OBJECTS:${name}> PARENT_SCOPE)
endfunction()

# A linker takes an object whole, unless it is told to drop unused sections. So training, each compute
# type and each of the kernels that a decoder calls have objects of their own. An object for every
# kernel would parse the headers again for each. Size does not matter under the sanitizers, and a
# program calls the kernels that it lists.
if(NOT SOFTNORM_SANITIZE AND NOT softnorm_listed)
  set(softnorm_apart attention softmax rms_norm layer_norm sample)
endif()
set(softnorm_parts others training ${softnorm_apart})
set(softnorm_training_definitions SOFTNORM_TRAINING_PART)
foreach(kernel IN LISTS softnorm_apart)
  list(APPEND softnorm_others_definitions SOFTNORM_NAMED_${kernel}_kernel=1)
  set(softnorm_${kernel}_definitions SOFTNORM_NAMED_${kernel}_kernel=1 SOFTNORM_ONLY_NAMED)
endforeach()

set(softnorm_built_parts ${softnorm_parts})
if(NOT softnorm_trains)
  list(REMOVE_ITEM softnorm_built_parts training)
endif()
set(softnorm_built_types float)
if(SOFTNORM_DOUBLE)
  list(APPEND softnorm_built_types double)
endif()

# Where a backend has many objects, one more compiles the code that they share.
if(softnorm_apart AND NOT MSVC)
  list(APPEND softnorm_built_parts driver)
  set(softnorm_driver_definitions SOFTNORM_ONLY_NAMED SOFTNORM_DRIVER_PART)
  list(APPEND softnorm_definitions SOFTNORM_DRIVER_APART)
endif()

# GCC takes longer to parse xsimd than to compile a small kernel. A launcher such as ccache would
# not cache an object that has a precompiled header.
get_property(softnorm_launcher GLOBAL PROPERTY RULE_LAUNCH_COMPILE)
set(softnorm_precompiles OFF)
if(softnorm_apart AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND NOT softnorm_launcher AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(softnorm_precompiles ON)
  file(CONFIGURE OUTPUT empty.cpp CONTENT "")
endif()

foreach(backend IN LISTS softnorm_backends)
  if(softnorm_precompiles)
    softnorm_add_objects(softnorm_unlinked softnorm_xsimd_${backend} SOURCES ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp
                         OPTIONS ${softnorm_${backend}_flags})
    target_precompile_headers(softnorm_xsimd_${backend} PRIVATE <xsimd/xsimd.hpp>)
  endif()
  foreach(part IN LISTS softnorm_built_parts)
    foreach(type IN LISTS softnorm_built_types)
      softnorm_add_objects(softnorm_kernels softnorm_${backend}_${type}_${part} SOURCES backend.cpp
                           DEFINITIONS SOFTNORM_COMPUTE_TYPE=${type} ${softnorm_${part}_definitions}
                           OPTIONS ${softnorm_${backend}_flags})
      if(softnorm_precompiles)
        target_precompile_headers(softnorm_${backend}_${type}_${part} REUSE_FROM softnorm_xsimd_${backend})
      endif()
    endforeach()
  endforeach()
endforeach()
if(softnorm_selection)
  softnorm_add_objects(softnorm_kernels softnorm_left_out SOURCES left_out.cpp OPTIONS ${softnorm_sse2_flags})
endif()

# The C interface has every function, and those that were left out only refuse. The compute types
# are apart only where both are built.
foreach(part IN LISTS softnorm_parts)
  if(SOFTNORM_DOUBLE AND part IN_LIST softnorm_built_parts)
    foreach(type float double)
      softnorm_add_objects(softnorm_static softnorm_c_${type}_${part} SOURCES c_kernels.cpp OPTIONS ${softnorm_sse2_flags}
                           DEFINITIONS SOFTNORM_COMPUTE_TYPE=${type} ${softnorm_${part}_definitions})
    endforeach()
  else()
    softnorm_add_objects(softnorm_static softnorm_c_${part} SOURCES c_kernels.cpp OPTIONS ${softnorm_sse2_flags}
                         DEFINITIONS ${softnorm_${part}_definitions})
  endif()
endforeach()
set(softnorm_common_sources choose.cpp c_arguments.cpp c_batches.cpp c_codes.cpp c_helpers.cpp c_options.cpp
                            c_other_options.cpp c_weightings.cpp)
softnorm_add_objects(softnorm_static softnorm_common SOURCES ${softnorm_common_sources} OPTIONS ${softnorm_sse2_flags})

add_library(softnorm_dispatch STATIC ${softnorm_kernels} ${softnorm_static})
add_library(softnorm::dispatch ALIAS softnorm_dispatch)
target_include_directories(softnorm_dispatch INTERFACE ${softnorm_includes})
target_compile_definitions(softnorm_dispatch INTERFACE SOFTNORM_DISPATCH)
target_compile_features(softnorm_dispatch INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_17>) # a C host has none
target_link_options(softnorm_dispatch INTERFACE ${softnorm_drop_unused})
foreach(library IN LISTS softnorm_cxx_runtime)
  target_link_libraries(softnorm_dispatch INTERFACE $<$<LINK_LANGUAGE:C>:-l${library}>)
endforeach()
set_target_properties(softnorm_dispatch PROPERTIES EXPORT_NAME dispatch LINKER_LANGUAGE CXX)
set(softnorm_libraries softnorm_dispatch)

# softnorm::shared exports the C interface alone, as C++'s options have no fixed layout. That interface is
# compiled again, since exported names in the static library would all stay in a host's own shared one.
if(SOFTNORM_SHARED OR BUILD_SHARED_LIBS)
  softnorm_add_objects(softnorm_shared softnorm_exported SOURCES c_kernels.cpp ${softnorm_common_sources}
                       DEFINITIONS SOFTNORM_BUILDING_SHARED OPTIONS ${softnorm_sse2_flags})
  softnorm_add_objects(softnorm_shared softnorm_exported_training SOURCES c_kernels.cpp
                       DEFINITIONS SOFTNORM_BUILDING_SHARED SOFTNORM_TRAINING_PART OPTIONS ${softnorm_sse2_flags})
  add_library(softnorm_shared SHARED ${softnorm_kernels} ${softnorm_shared})
  add_library(softnorm::shared ALIAS softnorm_shared)
  target_include_directories(softnorm_shared INTERFACE ${softnorm_includes})
  target_link_options(softnorm_shared PRIVATE ${softnorm_drop_unused} ${softnorm_export_c_alone})
  set_target_properties(softnorm_shared PROPERTIES EXPORT_NAME shared OUTPUT_NAME softnorm LINKER_LANGUAGE CXX
                                                   VERSION ${PROJECT_VERSION} SOVERSION 0)
  list(APPEND softnorm_libraries softnorm_shared)
endif()

if(NOT (SOFTNORM_INSTALL AND SOFTNORM_INSTALL_DISPATCH))
  set_target_properties(${softnorm_libraries} PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
