// Every kernel, for the backend that this file's flags select. The dispatch library holds one
// object of it for each backend, or one for each backend and SOFTNORM_COMPUTE_TYPE. With
// SOFTNORM_TRAINING_PART it has the training kernels instead, which others then need not link.
#undef SOFTNORM_DISPATCH
#define SOFTNORM_COMPILING_BACKEND

#define SOFTNORM_EXPORT_AS(kernel, T)                                                             \
  template <>                                                                                     \
  struct softnorm::detail::kernel_with<softnorm::detail::fnv1a(softnorm::detail::kernel::name),   \
                                       T> {                                                       \
    using type = kernel;                                                                          \
  };                                                                                              \
  template struct softnorm::detail::compiled<                                                     \
      softnorm::detail::fnv1a(softnorm::detail::kernel::name), T, softnorm::detail::this_backend, \
      softnorm::detail::signature_of<softnorm::detail::kernel>>;

#ifdef SOFTNORM_COMPUTE_TYPE
#define SOFTNORM_EXPORT_ALL(kernel) SOFTNORM_EXPORT_AS(kernel, SOFTNORM_COMPUTE_TYPE)
#else
#define SOFTNORM_EXPORT_ALL(kernel) \
  SOFTNORM_EXPORT_AS(kernel, float) SOFTNORM_EXPORT_AS(kernel, double)
#endif

#ifndef SOFTNORM_TRAINING_PART
#define SOFTNORM_EXPORT SOFTNORM_EXPORT_ALL
#endif

#include <softnorm/simd/backend.hpp>

namespace softnorm::detail {

template <std::uint64_t Key, class T>
struct kernel_with;

template <std::uint64_t Key, class T, int Backend, class... Arguments>
void compiled<Key, T, Backend, void(Arguments...)>::run(Arguments... arguments) {
  guarded<typename kernel_with<Key, T>::type, T>::run(arguments...);
}

}  // namespace softnorm::detail

#include <softnorm/softnorm.hpp>

#ifdef SOFTNORM_TRAINING_PART
#undef SOFTNORM_EXPORT
#define SOFTNORM_EXPORT SOFTNORM_EXPORT_ALL
#include <softnorm/training.hpp>
#endif
