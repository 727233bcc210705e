// The ways to turn attention's scores into weights.
#pragma once

#include <softnorm/attention/weighting_form.hpp>
#include <softnorm/quantized/binary_softmax.hpp>
#include <softnorm/softmax/adaptive_temperature.hpp>
#include <softnorm/softmax/entmax.hpp>
#include <softnorm/softmax/gumbel_activation.hpp>
#include <softnorm/softmax/normalized_attention.hpp>
#include <softnorm/softmax/online.hpp>
#include <softnorm/softmax/power_softmax.hpp>
#include <softnorm/softmax/relu_attention.hpp>
#include <softnorm/softmax/sa_softmax.hpp>
#include <softnorm/softmax/sigmoid.hpp>
#include <softnorm/softmax/soft_top_k.hpp>
#include <softnorm/softmax/softplus_attention.hpp>
#include <softnorm/softmax/sparse_softmax.hpp>
#include <softnorm/softmax/sparsemax.hpp>
#include <softnorm/softmax/ssmax.hpp>
#include <softnorm/softmax/stablemax.hpp>
#include <softnorm/softmax/three_pass.hpp>
#include <softnorm/softmax/two_pass.hpp>
#include <softnorm/softmax/unified_max.hpp>

SOFTNORM_BEGIN_SHARED

namespace detail {
template <class Function, class = own_copy>
class owning_weighting;
}  // namespace detail

#define SOFTNORM_WEIGHTING                \
  template <class Own = detail::own_copy> \
  static SOFTNORM_METHOD weighting

/// Each is the row operator of the same name, with its parameters. A row value is for heads x
/// queries, so `per_group` gives each head its own.
class weighting {
 public:
  SOFTNORM_WEIGHTING softmax() {
    return detail::as_softmax(detail::form_named("softmax", detail::streams_as::softmax));
  }
  SOFTNORM_WEIGHTING sigmoid() {
    return detail::form_named("sigmoid", detail::streams_as::sigmoid);
  }
  SOFTNORM_WEIGHTING softmax_online() {
    return detail::as_softmax(detail::form_of<detail::softmax_online_kernel, Own>());
  }
  SOFTNORM_WEIGHTING softmax_three_pass() {
    return detail::as_softmax(detail::form_of<detail::softmax_three_pass_kernel, Own>());
  }
  SOFTNORM_WEIGHTING softmax_three_pass_recompute() {
    return detail::as_softmax(detail::form_of<detail::softmax_three_pass_recompute_kernel, Own>());
  }
  SOFTNORM_WEIGHTING softmax_two_pass() {
    return detail::as_softmax(detail::form_of<detail::softmax_two_pass_kernel, Own>());
  }
  SOFTNORM_WEIGHTING softmax_unified_max(const row_value& phi) {
    return detail::as_softmax(detail::form_of<detail::softmax_unified_max_kernel, Own>(phi));
  }
  SOFTNORM_WEIGHTING ssmax(const row_value& s) {
    return detail::with_denominator(detail::streamed_as(
        detail::streams_as::ssmax, detail::form_of<detail::ssmax_kernel, Own>(s)));
  }
  SOFTNORM_WEIGHTING ssmax_biased(const row_value& s, const row_value& b) {
    return detail::with_denominator(detail::streamed_as(
        detail::streams_as::ssmax, detail::form_of<detail::ssmax_biased_kernel, Own>(s, b)));
  }
  SOFTNORM_WEIGHTING sparse_softmax(const row_value& k) {
    return detail::with_denominator(detail::form_of<detail::sparse_softmax_kernel, Own>(k));
  }
  SOFTNORM_WEIGHTING sigmoid_attention() {
    return detail::streamed_as(detail::streams_as::sigmoid_attention,
                               detail::form_of<detail::sigmoid_attention_kernel, Own>());
  }
  SOFTNORM_WEIGHTING relu_attention() {
    return detail::streamed_as(detail::streams_as::relu_attention,
                               detail::form_of<detail::relu_attention_kernel, Own>());
  }
  SOFTNORM_WEIGHTING reluformer(const row_value& gamma) {
    return detail::streamed_as(detail::streams_as::reluformer,
                               detail::form_of<detail::reluformer_kernel, Own>(gamma));
  }
  SOFTNORM_WEIGHTING softplus_attention(any_real head_dim) {
    return detail::form_of<detail::softplus_attention_kernel, Own>(head_dim.value);
  }
  SOFTNORM_WEIGHTING softplus_attention_reweight(any_real power, const row_value& shift) {
    return detail::form_of<detail::softplus_attention_reweight_kernel, Own>(power.value, shift);
  }
  SOFTNORM_WEIGHTING stablemax() { return detail::form_of<detail::stablemax_kernel, Own>(); }
  SOFTNORM_WEIGHTING power_softmax(any_real power, any_real eps) {
    return detail::form_of<detail::power_softmax_kernel, Own>(power.value, eps.value);
  }
  SOFTNORM_WEIGHTING sa_softmax() { return detail::form_of<detail::sa_softmax_kernel, Own>(); }
  SOFTNORM_WEIGHTING sa_softmax_normalized() {
    return detail::form_of<detail::sa_softmax_normalized_kernel, Own>();
  }
  SOFTNORM_WEIGHTING normalized_attention(const row_value& gain, const row_value& shift) {
    return detail::form_of<detail::normalized_attention_kernel, Own>(gain, shift);
  }
  SOFTNORM_WEIGHTING adaptive_temperature_softmax() {
    return detail::form_of<detail::adaptive_temperature_softmax_kernel, Own>();
  }
  SOFTNORM_WEIGHTING sparsemax() { return detail::form_of<detail::sparsemax_kernel, Own>(); }
  SOFTNORM_WEIGHTING entmax(const row_value& alpha) {
    return detail::form_of<detail::entmax_kernel, Own>(alpha);
  }
  SOFTNORM_WEIGHTING soft_top_k(const row_value& k) {
    return detail::form_of<detail::soft_top_k_kernel, Own>(k);
  }
  SOFTNORM_WEIGHTING gumbel_activation() {
    return detail::form_of<detail::gumbel_activation_kernel, Own>();
  }
  SOFTNORM_WEIGHTING binary_softmax(const row_value& ratio) {
    return detail::form_of<detail::binary_softmax_kernel, Own>(ratio);
  }

  /// Calls `f(z, place)`, which turns z into weights in place. z is a `view<float>` or
  /// `view<double>` of some heads x some queries x all the keys of one sequence, with -inf where a
  /// key is excluded. `place` is an `attention_place`. Several threads may call f at once.
  template <class Function, class = detail::own_copy>
  static SOFTNORM_METHOD auto custom(Function&& f) {
    if constexpr (detail::is_storable<std::decay_t<Function>>) {
      return weighting(detail::form_that_calls<std::decay_t<Function>>(f));
    } else if constexpr (std::is_lvalue_reference_v<Function>) {
      return weighting(detail::form_that_calls(&f));
    } else {
      return detail::owning_weighting<Function>(static_cast<Function&&>(f));
    }
  }

  // clang-format off
  template <class Function>
  SOFTNORM_MISTAKE(weighting(const detail::owning_weighting<Function>&), "this weighting owns its function, which a copy would outlive: keep it in an `auto` variable, or name the function");
  // clang-format on

  // Not part of the interface.
  detail::weighting_form detail_form;

 protected:
  template <class = detail::own_copy>
  SOFTNORM_METHOD weighting(const detail::weighting_form& form) : detail_form(form) {}
};

#undef SOFTNORM_WEIGHTING

// For a temporary function that is large, owns memory or is mutable.
template <class Function, class>
class detail::owning_weighting : public weighting {
 public:
  explicit owning_weighting(Function&& f)
      : weighting(form_that_calls(&f_)), f_(static_cast<Function&&>(f)) {}
  owning_weighting(const owning_weighting&) = delete;
  owning_weighting& operator=(const owning_weighting&) = delete;
  ~owning_weighting() = default;

 private:
  mutable Function f_;
};

SOFTNORM_END_SHARED
