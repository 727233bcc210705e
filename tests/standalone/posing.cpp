// Shows the headers what Windows' compilers would, after the system's headers have been read as
// usual. It finds branches and overloads that are wrong there, and proves no more than that.
#include <cfloat>
#include <cstdarg>
#include <xsimd/xsimd.hpp>

#ifdef AS_CLANG_CL
#undef __GNUC__
#define _MSC_VER 1930  // NOLINT(bugprone-reserved-identifier)
#define _M_X64 100     // NOLINT(bugprone-reserved-identifier)
#endif

#ifdef AS_MSVC_ON_ARM
#define float64x2_t float32x4_t
#define uint32x4_t float32x4_t
#define uint64x2_t float32x4_t
#endif

#include <softnorm/simd/probe.hpp>
#include <softnorm/simd/simd.hpp>

#ifdef AS_CLANG_CL
static_assert(softnorm::detail::this_backend == 0, "clang-cl's -mavx2 does not imply FMA");
#endif
