// The version of these headers, for C and C++. The build and the packages read it from here.
#pragma once

#define SOFTNORM_VERSION_MAJOR 0
#define SOFTNORM_VERSION_MINOR 3
#define SOFTNORM_VERSION_PATCH 0

// One number for `#if`: 1.2.3 is 10203.
#define SOFTNORM_VERSION \
  (SOFTNORM_VERSION_MAJOR * 10000 + SOFTNORM_VERSION_MINOR * 100 + SOFTNORM_VERSION_PATCH)

#define SOFTNORM_DOTTED(major, minor, patch) #major "." #minor "." #patch
#define SOFTNORM_DOTTED_VALUES(major, minor, patch) SOFTNORM_DOTTED(major, minor, patch)
#define SOFTNORM_VERSION_STRING \
  SOFTNORM_DOTTED_VALUES(SOFTNORM_VERSION_MAJOR, SOFTNORM_VERSION_MINOR, SOFTNORM_VERSION_PATCH)
