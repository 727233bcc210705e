// Includes HEADER and nothing else, and instantiates its kernels if it is header-only.
#ifndef SOFTNORM_DISPATCH
#define SOFTNORM_EXPORT(kernel) \
  [[maybe_unused]] static auto* kernel##_in_float = &softnorm::detail::kernel::run<float>;
#endif
#include HEADER
