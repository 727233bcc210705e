// Which kernels the dispatch library was built with, and what a call of any other is told.
// The build defines SOFTNORM_BUILT_KERNELS as in "softmax,rms_norm", SOFTNORM_WITHOUT_DOUBLE and
// SOFTNORM_WITHOUT_TRAINING. With none of them it has everything.
#pragma once

#include <softnorm/core/error.hpp>

SOFTNORM_BEGIN_DETAIL

// `list` has a comma between its names, and no space.
constexpr bool is_among(const char* name, const char* list) {
  for (const char* rest = name;; ++list) {
    const bool ends = *list == ',' || *list == 0;
    if (ends && rest != nullptr && *rest == 0) return true;
    if (*list == 0) return false;
    rest = ends ? name : rest != nullptr && *rest == *list ? rest + 1 : nullptr;
  }
}

// One name brings all that its user needs. The codecs serve every kernel's 8-bit arrays.
constexpr bool is_selected(const char* kernel, const char* list) {
  if (is_among(kernel, "decode,encode") || is_among(kernel, list)) return true;
  if (is_among(kernel, "attention_work_size")) return is_among("attention", list);
  if (is_among(kernel, "attention_backward_work_size")) return is_among("attention_backward", list);
  return is_among(kernel, "merge,softmax_state::logsumexp") &&
         (is_among("softmax_update", list) || is_among("merge", list));
}

// This serves programs whose scores are all float, so it stays when double is left out.
constexpr bool is_always_double(const char* kernel) { return is_among(kernel, "arithmetic_codes"); }

// The options that leave a kernel out, as bits.
inline constexpr unsigned by_kernels = 1, by_training = 2, by_double = 4;

template <class T>
constexpr unsigned options_against([[maybe_unused]] const char* kernel,
                                   [[maybe_unused]] bool is_training) {
  unsigned options = 0;
#ifdef SOFTNORM_BUILT_KERNELS
  if (!is_selected(kernel, SOFTNORM_BUILT_KERNELS)) options |= by_kernels;
#endif
#ifdef SOFTNORM_WITHOUT_TRAINING
  if (is_training) options |= by_training;
#endif
#ifdef SOFTNORM_WITHOUT_DOUBLE
  if (std::is_same_v<T, double> && !is_always_double(kernel)) options |= by_double;
#endif
  return options;
}

[[noreturn]] SOFTNORM_COLD inline void fail_as_left_out(const char* kernel, unsigned options) {
  const char* const settings[] = {"", "set SOFTNORM_TRAINING=ON", "set SOFTNORM_DOUBLE=ON",
                                  "set SOFTNORM_TRAINING=ON and SOFTNORM_DOUBLE=ON"};
  const char* setting = settings[options / by_training];
  if ((options & by_kernels) == 0) {
    fail(kernel, "the library was built without %s: %s",
         options == by_double ? "double" : "this kernel", setting);
  }
  fail(kernel, "the library was built without this kernel: add %s to SOFTNORM_KERNELS%s%s",
       is_among(kernel, "softmax_state::logsumexp") ? "softmax_update" : kernel,
       options == by_kernels ? "" : ", and ", setting);
}

SOFTNORM_END

// Whether the file that expands this is compiling the training kernels.
#ifdef SOFTNORM_TRAINING_PART
#define SOFTNORM_IN_TRAINING true
#else
#define SOFTNORM_IN_TRAINING false
#endif

// 0 if the library has the kernel in the compute type T.
#define SOFTNORM_OPTIONS_AGAINST(kernel, T) \
  softnorm::detail::options_against<T>(softnorm::detail::kernel::name, SOFTNORM_IN_TRAINING)
