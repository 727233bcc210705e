# softnorm::dispatch: every kernel, compiled once for each backend. It is built only if it is linked
# or installed.
set(SOFTNORM_DISPATCH_OPTIMIZATION "-O2" CACHE STRING "How the dispatch library is optimised, in any build type")
mark_as_advanced(SOFTNORM_DISPATCH_OPTIMIZATION)

include(${CMAKE_CURRENT_LIST_DIR}/backends.cmake)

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
# The same goes for training.
set(softnorm_parts float double)
if(SOFTNORM_TRAINING)
  list(APPEND softnorm_parts float_training double_training)
endif()
foreach(backend IN LISTS softnorm_backends)
  foreach(name IN LISTS softnorm_parts)
    set(part softnorm_${backend}_${name})
    string(REPLACE "_training" ";SOFTNORM_TRAINING_PART" definitions SOFTNORM_COMPUTE_TYPE=${name})
    add_library(${part} OBJECT EXCLUDE_FROM_ALL ${softnorm_sources}/backend.cpp)
    target_link_libraries(${part} PRIVATE softnorm)
    target_compile_definitions(${part} PRIVATE ${definitions})
    target_compile_options(${part} PRIVATE ${softnorm_common_flags} ${softnorm_${backend}_flags})
    set_target_properties(${part} PROPERTIES ${softnorm_properties})
    target_sources(softnorm_dispatch PRIVATE $<TARGET_OBJECTS:${part}>)
  endforeach()
endforeach()
