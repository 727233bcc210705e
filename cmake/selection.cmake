# What the dispatch library is to hold, from SOFTNORM_KERNELS, SOFTNORM_DOUBLE and SOFTNORM_TRAINING:
#   softnorm_listed       the kernels that were named, or nothing for all
#   softnorm_trains       whether it has any training kernel
#   softnorm_selection    the definitions that tell dispatch/selection.hpp, or nothing for everything

# The operators of the headers that `umbrella` includes. A kernel has the name of its function.
function(softnorm_read_kernels result umbrella)
  set(folder ${PROJECT_SOURCE_DIR}/include)
  file(STRINGS ${folder}/softnorm/${umbrella} headers REGEX "^#include <softnorm/.*/")
  list(TRANSFORM headers REPLACE "^#include <(.*)>.*" "${folder}/\\1")
  set(names "")
  foreach(header IN LISTS headers)
    file(STRINGS "${header}" exports REGEX "^SOFTNORM_EXPORT")
    list(APPEND names ${exports})
  endforeach()
  list(TRANSFORM names REPLACE "^SOFTNORM_EXPORT.(.*)_kernel.*" "\\1")
  list(REMOVE_ITEM names decode encode state_logsumexp) # which are no function's
  set(${result} ${names} PARENT_SCOPE)
endfunction()

function(softnorm_refuse_kernel name)
  set(known ${ARGN})
  list(SORT known)
  list(JOIN known ", " known)
  message(FATAL_ERROR "SOFTNORM_KERNELS has \"${name}\", which is no kernel. It must be all, or a list of these "
                      "C++ functions, each of which brings all its C forms:\n${known}")
endfunction()

string(REGEX MATCHALL "[^,; \t\r\n]+" softnorm_listed "${SOFTNORM_KERNELS}")
if(softnorm_listed STREQUAL "all")
  set(softnorm_listed "")
endif()
set(softnorm_trains ${SOFTNORM_TRAINING})
set(softnorm_selection "")

if(NOT softnorm_listed STREQUAL "")
  softnorm_read_kernels(softnorm_for_inference softnorm.hpp)
  softnorm_read_kernels(softnorm_for_training training.hpp)
  set(softnorm_trains OFF)
  foreach(kernel IN LISTS softnorm_listed)
    if(kernel IN_LIST softnorm_for_training)
      if(NOT SOFTNORM_TRAINING)
        message(FATAL_ERROR "SOFTNORM_KERNELS has the training kernel ${kernel}, which needs SOFTNORM_TRAINING=ON.")
      endif()
      set(softnorm_trains ON)
    elseif(NOT kernel IN_LIST softnorm_for_inference)
      softnorm_refuse_kernel("${kernel}" ${softnorm_for_inference} ${softnorm_for_training})
    endif()
  endforeach()
  list(JOIN softnorm_listed "," softnorm_selection)
  set(softnorm_selection "SOFTNORM_BUILT_KERNELS=\"${softnorm_selection}\"")
endif()
if(NOT SOFTNORM_DOUBLE)
  list(APPEND softnorm_selection SOFTNORM_WITHOUT_DOUBLE)
endif()
if(NOT SOFTNORM_TRAINING)
  list(APPEND softnorm_selection SOFTNORM_WITHOUT_TRAINING)
endif()
