// Every kernel, for the backend that this file's flags select. The dispatch library holds one
// object of it for each backend, or one for each backend, SOFTNORM_COMPUTE_TYPE and part. With
// SOFTNORM_TRAINING_PART it has the training kernels instead, which others then need not link.
// selection.hpp says which kernels the library has at all.
#undef SOFTNORM_DISPATCH
#define SOFTNORM_COMPILING_BACKEND

#define SOFTNORM_IS_HERE(kernel, T)                                           \
  (SOFTNORM_IS_IN_PART(kernel) && SOFTNORM_OPTIONS_AGAINST(kernel, T) == 0 && \
   softnorm::detail::is_ever_called<T>(softnorm::detail::kernel::name))

#define SOFTNORM_COMPILE_FOR(kernel, T, backend)                               \
  template struct softnorm::detail::compiled<                                  \
      softnorm::detail::fnv1a(softnorm::detail::kernel::name), T,              \
      softnorm::detail::entry_if_served(backend, SOFTNORM_IS_HERE(kernel, T)), \
      softnorm::detail::signature_of<softnorm::detail::kernel>>;

#define SOFTNORM_EXPORT_AS(kernel, T)                                                           \
  template <>                                                                                   \
  struct softnorm::detail::kernel_with<softnorm::detail::fnv1a(softnorm::detail::kernel::name), \
                                       T> {                                                     \
    using type = kernel;                                                                        \
  };                                                                                            \
  SOFTNORM_COMPILE_FOR(kernel, T, 0)                                                            \
  SOFTNORM_COMPILE_FOR(kernel, T, 1) SOFTNORM_COMPILE_FOR(kernel, T, 2)

// A library without double has no objects for it, so those for float take the little that stays.
#if defined(SOFTNORM_COMPUTE_TYPE) && !defined(SOFTNORM_WITHOUT_DOUBLE)
#define SOFTNORM_EXPORT_ALL(kernel) SOFTNORM_EXPORT_AS(kernel, SOFTNORM_COMPUTE_TYPE)
#else
#define SOFTNORM_EXPORT_ALL(kernel) \
  SOFTNORM_EXPORT_AS(kernel, float) SOFTNORM_EXPORT_AS(kernel, double)
#endif

#ifndef SOFTNORM_TRAINING_PART
#define SOFTNORM_EXPORT SOFTNORM_EXPORT_ALL
#endif

#include <softnorm/dispatch/part.hpp>
#include <softnorm/dispatch/selection.hpp>
#include <softnorm/simd/backend.hpp>

namespace softnorm::detail {

// These compute in float whatever their arrays are.
template <class T>
constexpr bool is_ever_called(const char* kernel) {
  return std::is_same_v<T, float> ||
         !is_among(kernel, "decode,encode,integer_layer_norm,integer_softmax");
}

// A negative number has no entry. Callers refer to every backend's entry. So the oldest one in the
// library also defines those of any that were left out, which are never chosen.
constexpr int entry_if_served(int backend, bool is_in_part) {
  const bool is_oldest = (built_backends & ((1 << this_backend) - 1)) == 0;
  const bool stands_in = is_oldest && backend < backend_count && !is_built(backend);
  return is_in_part && (backend == this_backend || stands_in) ? backend : -1 - backend;
}

template <std::uint64_t Key, class T>
struct kernel_with;

template <std::uint64_t Key, class T, int Backend, class... Arguments>
void compiled<Key, T, Backend, void(Arguments...), true>::run(Arguments... arguments) {
  guarded<typename kernel_with<Key, T>::type, T>::run(arguments...);
}

}  // namespace softnorm::detail

#include <softnorm/dispatch/driver_part.hpp>
#include <softnorm/softnorm.hpp>

#ifdef SOFTNORM_TRAINING_PART
#undef SOFTNORM_EXPORT
#define SOFTNORM_EXPORT SOFTNORM_EXPORT_ALL
#include <softnorm/training.hpp>
#endif

// GCC ignores -fvisibility for a variable template, and one that a plugin exports keeps it loaded
// for good. It does heed this, which is in force as it instantiates the kernels at the end of the
// file.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC visibility push(hidden)
#endif
