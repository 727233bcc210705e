# A relocatable install for find_package and pkg-config, and the CPack packages of it.
include(CMakePackageConfigHelpers)

set(softnorm_installed softnorm)
if(SOFTNORM_INSTALL_DISPATCH)
  list(APPEND softnorm_installed ${softnorm_libraries})
  set(softnorm_home LIBDIR)
  set(softnorm_any_processor "")
else()
  # Headers serve every processor. A 32-bit target would not look in a 64-bit library folder.
  set(softnorm_home DATAROOTDIR)
  set(softnorm_any_processor ARCH_INDEPENDENT)
endif()
set(softnorm_config_dir ${CMAKE_INSTALL_${softnorm_home}}/cmake/softnorm)

install(TARGETS ${softnorm_installed} EXPORT softnorm-targets)
install(EXPORT softnorm-targets NAMESPACE softnorm:: DESTINATION ${softnorm_config_dir})
install(DIRECTORY include/softnorm TYPE INCLUDE)
install(FILES LICENSE LICENSE-xsimd README.md DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/softnorm)

write_basic_package_version_file(softnorm-config-version.cmake COMPATIBILITY AnyNewerVersion ${softnorm_any_processor})
install(FILES cmake/softnorm-config.cmake ${PROJECT_BINARY_DIR}/softnorm-config-version.cmake
        DESTINATION ${softnorm_config_dir})

# The pkg-config files hold no linker option, such as --gc-sections, because cgo refuses those.
file(RELATIVE_PATH softnorm_pc_to_include ${CMAKE_INSTALL_FULL_${softnorm_home}}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(TRANSFORM softnorm_cxx_runtime PREPEND -l OUTPUT_VARIABLE softnorm_pc_runtime)
list(JOIN softnorm_pc_runtime " " softnorm_pc_runtime)
# pkg-config cannot ask which compiler will use it, so it gets the flags of the one that installs it.
set(softnorm_pc_flags "")
if(WIN32 AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  set(softnorm_pc_flags ${softnorm_unaligned_spills})
endif()
foreach(target IN LISTS softnorm_installed)
  string(REPLACE "_" "-" module ${target})
  configure_file(cmake/${module}.pc.in ${module}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${module}.pc DESTINATION ${CMAKE_INSTALL_${softnorm_home}}/pkgconfig)
endforeach()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_CONTACT "The softnorm authors")
  set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
  set(CPACK_DEBIAN_PACKAGE_NAME libsoftnorm-dev)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libxsimd-dev (>= 8.1)")
  if(softnorm_any_processor)
    set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE all)
  endif()
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_SOURCE_IGNORE_FILES "/\\\\.git/" "/build/")
  include(CPack)
endif()
