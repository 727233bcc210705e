// The row kernel that is the backward pass of each weighting.
#pragma once

#include <softnorm/softmax/sigmoid.hpp>
#include <softnorm/training/activation_backward.hpp>
#include <softnorm/training/attention/derivative.hpp>
#include <softnorm/training/entmax_backward.hpp>
#include <softnorm/training/normalized_attention_backward.hpp>
#include <softnorm/training/pointwise_backward.hpp>
#include <softnorm/training/quotient_backward.hpp>
#include <softnorm/training/sa_softmax_backward.hpp>
#include <softnorm/training/ssmax_backward.hpp>

SOFTNORM_BEGIN_DETAIL

// Calls kernel(arrays..., as many of the parameters as it takes, o).
template <class Kernel, class... Arrays>
void call_with_parameters(Kernel kernel, [[maybe_unused]] number_or_row_value first,
                          [[maybe_unused]] number_or_row_value second, const gradient_options& o,
                          const Arrays&... arrays) {
  if constexpr (std::is_invocable_v<Kernel, Arrays..., gradient_options>) {
    kernel(arrays..., o);
  } else if constexpr (std::is_invocable_v<Kernel, Arrays..., number_or_row_value,
                                           gradient_options>) {
    kernel(arrays..., first, o);
  } else {
    kernel(arrays..., first, second, o);
  }
}

// What a row kernel takes before dy.
enum class takes { x, y, x_and_y };

template <class Kernel, class T, takes Saved>
void differentiate_in_place(const output& x, const output& y, const output& dy,
                            const row_value& first, const row_value& second,
                            const gradient_options& o) {
  const auto kernel = entry_point<Kernel, T>();
  if constexpr (Saved == takes::x_and_y) {
    call_with_parameters(kernel, {first}, {second}, o, x, y, dy, dy);
  } else {
    call_with_parameters(kernel, {first}, {second}, o, Saved == takes::x ? x : y, dy, dy);
  }
}

template <class T, class Kernel, takes Saved>
constexpr row_derivative derivative(const char* weighting, row_derivative::option dfirst = nullptr,
                                    row_derivative::option dsecond = nullptr,
                                    weighting_form::row_operator weigh = nullptr) {
  return {weighting, &differentiate_in_place<Kernel, T, Saved>, Saved != takes::y, dfirst, dsecond,
          weigh};
}

// Null if there is none.
template <class T>
const row_derivative* derivative_in(const weighting_form& form) {
  using o = gradient_options;
  static constexpr row_derivative all[] = {
      derivative<T, ssmax_backward_kernel, takes::x_and_y>("ssmax", &o::ds),
      derivative<T, ssmax_biased_backward_kernel, takes::x_and_y>("ssmax_biased", &o::ds, &o::db),
      derivative<T, softmax_backward_kernel, takes::y>("sparse_softmax"),
      derivative<T, sigmoid_backward_kernel, takes::y>("sigmoid", nullptr, nullptr,
                                                       &weigh_in_place<sigmoid_kernel, T>),
      derivative<T, sigmoid_backward_kernel, takes::y>("sigmoid_attention"),
      derivative<T, relu_attention_backward_kernel, takes::x>("relu_attention"),
      derivative<T, reluformer_backward_kernel, takes::x>("reluformer"),
      derivative<T, sparsemax_backward_kernel, takes::y>("sparsemax"),
      derivative<T, entmax_backward_kernel, takes::y>("entmax", &o::dalpha),
      derivative<T, stablemax_backward_kernel, takes::x_and_y>("stablemax"),
      derivative<T, power_softmax_backward_kernel, takes::x_and_y>("power_softmax"),
      derivative<T, softplus_attention_backward_kernel, takes::x_and_y>("softplus_attention"),
      derivative<T, softplus_attention_reweight_backward_kernel, takes::x_and_y>(
          "softplus_attention_reweight"),
      derivative<T, sa_softmax_backward_kernel, takes::x>("sa_softmax"),
      derivative<T, sa_softmax_normalized_backward_kernel, takes::x>("sa_softmax_normalized"),
      derivative<T, normalized_attention_backward_kernel, takes::x>("normalized_attention",
                                                                    &o::dgain, &o::dshift),
      derivative<T, soft_top_k_backward_kernel, takes::y>("soft_top_k"),
      derivative<T, gumbel_activation_backward_kernel, takes::y>("gumbel_activation"),
  };
  for (const row_derivative& each : all) {
    if (std::strcmp(each.weighting, form.name) == 0) return &each;
  }
  return nullptr;
}

// For the compute type of q. Only that one's kernels are compiled, if the type of q tells which.
template <class Array>
const row_derivative* derivative_for([[maybe_unused]] const Array& q, const weighting_form& form) {
  if constexpr (hides_compute_type<Array>) {
    return static_cast<element>(q.type) == element::f64 ? derivative_in<double>(form)
                                                        : derivative_in<float>(form);
  } else {
    return derivative_in<std::conditional_t<is_in_double<Array>(), double, float>>(form);
  }
}

SOFTNORM_END
