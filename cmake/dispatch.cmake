# softnorm::dispatch: every kernel, compiled once for each backend, and the C interface. It is built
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

set(softnorm_definitions SOFTNORM_BUILT_BACKENDS=${softnorm_backend_bits})
if(SOFTNORM_SANITIZE) # forced inlining makes such a build several times slower
  list(APPEND softnorm_definitions SOFTNORM_UNFORCED)
endif()

# softnorm_add_objects(LIST NAME SOURCES ... DEFINITIONS ... OPTIONS ...)
function(softnorm_add_objects objects name)
  cmake_parse_arguments(PARSE_ARGV 2 its "" "" "SOURCES;DEFINITIONS;OPTIONS")
  list(TRANSFORM its_SOURCES PREPEND ${softnorm_sources}/)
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
# kernel would compile the engine again for each.
if(NOT SOFTNORM_SANITIZE) # whose size does not matter
  set(softnorm_apart attention softmax rms_norm layer_norm sample)
endif()
set(softnorm_parts others ${softnorm_apart})
foreach(kernel IN LISTS softnorm_apart)
  list(APPEND softnorm_others_definitions SOFTNORM_NAMED_${kernel}_kernel=1)
  set(softnorm_${kernel}_definitions SOFTNORM_NAMED_${kernel}_kernel=1 SOFTNORM_ONLY_NAMED)
endforeach()
if(SOFTNORM_TRAINING)
  list(INSERT softnorm_parts 1 training)
  set(softnorm_training_definitions SOFTNORM_TRAINING_PART)
endif()

foreach(part IN LISTS softnorm_parts)
  foreach(type float double)
    set(definitions SOFTNORM_COMPUTE_TYPE=${type} ${softnorm_${part}_definitions})
    foreach(backend IN LISTS softnorm_backends)
      softnorm_add_objects(softnorm_kernels softnorm_${backend}_${type}_${part} SOURCES backend.cpp
                           DEFINITIONS ${definitions} OPTIONS ${softnorm_${backend}_flags})
    endforeach()
    softnorm_add_objects(softnorm_static softnorm_c_${type}_${part} SOURCES c_kernels.cpp DEFINITIONS ${definitions}
                         OPTIONS ${softnorm_sse2_flags})
  endforeach()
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
  if(SOFTNORM_TRAINING)
    softnorm_add_objects(softnorm_shared softnorm_exported_training SOURCES c_kernels.cpp
                         DEFINITIONS SOFTNORM_BUILDING_SHARED SOFTNORM_TRAINING_PART OPTIONS ${softnorm_sse2_flags})
  endif()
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
