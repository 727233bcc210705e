// Fused attention: the product with the keys, a weighting and the product with the values.
#pragma once

#include <softnorm/attention/driver.hpp>
#include <softnorm/attention/weighting.hpp>

SOFTNORM_BEGIN_DETAIL

struct attention_kernel {
  static constexpr const char* name = "attention";

  template <class T>
  static void run(const input& q, const input& k, const input& v, const output& out,
                  const weighting& weights, const attention_options& o) {
    attention_call<T> call(name, q, k, v, weights.detail_form, o);
    call.writes_outputs(out);
    attention_driver<T>(call).run();
  }
};

struct attention_work_size_kernel {
  static constexpr const char* name = "attention_work_size";

  template <class T>
  static void run(const input& q, const input& k, const input& v, const weighting& weights,
                  std::size_t& bytes, const attention_options& o) {
    const attention_call<T> call(name, q, k, v, weights.detail_form, o);
    bytes = work_size_of(call);
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// out = softmax(z) v, where z is made from the products q.k, which are never all in memory.
/// @use A transformer's attention, for a prompt or for one new token
/// @error docs/numerics.md has the bound.
template <class Array>
void attention(const Array& q, const input_view& k, const input_view& v, const output_view& out,
               const attention_options& o = {}) {
  detail::kernel_for<detail::attention_kernel>(q)(q, k, v, out, weighting::softmax(), o);
}

/// out = weights(z) v, with any row operator in place of the softmax, or a function of your own.
/// @use Attention with SSMax, sigmoid, ReLU, entmax or any other weighting
/// @param weights One of those that docs/attention.md lists. `sink` and `logsumexp` need one whose
///   row operator takes them.
/// @error docs/numerics.md has the bound.
template <class Array>
void attention(const Array& q, const input_view& k, const input_view& v, const output_view& out,
               const weighting& weights, const attention_options& o = {}) {
  detail::kernel_for<detail::attention_kernel>(q)(q, k, v, out, weights, o);
}

/// The bytes of `work` with which that call of `attention` uses no heap. They also serve a call
/// with the same head sizes and options that has fewer queries, keys, sequences or workers.
/// @use Attention without an allocation
/// @param weights The weighting of the call.
/// @special It reads neither q, k nor v.
/// @error It is exact.
/// @gradient None: it gives a size.
template <class Array>
std::size_t attention_work_size(const Array& q, const input_view& k, const input_view& v,
                                const weighting& weights, const attention_options& o = {}) {
  std::size_t bytes = 0;
  detail::kernel_for<detail::attention_work_size_kernel>(q)(q, k, v, weights, bytes, o);
  return bytes;
}

SOFTNORM_END

SOFTNORM_EXPORT(attention_kernel)
SOFTNORM_EXPORT(attention_work_size_kernel)
