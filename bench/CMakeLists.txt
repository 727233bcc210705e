softnorm_need(benchmark)

# Shared, so that compare.py can run these in one process with the peers that Python calls.
add_library(implementations SHARED plain.cpp plain_calls.cpp plain_serving.cpp problem.cpp quantized.cpp
                                   serving.cpp softnorm.cpp training.cpp)
target_link_libraries(implementations PUBLIC softnorm::dispatch)
target_compile_options(implementations PRIVATE -O2)

find_package(dnnl 3 CONFIG QUIET)
if(dnnl_FOUND)
  target_sources(implementations PRIVATE onednn.cpp)
  target_compile_definitions(implementations PRIVATE HAVE_ONEDNN)
  target_link_libraries(implementations PUBLIC DNNL::dnnl)
  # conda-forge's build needs the newer libstdc++ that lies beside it, and finds it when it is run.
  target_link_options(implementations PUBLIC LINKER:--allow-shlib-undefined)
endif()

add_executable(kernels kernels.cpp cases.cpp)
target_link_libraries(kernels PRIVATE implementations benchmark::benchmark)

add_executable(race race.cpp cases.cpp hand_loops.cpp quantized.cpp serving.cpp softnorm.cpp training.cpp)
target_link_libraries(race PRIVATE softnorm::dispatch ${CMAKE_DL_LIBS})
target_compile_options(race PRIVATE -O2)
set_source_files_properties(hand_loops.cpp PROPERTIES COMPILE_OPTIONS "-march=native;-ffp-contract=fast")

find_package(OpenMP QUIET)
if(OpenMP_CXX_FOUND)
  add_library(attention_calls SHARED attention.cpp)
  target_link_libraries(attention_calls PRIVATE softnorm::dispatch OpenMP::OpenMP_CXX)

  add_library(overheads_inline OBJECT overheads.cpp)
  target_link_libraries(overheads_inline PRIVATE softnorm::softnorm)
  add_executable(overheads overheads.cpp $<TARGET_OBJECTS:overheads_inline>)
  target_link_libraries(overheads PRIVATE softnorm::dispatch OpenMP::OpenMP_CXX)
  # The same flags on both sides, tuned as the dispatch library is.
  foreach(side overheads overheads_inline)
    target_compile_options(${side} PRIVATE -O2 -march=native -mtune=generic)
  endforeach()
endif()
