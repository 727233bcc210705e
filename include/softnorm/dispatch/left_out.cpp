// Entries that refuse the call, for the kernels that the dispatch library was built without. Any
// program thus links, as it must where a type or a weighting is known only at run time.
#ifndef SOFTNORM_DISPATCH
#define SOFTNORM_DISPATCH
#endif

#define SOFTNORM_REFUSE_ON(kernel, T, backend)                                          \
  template struct softnorm::detail::compiled<                                           \
      softnorm::detail::fnv1a(softnorm::detail::kernel::name), T,                       \
      softnorm::detail::entry_if_refused(backend, SOFTNORM_OPTIONS_AGAINST(kernel, T)), \
      softnorm::detail::signature_of<softnorm::detail::kernel>>;

#define SOFTNORM_REFUSE_AS(kernel, T)                                                             \
  template <>                                                                                     \
  struct softnorm::detail::omission<softnorm::detail::fnv1a(softnorm::detail::kernel::name), T> { \
    static constexpr const char* name = kernel::name;                                             \
    static constexpr unsigned options = SOFTNORM_OPTIONS_AGAINST(kernel, T);                      \
  };                                                                                              \
  SOFTNORM_REFUSE_ON(kernel, T, 0) SOFTNORM_REFUSE_ON(kernel, T, 1) SOFTNORM_REFUSE_ON(kernel, T, 2)

#define SOFTNORM_EXPORT(kernel) SOFTNORM_REFUSE_AS(kernel, float) SOFTNORM_REFUSE_AS(kernel, double)

#include <softnorm/call/bind.hpp>
#include <softnorm/dispatch/selection.hpp>

namespace softnorm::detail {

// A negative number has no entry.
constexpr int entry_if_refused(int backend, unsigned options) {
  return options != 0 && backend < backend_count ? backend : -1 - backend;
}

template <std::uint64_t Key, class T>
struct omission;

template <std::uint64_t Key, class T, int Backend, class... Arguments>
void compiled<Key, T, Backend, void(Arguments...), true>::run(Arguments... /*unread*/) {
  fail_as_left_out(omission<Key, T>::name, omission<Key, T>::options);
}

}  // namespace softnorm::detail

#include <softnorm/softnorm.hpp>

#undef SOFTNORM_IN_TRAINING
#define SOFTNORM_IN_TRAINING true
#include <softnorm/training.hpp>
