softnorm_need(Catch2)
find_package(Threads REQUIRED)
if(NOT Catch2_VERSION_MAJOR)
  set(Catch2_VERSION_MAJOR 2)
endif()

# The tests reach the kernels through the dispatch library, so they are compiled once and run on each
# backend. They need little optimisation of their own.
add_compile_options(-O1)

file(GLOB specs CONFIGURE_DEPENDS specs/*.cpp)
add_library(oracles STATIC support/array.cpp support/coded_calls.cpp support/codes.cpp support/judge.cpp support/pages.cpp
                           support/run.cpp support/scenario.cpp attention/problem.cpp attention/stored.cpp c/any_call.cpp ${specs})
target_link_libraries(oracles PUBLIC softnorm::dispatch Threads::Threads)
target_compile_options(oracles PRIVATE -ffp-contract=off)

file(GLOB test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp arguments/*.cpp attention/*.cpp
     c/*.cpp contract/*.cpp hosts/*.cpp linear/*.cpp norm/*.cpp quantized/*.cpp sampling/*.cpp softmax/*.cpp)
list(REMOVE_ITEM test_sources attention/problem.cpp attention/stored.cpp c/any_call.cpp hosts/eigen.cpp)
add_executable(tests support/main.cpp support/stack.cpp ${test_sources})
if(SOFTNORM_TRAINING)
  file(GLOB training_oracles CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} training/*_specs.cpp training/judge.cpp
       training/step.cpp training/attention_step.cpp)
  file(GLOB training_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} training/*.cpp)
  list(REMOVE_ITEM training_tests ${training_oracles})
  target_sources(oracles PRIVATE ${training_oracles})
  target_sources(tests PRIVATE ${training_tests})
  target_compile_definitions(oracles PUBLIC WITH_TRAINING)
endif()
set_source_files_properties(support/main.cpp PROPERTIES COMPILE_OPTIONS -O0)
set_source_files_properties(support/main.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON) # it asks Catch for more
target_precompile_headers(tests PRIVATE support/catch.hpp <softnorm/softnorm.hpp> <functional> <thread>)
target_link_libraries(tests PRIVATE oracles Catch2::Catch2)
target_compile_definitions(tests PRIVATE SOFTNORM_CATCH_MAJOR=${Catch2_VERSION_MAJOR}
                                         SOFTNORM_DATA="${PROJECT_SOURCE_DIR}/examples/data")

find_package(Eigen3 CONFIG QUIET)
if(TARGET Eigen3::Eigen)
  target_sources(tests PRIVATE hosts/eigen.cpp)
  target_link_libraries(tests PRIVATE Eigen3::Eigen)
else()
  message(NOTICE "Eigen was not found, so its arrays are not tested")
endif()

# The C++ blocks of a page of recipes, joined, are the code that the tests of the same name run.
foreach(name recipes serving-recipes training-recipes)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ../docs/${name}.md)
  file(READ ../docs/${name}.md page)
  set(listing "")
  while(page MATCHES "```cpp\n(.*)")
    set(page "${CMAKE_MATCH_1}")
    string(FIND "${page}" "```" end)
    string(SUBSTRING "${page}" 0 ${end} block)
    string(APPEND listing "${block}")
  endwhile()
  file(CONFIGURE OUTPUT extracted/${name}.hpp CONTENT "${listing}" @ONLY)
endforeach()
target_include_directories(tests SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/extracted)

foreach(backend IN LISTS softnorm_known_backends)
  add_library(math_${backend} OBJECT support/math_backend.cpp)
  target_link_libraries(math_${backend} PRIVATE softnorm::softnorm)
  target_compile_options(math_${backend} PRIVATE ${softnorm_common_flags} ${softnorm_${backend}_flags})
  target_sources(tests PRIVATE $<TARGET_OBJECTS:math_${backend}>)
endforeach()

# In two halves, for two cores.
foreach(backend IN LISTS softnorm_backends)
  add_test(NAME ${backend}_contract COMMAND tests [contract])
  add_test(NAME ${backend}_others COMMAND tests ~[contract]~[.])
  set_tests_properties(${backend}_contract ${backend}_others PROPERTIES ENVIRONMENT SOFTNORM_BACKEND=${backend}
                                                                        SKIP_RETURN_CODE 77 LABELS backend)
endforeach()

foreach(variant IN ITEMS KNOWN SPECIALIZED)
  string(TOLOWER newer_types_${variant} name)
  add_executable(${name} standalone/newer_types.cpp)
  target_link_libraries(${name} PRIVATE softnorm::dispatch)
  target_compile_definitions(${name} PRIVATE ${variant})
  add_test(NAME ${name} COMMAND ${name})
endforeach()

add_executable(accuracy EXCLUDE_FROM_ALL tools/accuracy.cpp)
target_link_libraries(accuracy PRIVATE oracles)

if(SOFTNORM_SANITIZE MATCHES fuzzer)
  add_executable(fuzz tools/fuzz.cpp)
  target_link_libraries(fuzz PRIVATE oracles -fsanitize=fuzzer)
endif()

function(test_adapter name library)
  if(TARGET ${library} AND NOT CMAKE_CROSSCOMPILING)
    add_executable(${name}_adapter tools/adapters.cpp)
    target_link_libraries(${name}_adapter PRIVATE softnorm::dispatch ${library})
    target_compile_definitions(${name}_adapter PRIVATE WITH_$<UPPER_CASE:${name}>)
    add_test(NAME ${name}_adapter COMMAND ${name}_adapter)
  else()
    message(NOTICE "${library} was not found, so its executor is not tested")
  endif()
endfunction()
find_package(OpenMP QUIET)
find_package(TBB CONFIG QUIET)
test_adapter(openmp OpenMP::OpenMP_CXX)
test_adapter(tbb TBB::tbb)
