foreach(example demo expert_routing flash_attention linear_attention token_sampling variants)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE softnorm::dispatch)
  add_test(NAME example_${example} COMMAND ${example})
endforeach()

# scripts/demo compiles just the kernels that it shows, and does not wait for the dispatch library.
list(GET softnorm_backends 0 best)
add_executable(demo_from_headers EXCLUDE_FROM_ALL demo.cpp)
target_link_libraries(demo_from_headers PRIVATE softnorm::softnorm)
target_compile_options(demo_from_headers PRIVATE ${softnorm_${best}_flags})
foreach(demo demo demo_from_headers)
  target_compile_definitions(${demo} PRIVATE SOFTNORM_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
  target_compile_options(${demo} PRIVATE -O2)
endforeach()

enable_language(C)
add_executable(decoder_step decoder_step.c)
target_link_libraries(decoder_step PRIVATE softnorm::dispatch)
set_target_properties(decoder_step PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
add_test(NAME example_decoder_step COMMAND decoder_step)
set_tests_properties(example_decoder_step PROPERTIES PASS_REGULAR_EXPRESSION
                     "1.00 -2.00 3.00 -4.00.*1.00 0.00, 0.50 0.50.*token: 2.*top_p must be in")
set_tests_properties(example_expert_routing PROPERTIES PASS_REGULAR_EXPRESSION "token 2: expert 1 with weight 0.731")
set_tests_properties(example_token_sampling PROPERTIES PASS_REGULAR_EXPRESSION "\"the\", drawn with probability 1.000.*top_p must be")
set_tests_properties(example_variants PROPERTIES PASS_REGULAR_EXPRESSION "sparsemax +0.000 +0.000 +0.650")

find_package(Eigen3 CONFIG QUIET)
if(SOFTNORM_TRAINING AND TARGET Eigen3::Eigen)
  add_executable(train train.cpp)
  target_link_libraries(train PRIVATE softnorm::dispatch Eigen3::Eigen)
  target_compile_options(train PRIVATE -O1)
  foreach(attention softmax sparsemax ssmax)
    foreach(norm rms_norm dyt)
      add_test(NAME example_train_${attention}_${norm} COMMAND train ${PROJECT_SOURCE_DIR}/LICENSE ${attention} ${norm})
    endforeach()
  endforeach()
endif()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(SOFTNORM_TRAINING AND MPI_CXX_FOUND)
  add_executable(sharded_vocabulary sharded_vocabulary.cpp)
  target_link_libraries(sharded_vocabulary PRIVATE softnorm::dispatch MPI::MPI_CXX)
  add_test(NAME example_sharded_vocabulary COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2
                                                   $<TARGET_FILE:sharded_vocabulary>)
  # Open MPI's settings for two ranks on loopback, in a container too.
  set(loopback OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
               OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_oob_tcp_if_include=lo
               OMPI_MCA_plm=isolated)
  set_tests_properties(example_sharded_vocabulary PROPERTIES ENVIRONMENT "${loopback}" TIMEOUT 120)
endif()
