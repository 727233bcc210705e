// The first include of each source file of the C interface.
#pragma once

#define SOFTNORM_COMPILING_C
#ifndef SOFTNORM_DISPATCH
#define SOFTNORM_DISPATCH
#endif

#include <softnorm/softnorm.h>

#include <softnorm/c/convert.hpp>

#ifndef SOFTNORM_EXCEPTIONS
#error "the C interface turns exceptions into a status, so compile its sources with -fexceptions"
#endif
