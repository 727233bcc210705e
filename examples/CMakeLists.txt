foreach(example demo expert_routing flash_attention linear_attention token_sampling variants)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE softnorm::dispatch)
  add_test(NAME example_${example} COMMAND ${example})
endforeach()
target_compile_definitions(demo PRIVATE SOFTNORM_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_compile_options(demo PRIVATE -O2)
set_tests_properties(example_expert_routing PROPERTIES PASS_REGULAR_EXPRESSION "token 2: expert 1 with weight 0.731")
set_tests_properties(example_token_sampling PROPERTIES PASS_REGULAR_EXPRESSION "\"the\", drawn with probability 1.000.*top_p must be")
set_tests_properties(example_variants PROPERTIES PASS_REGULAR_EXPRESSION "sparsemax +0.000 +0.000 +0.650")

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(MPI_CXX_FOUND)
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
