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

find_package(OpenMP QUIET)
if(OpenMP_CXX_FOUND)
  target_sources(implementations PRIVATE attention.cpp)
  # By flag and not by path, since conda-forge's oneDNN brings a libgomp that must come first.
  target_compile_options(implementations PRIVATE "SHELL:${OpenMP_CXX_FLAGS}")
  target_link_options(implementations PUBLIC "SHELL:${OpenMP_CXX_FLAGS}")
endif()

add_executable(kernels kernels.cpp cases.cpp)
target_link_libraries(kernels PRIVATE implementations benchmark::benchmark)

add_executable(race race.cpp cases.cpp hand_loops.cpp quantized.cpp serving.cpp softnorm.cpp training.cpp)
target_link_libraries(race PRIVATE softnorm::dispatch ${CMAKE_DL_LIBS})
target_compile_options(race PRIVATE -O2)
set_source_files_properties(hand_loops.cpp PROPERTIES COMPILE_OPTIONS "-march=native;-ffp-contract=fast")
