// Connects a public function to its kernel: inline, or through the dispatch library.
#pragma once

#include <softnorm/core/tensor.hpp>

namespace softnorm::detail {

// The dispatch library's backends, oldest CPU first. Arm has one.
#if defined(__aarch64__) || defined(_M_ARM64)
inline constexpr int backend_count = 1;
#else
inline constexpr int backend_count = 3;
#endif

// Defined in the dispatch library.
int active_backend();
const char* active_backend_name();

// A kernel as compiled for one backend. Kernel types differ from file to file with the flags, so
// the key is a hash of the kernel's name.
template <std::uint64_t Key, class T, int Backend, class Signature>
struct compiled;

template <std::uint64_t Key, class T, int Backend, class... Arguments>
struct compiled<Key, T, Backend, void(Arguments...)> {
  static void run(Arguments... arguments);
};

}  // namespace softnorm::detail

SOFTNORM_BEGIN_DETAIL

constexpr std::uint64_t fnv1a(const char* text) {
  std::uint64_t hash = 0xCBF29CE484222325U;
  for (; *text != 0; ++text) hash = (hash ^ static_cast<unsigned char>(*text)) * 0x100000001B3U;
  return hash;
}

template <class Kernel>
using signature_of = std::remove_pointer_t<decltype(&Kernel::template run<float>)>;

template <class Kernel, class T, int Backend>
using compiled_kernel =
    compiled<fnv1a(Kernel::name), T, Backend % backend_count, signature_of<Kernel>>;

template <class Kernel, class T>
SOFTNORM_INLINE signature_of<Kernel>* entry_point() {
#ifdef SOFTNORM_DISPATCH
  static constexpr signature_of<Kernel>* entries[] = {&compiled_kernel<Kernel, T, 0>::run,
                                                      &compiled_kernel<Kernel, T, 1>::run,
                                                      &compiled_kernel<Kernel, T, 2>::run};
  return entries[active_backend()];
#else
  return &Kernel::template run<T>;
#endif
}

// The kernel for the compute type of `x`. Only that one is compiled, unless x is already erased.
template <class Kernel, class Array>
SOFTNORM_INLINE signature_of<Kernel>* kernel_for([[maybe_unused]] const Array& x) {
  if constexpr (std::is_base_of_v<tensor, Array>) {
    return x.type == element::f64 ? entry_point<Kernel, double>() : entry_point<Kernel, float>();
  } else if constexpr (element_of<value_of<const Array>> == element::f64) {
    return entry_point<Kernel, double>();
  } else {
    return entry_point<Kernel, float>();
  }
}

SOFTNORM_END

// Adds a kernel to the dispatch library; dispatch/backend.cpp gives it a meaning.
#ifndef SOFTNORM_EXPORT
#define SOFTNORM_EXPORT(kernel)
#endif
