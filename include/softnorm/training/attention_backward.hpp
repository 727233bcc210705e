// The backward pass of fused attention.
#pragma once

#include <softnorm/attention/weighting.hpp>
#include <softnorm/softmax/position_bias.hpp>
#include <softnorm/training/attention/derivatives.hpp>
#include <softnorm/training/attention/gradient_driver.hpp>

SOFTNORM_BEGIN_DETAIL

struct attention_backward_kernel {
  static constexpr const char* name = "attention_backward";

  template <class T>
  static void run(const input& q, const input& k, const input& v, const input& out,
                  const input& dout, const output& dq, const output& dk, const output& dv,
                  const weighting& weights, const row_derivative* derivative,
                  const attention_options& o) {
    const weighting_form form = form_for_backward(weights.detail_form, derivative);
    attention_gradient_call<T> call(name, q, k, v, {out, dout, dq, dk, dv}, form, derivative, o);
    attention_gradient_driver<T>(call).run();
  }
};

struct attention_backward_work_size_kernel {
  static constexpr const char* name = "attention_backward_work_size";

  template <class T>
  static void run(const input& q, const input& k, const input& v, const weighting& weights,
                  std::size_t& bytes, const attention_options& o) {
    const weighting_form form = form_for_backward(weights.detail_form, nullptr);
    attention_call<T> backward(name, q, k, v, form, o);
    bias_gradient<T> dbias(o.dbias);
    dbias.check(backward);
    bytes = at_least(gradient_workspace<T>::bytes_for(backward, gradient_sizes<T>(backward)),
                     work_size_of(attention_call<T>(name, q, k, v, weights.detail_form, o)));
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// The backward pass of `attention` with a softmax, given the options that it had. It makes the
/// weights w again, a block at a time: dv = w^T dout, dz = w (dout v^T - dout.out), and dq and dk
/// follow from dz. It is faster if `logsumexp` holds what the forward pass wrote there, unless that
/// is in a half type, which is too coarse to be used.
/// @use Training a transformer, in memory that does not grow as queries x keys
/// @param k The keys, key heads x keys x d. They may not be an 8-bit view, nor lie in pages.
/// @param v The values, key heads x keys x dv, likewise.
/// @param out The forward pass's output.
/// @param dout The gradient of the loss by it.
/// @param dq Receives the gradient by q, of its shape. It may be q, out or dout.
/// @param dk Receives the gradient by k, of its shape.
/// @param dv Receives the gradient by v, of its shape.
/// @refuses dparameter, dsecond_parameter
/// @special A query with nothing live, and a key that no query sees, get zeros. They have no
///   effect, whatever q, k, v and dout hold for them. The call refuses a `team_member`.
/// @error docs/numerics.md has the bound.
template <class Array>
void attention_backward(const Array& q, const input_view& k, const input_view& v,
                        const input_view& out, const input_view& dout, const output_view& dq,
                        const output_view& dk, const output_view& dv,
                        const attention_options& o = {}) {
  detail::kernel_for<detail::attention_backward_kernel>(q)(q, k, v, out, dout, dq, dk, dv,
                                                           weighting::softmax(), nullptr, o);
}

/// The same for any weighting whose row operator has a gradient. Any but a softmax holds whole rows
/// of scores for 96 queries at a time, and reads neither `out` nor `logsumexp`.
/// @use Training with SSMax, sigmoid, ReLU, entmax or another weighting
/// @param k The keys, key heads x keys x d. They may not be an 8-bit view, nor lie in pages.
/// @param v The values, key heads x keys x dv, likewise.
/// @param out The forward pass's output.
/// @param dout The gradient of the loss by it.
/// @param dq Receives the gradient by q, of its shape. It may be q, out or dout.
/// @param dk Receives the gradient by k, of its shape.
/// @param dv Receives the gradient by v, of its shape.
/// @param weights The forward pass's weighting. One without a gradient is refused.
/// @special As without a weighting.
/// @error docs/numerics.md has the bound.
template <class Array>
void attention_backward(const Array& q, const input_view& k, const input_view& v,
                        const input_view& out, const input_view& dout, const output_view& dq,
                        const output_view& dk, const output_view& dv, const weighting& weights,
                        const attention_options& o = {}) {
  detail::kernel_for<detail::attention_backward_kernel>(q)(
      q, k, v, out, dout, dq, dk, dv, weights, detail::derivative_for(q, weights.detail_form), o);
}

/// The bytes of `work` with which both `attention` and `attention_backward` use no heap. They also
/// serve calls with the same head sizes and options that have fewer queries, keys or workers, if
/// their longest sequence is not longer.
/// @use Training without an allocation
/// @param weights The weighting of the calls.
/// @special It reads neither q, k nor v.
/// @error It is exact.
/// @gradient None: it gives a size.
template <class Array>
std::size_t attention_backward_work_size(const Array& q, const input_view& k, const input_view& v,
                                         const weighting& weights,
                                         const attention_options& o = {}) {
  std::size_t bytes = 0;
  detail::kernel_for<detail::attention_backward_work_size_kernel>(q)(q, k, v, weights, bytes, o);
  return bytes;
}

/// The `dbias` of a bias that `by_distance` made with the same numbers. Each entry of `table` that
/// the bias shows receives its gradient, and the others stay as they are.
inline output_view gradient_by_distance(const output_view& table, any_integer queries,
                                        any_integer keys, any_integer offset) {
  return output_view(detail::tensor_of(by_distance(table, queries, keys, offset)));
}

inline output_view gradient_by_distance(const output_view& table, any_integer queries,
                                        any_integer keys) {
  return output_view(detail::tensor_of(by_distance(table, queries, keys)));
}

SOFTNORM_END

SOFTNORM_EXPORT(attention_backward_kernel)
SOFTNORM_EXPORT(attention_backward_work_size_kernel)
