# Tells the version of the installed xsimd. Finding it defines its target for good, which would shut
# out a newer one, unless that happens in a directory of its own. A version in find_package does not
# serve: xsimd then accepts only the same major one.
set(CMAKE_FIND_PACKAGE_TARGETS_GLOBAL OFF)
find_package(xsimd CONFIG QUIET)
set(softnorm_installed_xsimd "${xsimd_VERSION}" PARENT_SCOPE)
