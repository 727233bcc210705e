# Stands in for xsimd's port: the installed headers, under the same target.
file(COPY /usr/include/xsimd DESTINATION "${CURRENT_PACKAGES_DIR}/include")
file(WRITE "${CURRENT_PACKAGES_DIR}/share/xsimd/copyright" "See the headers.\n")
file(WRITE "${CURRENT_PACKAGES_DIR}/share/xsimd/xsimdConfig.cmake" [[
add_library(xsimd INTERFACE IMPORTED)
set_target_properties(xsimd PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${CMAKE_CURRENT_LIST_DIR}/../../include")
]])
file(WRITE "${CURRENT_PACKAGES_DIR}/share/pkgconfig/xsimd.pc" "Name: xsimd\nDescription: A stand-in\nVersion: 8.1.0\n")
