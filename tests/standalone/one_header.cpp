// Includes HEADER and nothing else, and instantiates its kernels.
#define SOFTNORM_EXPORT(kernel) \
  [[maybe_unused]] static auto* kernel##_in_float = &softnorm::detail::kernel::run<float>;
#include HEADER
