# What the linker needs for the dispatch library:
#   softnorm_drop_unused      leaves out the kernels that a program does not call
#   softnorm_export_c_alone   for the shared library
#   softnorm_cxx_runtime      the libraries that a C++ compiler adds, and a C compiler does not

if(APPLE)
  set(softnorm_drop_unused LINKER:-dead_strip)
  file(CONFIGURE OUTPUT exports.list CONTENT "_softnorm_*\n")
  set(softnorm_export_c_alone LINKER:-exported_symbols_list,${CMAKE_CURRENT_BINARY_DIR}/exports.list)
elseif(NOT MSVC) # whose release builds drop what is unused, and which exports only what is marked
  set(softnorm_drop_unused LINKER:--gc-sections)
  file(CONFIGURE OUTPUT exports.map CONTENT "{ global: softnorm_*; local: *; };\n")
  set(softnorm_export_c_alone LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map)
endif()

set(softnorm_cxx_runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER softnorm_cxx_runtime INCLUDE REGEX "^(stdc\\+\\+|c\\+\\+|m)$")
list(REMOVE_DUPLICATES softnorm_cxx_runtime)
if(APPLE AND NOT softnorm_cxx_runtime) # zig does not tell CMake what it links
  set(softnorm_cxx_runtime c++)
endif()
