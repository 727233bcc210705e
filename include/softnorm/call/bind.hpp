// Connects a public function to its kernel: inline, or through the dispatch library.
#pragma once

#include <softnorm/core/arguments.hpp>
#include <softnorm/core/executor.hpp>
#include <softnorm/core/fp_mode.hpp>

SOFTNORM_BEGIN_SHARED
namespace detail {

// The dispatch library's backends, oldest CPU first. Arm has one.
#if defined(__aarch64__) || defined(_M_ARM64)
constexpr int backend_count = 1;
#else
constexpr int backend_count = 3;
#endif

// Defined in the dispatch library.
int active_backend();
const char* active_backend_name();

// A kernel as compiled for one backend. Kernel types differ from file to file with the flags, so
// the key is a hash of the kernel's name. With a negative backend it is empty, which is how an
// object of the library leaves a kernel out.
template <std::uint64_t Key, class T, int Backend, class Signature, bool = (Backend >= 0)>
struct compiled {};

template <std::uint64_t Key, class T, int Backend, class... Arguments>
struct compiled<Key, T, Backend, void(Arguments...), true> {
  static void run(Arguments... arguments);
};

}  // namespace detail
SOFTNORM_END_SHARED

SOFTNORM_BEGIN_DETAIL

constexpr std::uint64_t fnv1a(const char* text) {
  std::uint64_t hash = 0xCBF29CE484222325U;
  for (; *text != 0; ++text) hash = (hash ^ static_cast<unsigned char>(*text)) * 0x100000001B3U;
  return hash;
}

template <class Kernel>
using signature_of = std::remove_pointer_t<decltype(&Kernel::template run<float>)>;

// On Arm all three numbers name the one backend.
template <class Kernel, class T, int Backend>
using compiled_kernel =
    compiled<fnv1a(Kernel::name), T, Backend % backend_count, signature_of<Kernel>>;

// The host's executor, run in the host's mode: a thread that it starts inherits the mode.
struct executor_in_mode {
  const executor* threads;
  fp_mode mode;

  void operator()(index count, task work) const {
    const mode_scope scope(mode);
    (*threads)(count, work);
  }
};

template <class Options, class = decltype(Options::executor)>
SOFTNORM_INLINE Options lending_mode(const Options& options, fp_mode host, int /*preferred*/) {
  Options copy = options;
  if (!is_team_member(options.executor))
    copy.executor = {options.executor.workers(), executor_in_mode{&options.executor, host}};
  return copy;
}

template <class Argument>
SOFTNORM_INLINE Argument& lending_mode(Argument& argument, fp_mode /*host*/, long /*otherwise*/) {
  return argument;
}

template <class... Arguments>
SOFTNORM_COLD void run_in_usual_mode(void (*kernel)(Arguments...), Arguments... arguments) {
  const mode_scope scope(usual_mode);
  kernel(detail::lending_mode(arguments, scope.found(), 0)...);
}

// Every kernel is entered here, so it runs in the usual floating-point mode whatever the host's.
template <class Kernel, class T, class Signature = signature_of<Kernel>>
struct guarded;

template <class Kernel, class T, class... Arguments>
struct guarded<Kernel, T, void(Arguments...)> {
  static void run(Arguments... arguments) {
    if (in_usual_mode()) return body(arguments...);
    run_in_usual_mode<Arguments...>(&body, arguments...);
  }

  // Out of line, so that none of its arithmetic can move ahead of the test.
  SOFTNORM_NOINLINE static void body(Arguments... arguments) {
    Kernel::template run<T>(arguments...);
  }
};

template <class Kernel, class T>
SOFTNORM_INLINE signature_of<Kernel>* entry_point() {
#ifdef SOFTNORM_DISPATCH
  static constexpr signature_of<Kernel>* entries[] = {&compiled_kernel<Kernel, T, 0>::run,
                                                      &compiled_kernel<Kernel, T, 1>::run,
                                                      &compiled_kernel<Kernel, T, 2>::run};
  return entries[active_backend()];
#else
  return &guarded<Kernel, T>::run;
#endif
}

// An erased array whose compute type is known, as the C interface has them. It is an
// output_view because that serves as an input too.
template <class T>
struct computed_in : output_view {
  SOFTNORM_INLINE computed_in(const output_view& array) : output_view(array) {}
};

template <class Array>
constexpr bool is_in_double() {
  if constexpr (detected<value_of, const Array>) {
    return element_of<value_of<const Array>> == element::f64;
  } else {
    return std::is_same_v<Array, computed_in<double>>;
  }
}

// True if only the array's value tells its compute type.
template <class Array>
inline constexpr bool hides_compute_type =
    is_erased<const Array&> && !std::is_same_v<Array, quantized_view> &&
    !std::is_same_v<Array, computed_in<float>> && !std::is_same_v<Array, computed_in<double>>;

// The kernel for the compute type of `x`. Only that one is compiled, if the type of x tells which.
template <class Kernel, class Array>
SOFTNORM_INLINE signature_of<Kernel>* kernel_for([[maybe_unused]] const Array& x) {
  if constexpr (hides_compute_type<Array>) {
    return static_cast<element>(x.type) == element::f64 ? entry_point<Kernel, double>()
                                                        : entry_point<Kernel, float>();
  } else if constexpr (is_erased<const Array&> || detected<value_of, const Array>) {
    return entry_point<Kernel, std::conditional_t<is_in_double<Array>(), double, float>>();
  } else {
    return nullptr;  // the call does not compile, and x's conversion says why
  }
}

SOFTNORM_END

// Adds a kernel to the dispatch library; dispatch/backend.cpp gives it a meaning.
#ifndef SOFTNORM_EXPORT
#define SOFTNORM_EXPORT(kernel)
#endif
