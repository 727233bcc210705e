// The C interface's kernels. It is cut into objects as backend.cpp is.
// scripts/generate/interface writes this file from the C++ headers. Do not edit it.
#include <softnorm/dispatch/c_define.hpp>

#ifndef SOFTNORM_TRAINING_PART

#if SOFTNORM_IS_IN_PART(cosformer_features_kernel)
template <class T>
static softnorm_status softnorm_cosformer_features_in(softnorm_array x, softnorm_array y,
                                                      softnorm_value offset, softnorm_value length,
                                                      const softnorm_score_options* o) {
  static constexpr const char* name = "cosformer_features";
  return c::status_of([&] {
    sn::cosformer_features(c::leading<T>(name, "x", x), c::array(name, "y", y),
                           c::value(name, "offset", offset), c::value(name, "length", length),
                           c::options(name, o));
  });
}
SOFTNORM_DEFINE(cosformer_features_kernel, softnorm_cosformer_features, x,
                (softnorm_array x, softnorm_array y, softnorm_value offset, softnorm_value length,
                 const softnorm_score_options* o),
                (x, y, offset, length, o))
#endif

#if SOFTNORM_IS_IN_PART(elu_plus_one_kernel)
template <class T>
static softnorm_status softnorm_elu_plus_one_in(softnorm_array x, softnorm_array y,
                                                const softnorm_score_options* o) {
  static constexpr const char* name = "elu_plus_one";
  return c::status_of([&] {
    sn::elu_plus_one(c::leading<T>(name, "x", x), c::array(name, "y", y), c::options(name, o));
  });
}
SOFTNORM_DEFINE(elu_plus_one_kernel, softnorm_elu_plus_one, x,
                (softnorm_array x, softnorm_array y, const softnorm_score_options* o), (x, y, o))
#endif

#if SOFTNORM_IS_IN_PART(exp_features_kernel)
template <class T>
static softnorm_status softnorm_exp_features_in(softnorm_array x, softnorm_array y,
                                                const softnorm_exp_map* f,
                                                const softnorm_score_options* o) {
  static constexpr const char* name = "exp_features";
  return c::status_of([&] {
    sn::exp_features(c::leading<T>(name, "x", x), c::array(name, "y", y), c::options(name, f),
                     c::options(name, o));
  });
}
SOFTNORM_DEFINE(exp_features_kernel, softnorm_exp_features, x,
                (softnorm_array x, softnorm_array y, const softnorm_exp_map* f,
                 const softnorm_score_options* o),
                (x, y, f, o))
#endif

#if SOFTNORM_IS_IN_PART(finish_linear_attention_kernel)
template <class T>
static softnorm_status softnorm_finish_linear_attention_in(
    softnorm_array x, softnorm_array features, softnorm_array key_sum, softnorm_array y,
    softnorm_linear_rule rule, double eps, const softnorm_linear_attention_options* o) {
  static constexpr const char* name = "finish_linear_attention";
  return c::status_of([&] {
    sn::finish_linear_attention(c::leading<T>(name, "x", x), c::array(name, "features", features),
                                c::array(name, "key_sum", key_sum), c::array(name, "y", y),
                                c::choice<sn::linear_rule>(name, "rule", rule, 5), eps,
                                c::options(name, o));
  });
}
SOFTNORM_DEFINE(finish_linear_attention_kernel, softnorm_finish_linear_attention, x,
                (softnorm_array x, softnorm_array features, softnorm_array key_sum,
                 softnorm_array y, softnorm_linear_rule rule, double eps,
                 const softnorm_linear_attention_options* o),
                (x, features, key_sum, y, rule, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(nalaformer_query_features_kernel)
template <class T>
static softnorm_status softnorm_nalaformer_query_features_in(softnorm_array x, softnorm_array y,
                                                             const softnorm_score_options* o) {
  static constexpr const char* name = "nalaformer_query_features";
  return c::status_of([&] {
    sn::nalaformer_query_features(c::leading<T>(name, "x", x), c::array(name, "y", y),
                                  c::options(name, o));
  });
}
SOFTNORM_DEFINE(nalaformer_query_features_kernel, softnorm_nalaformer_query_features, x,
                (softnorm_array x, softnorm_array y, const softnorm_score_options* o), (x, y, o))
#endif

#if SOFTNORM_IS_IN_PART(nalaformer_key_features_kernel)
template <class T>
static softnorm_status softnorm_nalaformer_key_features_in(softnorm_array x, softnorm_array y,
                                                           const softnorm_score_options* o) {
  static constexpr const char* name = "nalaformer_key_features";
  return c::status_of([&] {
    sn::nalaformer_key_features(c::leading<T>(name, "x", x), c::array(name, "y", y),
                                c::options(name, o));
  });
}
SOFTNORM_DEFINE(nalaformer_key_features_kernel, softnorm_nalaformer_key_features, x,
                (softnorm_array x, softnorm_array y, const softnorm_score_options* o), (x, y, o))
#endif

#if SOFTNORM_IS_IN_PART(inline_weights_kernel)
template <class T>
static softnorm_status softnorm_inline_weights_in(softnorm_array x, softnorm_array y,
                                                  const softnorm_score_options* o) {
  static constexpr const char* name = "inline_weights";
  return c::status_of([&] {
    sn::inline_weights(c::leading<T>(name, "x", x), c::array(name, "y", y), c::options(name, o));
  });
}
SOFTNORM_DEFINE(inline_weights_kernel, softnorm_inline_weights, x,
                (softnorm_array x, softnorm_array y, const softnorm_score_options* o), (x, y, o))
#endif

#if SOFTNORM_IS_IN_PART(mala_weights_kernel)
template <class T>
static softnorm_status softnorm_mala_weights_in(softnorm_array x, softnorm_array y, double eps,
                                                const softnorm_score_options* o) {
  static constexpr const char* name = "mala_weights";
  return c::status_of([&] {
    sn::mala_weights(c::leading<T>(name, "x", x), c::array(name, "y", y), eps, c::options(name, o));
  });
}
SOFTNORM_DEFINE(mala_weights_kernel, softnorm_mala_weights, x,
                (softnorm_array x, softnorm_array y, double eps, const softnorm_score_options* o),
                (x, y, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(affine_kernel)
template <class T>
static softnorm_status softnorm_affine_in(softnorm_array x, softnorm_array y,
                                          const softnorm_norm_options* o) {
  static constexpr const char* name = "affine";
  return c::status_of([&] {
    sn::affine(c::leading<T>(name, "x", x), c::array(name, "y", y), c::options(name, o));
  });
}
SOFTNORM_DEFINE(affine_kernel, softnorm_affine, x,
                (softnorm_array x, softnorm_array y, const softnorm_norm_options* o), (x, y, o))
#endif

#if SOFTNORM_IS_IN_PART(batch_norm_kernel)
template <class T>
static softnorm_status softnorm_batch_norm_in(softnorm_array x, softnorm_array y,
                                              softnorm_array mean, softnorm_array variance,
                                              double eps, const softnorm_norm_options* o) {
  static constexpr const char* name = "batch_norm";
  return c::status_of([&] {
    sn::batch_norm(c::leading<T>(name, "x", x), c::array(name, "y", y),
                   c::array(name, "mean", mean), c::array(name, "variance", variance), eps,
                   c::options(name, o));
  });
}
SOFTNORM_DEFINE(batch_norm_kernel, softnorm_batch_norm, x,
                (softnorm_array x, softnorm_array y, softnorm_array mean, softnorm_array variance,
                 double eps, const softnorm_norm_options* o),
                (x, y, mean, variance, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(crms_norm_kernel)
template <class T>
static softnorm_status softnorm_crms_norm_in(softnorm_array x, softnorm_array y, double eps,
                                             const softnorm_norm_options* o) {
  static constexpr const char* name = "crms_norm";
  return c::status_of([&] {
    sn::crms_norm(c::leading<T>(name, "x", x), c::array(name, "y", y), eps, c::options(name, o));
  });
}
SOFTNORM_DEFINE(crms_norm_kernel, softnorm_crms_norm, x,
                (softnorm_array x, softnorm_array y, double eps, const softnorm_norm_options* o),
                (x, y, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(deep_norm_kernel)
template <class T>
static softnorm_status softnorm_deep_norm_in(softnorm_array x, softnorm_array residual,
                                             softnorm_array y, softnorm_value alpha, double eps,
                                             const softnorm_norm_options* o) {
  static constexpr const char* name = "deep_norm";
  return c::status_of([&] {
    sn::deep_norm(c::leading<T>(name, "x", x), c::array(name, "residual", residual),
                  c::array(name, "y", y), c::value(name, "alpha", alpha), eps, c::options(name, o));
  });
}
SOFTNORM_DEFINE(deep_norm_kernel, softnorm_deep_norm, x,
                (softnorm_array x, softnorm_array residual, softnorm_array y, softnorm_value alpha,
                 double eps, const softnorm_norm_options* o),
                (x, residual, y, alpha, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(derf_kernel)
template <class T>
static softnorm_status softnorm_derf_in(softnorm_array x, softnorm_array y, softnorm_value alpha,
                                        softnorm_value shift, const softnorm_norm_options* o) {
  static constexpr const char* name = "derf";
  return c::status_of([&] {
    sn::derf(c::leading<T>(name, "x", x), c::array(name, "y", y), c::value(name, "alpha", alpha),
             c::value(name, "shift", shift), c::options(name, o));
  });
}
SOFTNORM_DEFINE(derf_kernel, softnorm_derf, x,
                (softnorm_array x, softnorm_array y, softnorm_value alpha, softnorm_value shift,
                 const softnorm_norm_options* o),
                (x, y, alpha, shift, o))
#endif

#if SOFTNORM_IS_IN_PART(dyt_kernel)
template <class T>
static softnorm_status softnorm_dyt_in(softnorm_array x, softnorm_array y, softnorm_value alpha,
                                       const softnorm_norm_options* o) {
  static constexpr const char* name = "dyt";
  return c::status_of([&] {
    sn::dyt(c::leading<T>(name, "x", x), c::array(name, "y", y), c::value(name, "alpha", alpha),
            c::options(name, o));
  });
}
SOFTNORM_DEFINE(dyt_kernel, softnorm_dyt, x,
                (softnorm_array x, softnorm_array y, softnorm_value alpha,
                 const softnorm_norm_options* o),
                (x, y, alpha, o))
#endif

#if SOFTNORM_IS_IN_PART(evonorm_s0_kernel)
template <class T>
static softnorm_status softnorm_evonorm_s0_in(softnorm_array x, softnorm_array y, double groups,
                                              softnorm_array v, double eps,
                                              const softnorm_norm_options* o) {
  static constexpr const char* name = "evonorm_s0";
  return c::status_of([&] {
    sn::evonorm_s0(c::leading<T>(name, "x", x), c::array(name, "y", y), groups,
                   c::array(name, "v", v), eps, c::options(name, o));
  });
}
SOFTNORM_DEFINE(evonorm_s0_kernel, softnorm_evonorm_s0, x,
                (softnorm_array x, softnorm_array y, double groups, softnorm_array v, double eps,
                 const softnorm_norm_options* o),
                (x, y, groups, v, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(evonorm_b0_kernel)
template <class T>
static softnorm_status softnorm_evonorm_b0_in(softnorm_array x, softnorm_array y,
                                              softnorm_array variance, softnorm_array v, double eps,
                                              const softnorm_norm_options* o) {
  static constexpr const char* name = "evonorm_b0";
  return c::status_of([&] {
    sn::evonorm_b0(c::leading<T>(name, "x", x), c::array(name, "y", y),
                   c::array(name, "variance", variance), c::array(name, "v", v), eps,
                   c::options(name, o));
  });
}
SOFTNORM_DEFINE(evonorm_b0_kernel, softnorm_evonorm_b0, x,
                (softnorm_array x, softnorm_array y, softnorm_array variance, softnorm_array v,
                 double eps, const softnorm_norm_options* o),
                (x, y, variance, v, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(gated_rms_norm_kernel)
template <class T>
static softnorm_status softnorm_gated_rms_norm_in(softnorm_array x, softnorm_array gate,
                                                  softnorm_array y, softnorm_gating order,
                                                  double eps, const softnorm_norm_options* o) {
  static constexpr const char* name = "gated_rms_norm";
  return c::status_of([&] {
    sn::gated_rms_norm(c::leading<T>(name, "x", x), c::array(name, "gate", gate),
                       c::array(name, "y", y), c::choice<sn::gating>(name, "order", order, 2), eps,
                       c::options(name, o));
  });
}
SOFTNORM_DEFINE(gated_rms_norm_kernel, softnorm_gated_rms_norm, x,
                (softnorm_array x, softnorm_array gate, softnorm_array y, softnorm_gating order,
                 double eps, const softnorm_norm_options* o),
                (x, gate, y, order, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(group_norm_kernel)
template <class T>
static softnorm_status softnorm_group_norm_in(softnorm_array x, softnorm_array y, double groups,
                                              double eps, const softnorm_norm_options* o) {
  static constexpr const char* name = "group_norm";
  return c::status_of([&] {
    sn::group_norm(c::leading<T>(name, "x", x), c::array(name, "y", y), groups, eps,
                   c::options(name, o));
  });
}
SOFTNORM_DEFINE(group_norm_kernel, softnorm_group_norm, x,
                (softnorm_array x, softnorm_array y, double groups, double eps,
                 const softnorm_norm_options* o),
                (x, y, groups, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(group_norm_silu_kernel)
template <class T>
static softnorm_status softnorm_group_norm_silu_in(softnorm_array x, softnorm_array y,
                                                   double groups, double eps,
                                                   const softnorm_norm_options* o) {
  static constexpr const char* name = "group_norm_silu";
  return c::status_of([&] {
    sn::group_norm_silu(c::leading<T>(name, "x", x), c::array(name, "y", y), groups, eps,
                        c::options(name, o));
  });
}
SOFTNORM_DEFINE(group_norm_silu_kernel, softnorm_group_norm_silu, x,
                (softnorm_array x, softnorm_array y, double groups, double eps,
                 const softnorm_norm_options* o),
                (x, y, groups, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(instance_norm_kernel)
template <class T>
static softnorm_status softnorm_instance_norm_in(softnorm_array x, softnorm_array y, double eps,
                                                 const softnorm_norm_options* o) {
  static constexpr const char* name = "instance_norm";
  return c::status_of([&] {
    sn::instance_norm(c::leading<T>(name, "x", x), c::array(name, "y", y), eps,
                      c::options(name, o));
  });
}
SOFTNORM_DEFINE(instance_norm_kernel, softnorm_instance_norm, x,
                (softnorm_array x, softnorm_array y, double eps, const softnorm_norm_options* o),
                (x, y, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(l1_layer_norm_kernel)
template <class T>
static softnorm_status softnorm_l1_layer_norm_in(softnorm_array x, softnorm_array y,
                                                 double constant, double eps,
                                                 const softnorm_norm_options* o) {
  static constexpr const char* name = "l1_layer_norm";
  return c::status_of([&] {
    sn::l1_layer_norm(c::leading<T>(name, "x", x), c::array(name, "y", y), constant, eps,
                      c::options(name, o));
  });
}
SOFTNORM_DEFINE(l1_layer_norm_kernel, softnorm_l1_layer_norm, x,
                (softnorm_array x, softnorm_array y, double constant, double eps,
                 const softnorm_norm_options* o),
                (x, y, constant, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(l2_normalize_kernel)
template <class T>
static softnorm_status softnorm_l2_normalize_in(softnorm_array x, softnorm_array y, double eps,
                                                const softnorm_norm_options* o) {
  static constexpr const char* name = "l2_normalize";
  return c::status_of([&] {
    sn::l2_normalize(c::leading<T>(name, "x", x), c::array(name, "y", y), eps, c::options(name, o));
  });
}
SOFTNORM_DEFINE(l2_normalize_kernel, softnorm_l2_normalize, x,
                (softnorm_array x, softnorm_array y, double eps, const softnorm_norm_options* o),
                (x, y, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(layer_norm_kernel)
template <class T>
static softnorm_status softnorm_layer_norm_in(softnorm_array x, softnorm_array y, double eps,
                                              const softnorm_norm_options* o) {
  static constexpr const char* name = "layer_norm";
  return c::status_of([&] {
    sn::layer_norm(c::leading<T>(name, "x", x), c::array(name, "y", y), eps, c::options(name, o));
  });
}
SOFTNORM_DEFINE(layer_norm_kernel, softnorm_layer_norm, x,
                (softnorm_array x, softnorm_array y, double eps, const softnorm_norm_options* o),
                (x, y, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(add_layer_norm_kernel)
template <class T>
static softnorm_status softnorm_add_layer_norm_in(softnorm_array x, softnorm_array residual,
                                                  softnorm_array sum, softnorm_array y, double eps,
                                                  const softnorm_norm_options* o) {
  static constexpr const char* name = "add_layer_norm";
  return c::status_of([&] {
    sn::add_layer_norm(c::leading<T>(name, "x", x), c::array(name, "residual", residual),
                       c::array(name, "sum", sum), c::array(name, "y", y), eps,
                       c::options(name, o));
  });
}
SOFTNORM_DEFINE(add_layer_norm_kernel, softnorm_add_layer_norm, x,
                (softnorm_array x, softnorm_array residual, softnorm_array sum, softnorm_array y,
                 double eps, const softnorm_norm_options* o),
                (x, residual, sum, y, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(ngpt_update_kernel)
template <class T>
static softnorm_status softnorm_ngpt_update_in(softnorm_array x, softnorm_array block,
                                               softnorm_array y, softnorm_array alpha,
                                               const softnorm_norm_options* o) {
  static constexpr const char* name = "ngpt_update";
  return c::status_of([&] {
    sn::ngpt_update(c::leading<T>(name, "x", x), c::array(name, "block", block),
                    c::array(name, "y", y), c::array(name, "alpha", alpha), c::options(name, o));
  });
}
SOFTNORM_DEFINE(ngpt_update_kernel, softnorm_ngpt_update, x,
                (softnorm_array x, softnorm_array block, softnorm_array y, softnorm_array alpha,
                 const softnorm_norm_options* o),
                (x, block, y, alpha, o))
#endif

#if SOFTNORM_IS_IN_PART(partial_rms_norm_kernel)
template <class T>
static softnorm_status softnorm_partial_rms_norm_in(softnorm_array x, softnorm_array y,
                                                    double count, double eps,
                                                    const softnorm_norm_options* o) {
  static constexpr const char* name = "partial_rms_norm";
  return c::status_of([&] {
    sn::partial_rms_norm(c::leading<T>(name, "x", x), c::array(name, "y", y), count, eps,
                         c::options(name, o));
  });
}
SOFTNORM_DEFINE(partial_rms_norm_kernel, softnorm_partial_rms_norm, x,
                (softnorm_array x, softnorm_array y, double count, double eps,
                 const softnorm_norm_options* o),
                (x, y, count, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(rms_norm_kernel)
template <class T>
static softnorm_status softnorm_rms_norm_in(softnorm_array x, softnorm_array y, double eps,
                                            const softnorm_norm_options* o) {
  static constexpr const char* name = "rms_norm";
  return c::status_of([&] {
    sn::rms_norm(c::leading<T>(name, "x", x), c::array(name, "y", y), eps, c::options(name, o));
  });
}
SOFTNORM_DEFINE(rms_norm_kernel, softnorm_rms_norm, x,
                (softnorm_array x, softnorm_array y, double eps, const softnorm_norm_options* o),
                (x, y, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(add_rms_norm_kernel)
template <class T>
static softnorm_status softnorm_add_rms_norm_in(softnorm_array x, softnorm_array residual,
                                                softnorm_array sum, softnorm_array y, double eps,
                                                const softnorm_norm_options* o) {
  static constexpr const char* name = "add_rms_norm";
  return c::status_of([&] {
    sn::add_rms_norm(c::leading<T>(name, "x", x), c::array(name, "residual", residual),
                     c::array(name, "sum", sum), c::array(name, "y", y), eps, c::options(name, o));
  });
}
SOFTNORM_DEFINE(add_rms_norm_kernel, softnorm_add_rms_norm, x,
                (softnorm_array x, softnorm_array residual, softnorm_array sum, softnorm_array y,
                 double eps, const softnorm_norm_options* o),
                (x, residual, sum, y, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(selu_kernel)
template <class T>
static softnorm_status softnorm_selu_in(softnorm_array x, softnorm_array y,
                                        const softnorm_norm_options* o) {
  static constexpr const char* name = "selu";
  return c::status_of(
      [&] { sn::selu(c::leading<T>(name, "x", x), c::array(name, "y", y), c::options(name, o)); });
}
SOFTNORM_DEFINE(selu_kernel, softnorm_selu, x,
                (softnorm_array x, softnorm_array y, const softnorm_norm_options* o), (x, y, o))
#endif

#if SOFTNORM_IS_IN_PART(weight_standardization_kernel)
template <class T>
static softnorm_status softnorm_weight_standardization_in(softnorm_array x, softnorm_array y,
                                                          double eps,
                                                          const softnorm_norm_options* o) {
  static constexpr const char* name = "weight_standardization";
  return c::status_of([&] {
    sn::weight_standardization(c::leading<T>(name, "x", x), c::array(name, "y", y), eps,
                               c::options(name, o));
  });
}
SOFTNORM_DEFINE(weight_standardization_kernel, softnorm_weight_standardization, x,
                (softnorm_array x, softnorm_array y, double eps, const softnorm_norm_options* o),
                (x, y, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(softmax_bias_correction_kernel)
template <class T>
static softnorm_status softnorm_softmax_bias_correction_in(softnorm_array x, softnorm_array beta,
                                                           const softnorm_score_options* o) {
  static constexpr const char* name = "softmax_bias_correction";
  return c::status_of([&] {
    sn::softmax_bias_correction(c::leading<T>(name, "x", x), c::array(name, "beta", beta),
                                c::options(name, o));
  });
}
SOFTNORM_DEFINE(softmax_bias_correction_kernel, softnorm_softmax_bias_correction, x,
                (softnorm_array x, softnorm_array beta, const softnorm_score_options* o),
                (x, beta, o))
#endif

#if SOFTNORM_IS_IN_PART(binary_softmax_kernel)
template <class T>
static softnorm_status softnorm_binary_softmax_in(softnorm_array x, softnorm_array y,
                                                  softnorm_value ratio,
                                                  const softnorm_score_options* o) {
  static constexpr const char* name = "binary_softmax";
  return c::status_of([&] {
    sn::binary_softmax(c::leading<T>(name, "x", x), c::array(name, "y", y),
                       c::value(name, "ratio", ratio), c::options(name, o));
  });
}
SOFTNORM_DEFINE(binary_softmax_kernel, softnorm_binary_softmax, x,
                (softnorm_array x, softnorm_array y, softnorm_value ratio,
                 const softnorm_score_options* o),
                (x, y, ratio, o))
#endif

#if SOFTNORM_IS_IN_PART(integer_layer_norm_kernel)
template <class T>
static softnorm_status softnorm_integer_layer_norm_in(softnorm_array x, softnorm_array y,
                                                      const softnorm_integer_norm_options* o) {
  static constexpr const char* name = "integer_layer_norm";
  return c::status_of([&] {
    sn::integer_layer_norm(c::leading<T>(name, "x", x), c::array(name, "y", y),
                           c::options(name, o));
  });
}
SOFTNORM_DEFINE(integer_layer_norm_kernel, softnorm_integer_layer_norm, x,
                (softnorm_array x, softnorm_array y, const softnorm_integer_norm_options* o),
                (x, y, o))
#endif

#if SOFTNORM_IS_IN_PART(integer_layer_norm_terms_kernel)
template <class T>
static softnorm_status softnorm_integer_layer_norm_terms_in(softnorm_array weight,
                                                            softnorm_array bias,
                                                            softnorm_array offsets,
                                                            softnorm_array scales) {
  static constexpr const char* name = "integer_layer_norm_terms";
  return c::status_of([&] {
    sn::integer_layer_norm_terms(c::leading<T>(name, "weight", weight),
                                 c::array(name, "bias", bias), c::array(name, "offsets", offsets),
                                 c::array(name, "scales", scales));
  });
}
SOFTNORM_DEFINE(integer_layer_norm_terms_kernel, softnorm_integer_layer_norm_terms, weight,
                (softnorm_array weight, softnorm_array bias, softnorm_array offsets,
                 softnorm_array scales),
                (weight, bias, offsets, scales))
#endif

#if SOFTNORM_IS_IN_PART(integer_softmax_kernel)
template <class T>
static softnorm_status softnorm_integer_softmax_in(softnorm_array x, softnorm_array y, double scale,
                                                   const softnorm_integer_softmax_options* o) {
  static constexpr const char* name = "integer_softmax";
  return c::status_of([&] {
    sn::integer_softmax(c::leading<T>(name, "x", x), c::array(name, "y", y), scale,
                        c::options(name, o));
  });
}
SOFTNORM_DEFINE(integer_softmax_kernel, softnorm_integer_softmax, x,
                (softnorm_array x, softnorm_array y, double scale,
                 const softnorm_integer_softmax_options* o),
                (x, y, scale, o))
#endif

#if SOFTNORM_IS_IN_PART(add_at_kernel)
template <class T>
static softnorm_status softnorm_add_at_in(softnorm_array x, softnorm_array indices,
                                          softnorm_array values) {
  static constexpr const char* name = "add_at";
  return c::status_of([&] {
    sn::add_at(c::leading<T>(name, "x", x), c::array(name, "indices", indices),
               c::array(name, "values", values));
  });
}
SOFTNORM_DEFINE(add_at_kernel, softnorm_add_at, x,
                (softnorm_array x, softnorm_array indices, softnorm_array values),
                (x, indices, values))
#endif

#if SOFTNORM_IS_IN_PART(arithmetic_codes_kernel)
template <class T>
static softnorm_status softnorm_arithmetic_codes_in(softnorm_array codes, softnorm_rng* r) {
  static constexpr const char* name = "arithmetic_codes";
  return c::status_of([&] {
    sn::arithmetic_codes(c::leading<T>(name, "codes", codes), c::generator(name, "r", r));
  });
}
SOFTNORM_DEFINE(arithmetic_codes_kernel, softnorm_arithmetic_codes, codes,
                (softnorm_array codes, softnorm_rng* r), (codes, r))
#endif

#if SOFTNORM_IS_IN_PART(arithmetic_sample_kernel)
template <class T>
static softnorm_status softnorm_arithmetic_sample_in(softnorm_array x, softnorm_array indices,
                                                     softnorm_array codes,
                                                     const softnorm_sampling_options* o) {
  static constexpr const char* name = "arithmetic_sample";
  return c::status_of([&] {
    sn::arithmetic_sample(c::leading<T>(name, "x", x), c::array(name, "indices", indices),
                          c::array(name, "codes", codes), c::options(name, o));
  });
}
SOFTNORM_DEFINE(arithmetic_sample_kernel, softnorm_arithmetic_sample, x,
                (softnorm_array x, softnorm_array indices, softnorm_array codes,
                 const softnorm_sampling_options* o),
                (x, indices, codes, o))
#endif

#if SOFTNORM_IS_IN_PART(gumbel_noise_kernel)
template <class T>
static softnorm_status softnorm_gumbel_noise_in(softnorm_array y, softnorm_rng* r) {
  static constexpr const char* name = "gumbel_noise";
  return c::status_of(
      [&] { sn::gumbel_noise(c::leading<T>(name, "y", y), c::generator(name, "r", r)); });
}
SOFTNORM_DEFINE(gumbel_noise_kernel, softnorm_gumbel_noise, y, (softnorm_array y, softnorm_rng* r),
                (y, r))
#endif

#if SOFTNORM_IS_IN_PART(gumbel_softmax_kernel)
template <class T>
static softnorm_status softnorm_gumbel_softmax_in(softnorm_array x, softnorm_array y,
                                                  softnorm_value tau, softnorm_rng* r,
                                                  const softnorm_score_options* o) {
  static constexpr const char* name = "gumbel_softmax";
  return c::status_of([&] {
    sn::gumbel_softmax(c::leading<T>(name, "x", x), c::array(name, "y", y),
                       c::value(name, "tau", tau), c::generator(name, "r", r), c::options(name, o));
  });
}
SOFTNORM_DEFINE(gumbel_softmax_kernel, softnorm_gumbel_softmax, x,
                (softnorm_array x, softnorm_array y, softnorm_value tau, softnorm_rng* r,
                 const softnorm_score_options* o),
                (x, y, tau, r, o))
#endif

#if SOFTNORM_IS_IN_PART(gumbel_softmax_hard_kernel)
template <class T>
static softnorm_status softnorm_gumbel_softmax_hard_in(softnorm_array x, softnorm_array y,
                                                       softnorm_rng* r,
                                                       const softnorm_score_options* o) {
  static constexpr const char* name = "gumbel_softmax_hard";
  return c::status_of([&] {
    sn::gumbel_softmax_hard(c::leading<T>(name, "x", x), c::array(name, "y", y),
                            c::generator(name, "r", r), c::options(name, o));
  });
}
SOFTNORM_DEFINE(gumbel_softmax_hard_kernel, softnorm_gumbel_softmax_hard, x,
                (softnorm_array x, softnorm_array y, softnorm_rng* r,
                 const softnorm_score_options* o),
                (x, y, r, o))
#endif

#if SOFTNORM_IS_IN_PART(gumbel_top_k_kernel)
template <class T>
static softnorm_status softnorm_gumbel_top_k_in(softnorm_array x, softnorm_array indices,
                                                softnorm_rng* r, const softnorm_score_options* o) {
  static constexpr const char* name = "gumbel_top_k";
  return c::status_of([&] {
    sn::gumbel_top_k(c::leading<T>(name, "x", x), c::array(name, "indices", indices),
                     c::generator(name, "r", r), c::options(name, o));
  });
}
SOFTNORM_DEFINE(gumbel_top_k_kernel, softnorm_gumbel_top_k, x,
                (softnorm_array x, softnorm_array indices, softnorm_rng* r,
                 const softnorm_score_options* o),
                (x, indices, r, o))
#endif

#if SOFTNORM_IS_IN_PART(hindsight_gumbel_noise_kernel)
template <class T>
static softnorm_status softnorm_hindsight_gumbel_noise_in(softnorm_array x, softnorm_array targets,
                                                          softnorm_array y, softnorm_rng* r,
                                                          const softnorm_score_options* o) {
  static constexpr const char* name = "hindsight_gumbel_noise";
  return c::status_of([&] {
    sn::hindsight_gumbel_noise(c::leading<T>(name, "x", x), c::array(name, "targets", targets),
                               c::array(name, "y", y), c::generator(name, "r", r),
                               c::options(name, o));
  });
}
SOFTNORM_DEFINE(hindsight_gumbel_noise_kernel, softnorm_hindsight_gumbel_noise, x,
                (softnorm_array x, softnorm_array targets, softnorm_array y, softnorm_rng* r,
                 const softnorm_score_options* o),
                (x, targets, y, r, o))
#endif

#if SOFTNORM_IS_IN_PART(penalize_kernel)
template <class T>
static softnorm_status softnorm_penalize_in(softnorm_array x, softnorm_array history,
                                            const softnorm_penalty_options* o) {
  static constexpr const char* name = "penalize";
  return c::status_of([&] {
    sn::penalize(c::leading<T>(name, "x", x), c::array(name, "history", history),
                 c::options(name, o));
  });
}
SOFTNORM_DEFINE(penalize_kernel, softnorm_penalize, x,
                (softnorm_array x, softnorm_array history, const softnorm_penalty_options* o),
                (x, history, o))
#endif

#if SOFTNORM_IS_IN_PART(sample_kernel)
template <class T>
static softnorm_status softnorm_sample_in(softnorm_array x, softnorm_rng* r, int64_t* result,
                                          const softnorm_sampling_options* o) {
  static constexpr const char* name = "sample";
  return c::status_of([&] {
    auto& answer = c::target_of(name, "result", result);
    answer =
        sn::sample(c::leading<T>(name, "x", x), c::generator(name, "r", r), c::options(name, o));
  });
}
SOFTNORM_DEFINE(sample_kernel, softnorm_sample, x,
                (softnorm_array x, softnorm_rng* r, int64_t* result,
                 const softnorm_sampling_options* o),
                (x, r, result, o))
#endif

#if SOFTNORM_IS_IN_PART(sample_kernel)
template <class T>
static softnorm_status softnorm_sample_at_in(softnorm_array x, double u, int64_t* result,
                                             const softnorm_sampling_options* o) {
  static constexpr const char* name = "sample";
  return c::status_of([&] {
    auto& answer = c::target_of(name, "result", result);
    answer = sn::sample(c::leading<T>(name, "x", x), u, c::options(name, o));
  });
}
SOFTNORM_DEFINE(sample_kernel, softnorm_sample_at, x,
                (softnorm_array x, double u, int64_t* result, const softnorm_sampling_options* o),
                (x, u, result, o))
#endif

#if SOFTNORM_IS_IN_PART(sample_rows_kernel)
template <class T>
static softnorm_status softnorm_sample_rows_in(softnorm_array x, softnorm_array indices,
                                               softnorm_rng* r,
                                               const softnorm_sampling_options* o) {
  static constexpr const char* name = "sample_rows";
  return c::status_of([&] {
    sn::sample_rows(c::leading<T>(name, "x", x), c::array(name, "indices", indices),
                    c::generator(name, "r", r), c::options(name, o));
  });
}
SOFTNORM_DEFINE(sample_rows_kernel, softnorm_sample_rows, x,
                (softnorm_array x, softnorm_array indices, softnorm_rng* r,
                 const softnorm_sampling_options* o),
                (x, indices, r, o))
#endif

#if SOFTNORM_IS_IN_PART(sample_rows_kernel)
template <class T>
static softnorm_status softnorm_sample_rows_each_in(softnorm_array x, softnorm_array indices,
                                                    softnorm_rng* draws, int64_t count,
                                                    const softnorm_sampling_options* o) {
  static constexpr const char* name = "sample_rows";
  return c::status_of([&] {
    sn::sample_rows(c::leading<T>(name, "x", x), c::array(name, "indices", indices),
                    c::generators(draws, count), c::options(name, o));
  });
}
SOFTNORM_DEFINE(sample_rows_kernel, softnorm_sample_rows_each, x,
                (softnorm_array x, softnorm_array indices, softnorm_rng* draws, int64_t count,
                 const softnorm_sampling_options* o),
                (x, indices, draws, count, o))
#endif

#if SOFTNORM_IS_IN_PART(sample_rows_kernel)
template <class T>
static softnorm_status softnorm_sample_rows_at_in(softnorm_array x, softnorm_array indices,
                                                  softnorm_array draws,
                                                  const softnorm_sampling_options* o) {
  static constexpr const char* name = "sample_rows";
  return c::status_of([&] {
    sn::sample_rows(c::leading<T>(name, "x", x), c::array(name, "indices", indices),
                    c::array(name, "draws", draws), c::options(name, o));
  });
}
SOFTNORM_DEFINE(sample_rows_kernel, softnorm_sample_rows_at, x,
                (softnorm_array x, softnorm_array indices, softnorm_array draws,
                 const softnorm_sampling_options* o),
                (x, indices, draws, o))
#endif

#if SOFTNORM_IS_IN_PART(sampling_probs_kernel)
template <class T>
static softnorm_status softnorm_sampling_probs_in(softnorm_array x, softnorm_array y,
                                                  const softnorm_sampling_options* o) {
  static constexpr const char* name = "sampling_probs";
  return c::status_of([&] {
    sn::sampling_probs(c::leading<T>(name, "x", x), c::array(name, "y", y), c::options(name, o));
  });
}
SOFTNORM_DEFINE(sampling_probs_kernel, softnorm_sampling_probs, x,
                (softnorm_array x, softnorm_array y, const softnorm_sampling_options* o), (x, y, o))
#endif

#if SOFTNORM_IS_IN_PART(speculative_sample_kernel)
template <class T>
static softnorm_status softnorm_speculative_sample_in(softnorm_array p, softnorm_array q,
                                                      softnorm_array draft, softnorm_rng* r,
                                                      softnorm_speculation* result) {
  static constexpr const char* name = "speculative_sample";
  return c::status_of([&] {
    auto& answer = c::target_of(name, "result", result);
    answer =
        c::in_c(sn::speculative_sample(c::leading<T>(name, "p", p), c::array(name, "q", q),
                                       c::array(name, "draft", draft), c::generator(name, "r", r)));
  });
}
SOFTNORM_DEFINE(speculative_sample_kernel, softnorm_speculative_sample, p,
                (softnorm_array p, softnorm_array q, softnorm_array draft, softnorm_rng* r,
                 softnorm_speculation* result),
                (p, q, draft, r, result))
#endif

#if SOFTNORM_IS_IN_PART(adaptive_temperature_softmax_kernel)
template <class T>
static softnorm_status softnorm_adaptive_temperature_softmax_in(softnorm_array x, softnorm_array y,
                                                                const softnorm_score_options* o) {
  static constexpr const char* name = "adaptive_temperature_softmax";
  return c::status_of([&] {
    sn::adaptive_temperature_softmax(c::leading<T>(name, "x", x), c::array(name, "y", y),
                                     c::options(name, o));
  });
}
SOFTNORM_DEFINE(adaptive_temperature_softmax_kernel, softnorm_adaptive_temperature_softmax, x,
                (softnorm_array x, softnorm_array y, const softnorm_score_options* o), (x, y, o))
#endif

#if SOFTNORM_IS_IN_PART(entmax_kernel)
template <class T>
static softnorm_status softnorm_entmax_in(softnorm_array x, softnorm_array y, softnorm_value alpha,
                                          const softnorm_score_options* o) {
  static constexpr const char* name = "entmax";
  return c::status_of([&] {
    sn::entmax(c::leading<T>(name, "x", x), c::array(name, "y", y), c::value(name, "alpha", alpha),
               c::options(name, o));
  });
}
SOFTNORM_DEFINE(entmax_kernel, softnorm_entmax, x,
                (softnorm_array x, softnorm_array y, softnorm_value alpha,
                 const softnorm_score_options* o),
                (x, y, alpha, o))
#endif

#if SOFTNORM_IS_IN_PART(entropy_kernel)
template <class T>
static softnorm_status softnorm_entropy_in(softnorm_array x, softnorm_array out,
                                           const softnorm_score_options* o) {
  static constexpr const char* name = "entropy";
  return c::status_of([&] {
    sn::entropy(c::leading<T>(name, "x", x), c::array(name, "out", out), c::options(name, o));
  });
}
SOFTNORM_DEFINE(entropy_kernel, softnorm_entropy, x,
                (softnorm_array x, softnorm_array out, const softnorm_score_options* o),
                (x, out, o))
#endif

#if SOFTNORM_IS_IN_PART(gumbel_activation_kernel)
template <class T>
static softnorm_status softnorm_gumbel_activation_in(softnorm_array x, softnorm_array y,
                                                     const softnorm_score_options* o) {
  static constexpr const char* name = "gumbel_activation";
  return c::status_of([&] {
    sn::gumbel_activation(c::leading<T>(name, "x", x), c::array(name, "y", y), c::options(name, o));
  });
}
SOFTNORM_DEFINE(gumbel_activation_kernel, softnorm_gumbel_activation, x,
                (softnorm_array x, softnorm_array y, const softnorm_score_options* o), (x, y, o))
#endif

#if SOFTNORM_IS_IN_PART(inverted_softmax_kernel)
template <class T>
static softnorm_status softnorm_inverted_softmax_in(softnorm_array x, softnorm_array y,
                                                    const softnorm_bank* queries,
                                                    const softnorm_score_options* o) {
  static constexpr const char* name = "inverted_softmax";
  return c::status_of([&] {
    sn::inverted_softmax(c::leading<T>(name, "x", x), c::array(name, "y", y),
                         c::options(name, queries), c::options(name, o));
  });
}
SOFTNORM_DEFINE(inverted_softmax_kernel, softnorm_inverted_softmax, x,
                (softnorm_array x, softnorm_array y, const softnorm_bank* queries,
                 const softnorm_score_options* o),
                (x, y, queries, o))
#endif

#if SOFTNORM_IS_IN_PART(dynamic_inverted_softmax_kernel)
template <class T>
static softnorm_status softnorm_dynamic_inverted_softmax_in(softnorm_array x, softnorm_array y,
                                                            const softnorm_bank* queries,
                                                            const softnorm_score_options* o) {
  static constexpr const char* name = "dynamic_inverted_softmax";
  return c::status_of([&] {
    sn::dynamic_inverted_softmax(c::leading<T>(name, "x", x), c::array(name, "y", y),
                                 c::options(name, queries), c::options(name, o));
  });
}
SOFTNORM_DEFINE(dynamic_inverted_softmax_kernel, softnorm_dynamic_inverted_softmax, x,
                (softnorm_array x, softnorm_array y, const softnorm_bank* queries,
                 const softnorm_score_options* o),
                (x, y, queries, o))
#endif

#if SOFTNORM_IS_IN_PART(dual_inverted_softmax_kernel)
template <class T>
static softnorm_status softnorm_dual_inverted_softmax_in(softnorm_array x, softnorm_array y,
                                                         const softnorm_bank* queries,
                                                         const softnorm_bank* gallery,
                                                         const softnorm_score_options* o) {
  static constexpr const char* name = "dual_inverted_softmax";
  return c::status_of([&] {
    sn::dual_inverted_softmax(c::leading<T>(name, "x", x), c::array(name, "y", y),
                              c::options(name, queries), c::options(name, gallery),
                              c::options(name, o));
  });
}
SOFTNORM_DEFINE(dual_inverted_softmax_kernel, softnorm_dual_inverted_softmax, x,
                (softnorm_array x, softnorm_array y, const softnorm_bank* queries,
                 const softnorm_bank* gallery, const softnorm_score_options* o),
                (x, y, queries, gallery, o))
#endif

#if SOFTNORM_IS_IN_PART(log_softmax_kernel)
template <class T>
static softnorm_status softnorm_log_softmax_in(softnorm_array x, softnorm_array y,
                                               const softnorm_score_options* o) {
  static constexpr const char* name = "log_softmax";
  return c::status_of([&] {
    sn::log_softmax(c::leading<T>(name, "x", x), c::array(name, "y", y), c::options(name, o));
  });
}
SOFTNORM_DEFINE(log_softmax_kernel, softnorm_log_softmax, x,
                (softnorm_array x, softnorm_array y, const softnorm_score_options* o), (x, y, o))
#endif

#if SOFTNORM_IS_IN_PART(logsumexp_kernel)
template <class T>
static softnorm_status softnorm_logsumexp_in(softnorm_array x, softnorm_array out,
                                             const softnorm_score_options* o) {
  static constexpr const char* name = "logsumexp";
  return c::status_of([&] {
    sn::logsumexp(c::leading<T>(name, "x", x), c::array(name, "out", out), c::options(name, o));
  });
}
SOFTNORM_DEFINE(logsumexp_kernel, softnorm_logsumexp, x,
                (softnorm_array x, softnorm_array out, const softnorm_score_options* o),
                (x, out, o))
#endif

#if SOFTNORM_IS_IN_PART(log_softmax_at_kernel)
template <class T>
static softnorm_status softnorm_log_softmax_at_in(softnorm_array x, softnorm_array targets,
                                                  softnorm_array out,
                                                  const softnorm_score_options* o) {
  static constexpr const char* name = "log_softmax_at";
  return c::status_of([&] {
    sn::log_softmax_at(c::leading<T>(name, "x", x), c::array(name, "targets", targets),
                       c::array(name, "out", out), c::options(name, o));
  });
}
SOFTNORM_DEFINE(log_softmax_at_kernel, softnorm_log_softmax_at, x,
                (softnorm_array x, softnorm_array targets, softnorm_array out,
                 const softnorm_score_options* o),
                (x, targets, out, o))
#endif

#if SOFTNORM_IS_IN_PART(normalized_attention_kernel)
template <class T>
static softnorm_status softnorm_normalized_attention_in(softnorm_array x, softnorm_array y,
                                                        softnorm_value gain, softnorm_value shift,
                                                        const softnorm_score_options* o) {
  static constexpr const char* name = "normalized_attention";
  return c::status_of([&] {
    sn::normalized_attention(c::leading<T>(name, "x", x), c::array(name, "y", y),
                             c::value(name, "gain", gain), c::value(name, "shift", shift),
                             c::options(name, o));
  });
}
SOFTNORM_DEFINE(normalized_attention_kernel, softnorm_normalized_attention, x,
                (softnorm_array x, softnorm_array y, softnorm_value gain, softnorm_value shift,
                 const softnorm_score_options* o),
                (x, y, gain, shift, o))
#endif

#if SOFTNORM_IS_IN_PART(softmax_online_kernel)
template <class T>
static softnorm_status softnorm_softmax_online_in(softnorm_array x, softnorm_array y,
                                                  const softnorm_score_options* o) {
  static constexpr const char* name = "softmax_online";
  return c::status_of([&] {
    sn::softmax_online(c::leading<T>(name, "x", x), c::array(name, "y", y), c::options(name, o));
  });
}
SOFTNORM_DEFINE(softmax_online_kernel, softnorm_softmax_online, x,
                (softnorm_array x, softnorm_array y, const softnorm_score_options* o), (x, y, o))
#endif

#if SOFTNORM_IS_IN_PART(alibi_kernel)
template <class T>
static softnorm_status softnorm_alibi_in(softnorm_array table) {
  static constexpr const char* name = "alibi";
  return c::status_of([&] { sn::alibi(c::leading<T>(name, "table", table)); });
}
SOFTNORM_DEFINE(alibi_kernel, softnorm_alibi, table, (softnorm_array table), (table))
#endif

#if SOFTNORM_IS_IN_PART(kerple_log_kernel)
template <class T>
static softnorm_status softnorm_kerple_log_in(softnorm_array table, softnorm_value factor,
                                              softnorm_value rate) {
  static constexpr const char* name = "kerple_log";
  return c::status_of([&] {
    sn::kerple_log(c::leading<T>(name, "table", table), c::value(name, "factor", factor),
                   c::value(name, "rate", rate));
  });
}
SOFTNORM_DEFINE(kerple_log_kernel, softnorm_kerple_log, table,
                (softnorm_array table, softnorm_value factor, softnorm_value rate),
                (table, factor, rate))
#endif

#if SOFTNORM_IS_IN_PART(kerple_power_kernel)
template <class T>
static softnorm_status softnorm_kerple_power_in(softnorm_array table, softnorm_value factor,
                                                softnorm_value exponent) {
  static constexpr const char* name = "kerple_power";
  return c::status_of([&] {
    sn::kerple_power(c::leading<T>(name, "table", table), c::value(name, "factor", factor),
                     c::value(name, "exponent", exponent));
  });
}
SOFTNORM_DEFINE(kerple_power_kernel, softnorm_kerple_power, table,
                (softnorm_array table, softnorm_value factor, softnorm_value exponent),
                (table, factor, exponent))
#endif

#if SOFTNORM_IS_IN_PART(power_softmax_kernel)
template <class T>
static softnorm_status softnorm_power_softmax_in(softnorm_array x, softnorm_array y, double power,
                                                 double eps, const softnorm_score_options* o) {
  static constexpr const char* name = "power_softmax";
  return c::status_of([&] {
    sn::power_softmax(c::leading<T>(name, "x", x), c::array(name, "y", y), power, eps,
                      c::options(name, o));
  });
}
SOFTNORM_DEFINE(power_softmax_kernel, softnorm_power_softmax, x,
                (softnorm_array x, softnorm_array y, double power, double eps,
                 const softnorm_score_options* o),
                (x, y, power, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(relu_attention_kernel)
template <class T>
static softnorm_status softnorm_relu_attention_in(softnorm_array x, softnorm_array y,
                                                  const softnorm_score_options* o) {
  static constexpr const char* name = "relu_attention";
  return c::status_of([&] {
    sn::relu_attention(c::leading<T>(name, "x", x), c::array(name, "y", y), c::options(name, o));
  });
}
SOFTNORM_DEFINE(relu_attention_kernel, softnorm_relu_attention, x,
                (softnorm_array x, softnorm_array y, const softnorm_score_options* o), (x, y, o))
#endif

#if SOFTNORM_IS_IN_PART(reluformer_kernel)
template <class T>
static softnorm_status softnorm_reluformer_in(softnorm_array x, softnorm_array y,
                                              softnorm_value gamma,
                                              const softnorm_score_options* o) {
  static constexpr const char* name = "reluformer";
  return c::status_of([&] {
    sn::reluformer(c::leading<T>(name, "x", x), c::array(name, "y", y),
                   c::value(name, "gamma", gamma), c::options(name, o));
  });
}
SOFTNORM_DEFINE(reluformer_kernel, softnorm_reluformer, x,
                (softnorm_array x, softnorm_array y, softnorm_value gamma,
                 const softnorm_score_options* o),
                (x, y, gamma, o))
#endif

#if SOFTNORM_IS_IN_PART(route_kernel)
template <class T>
static softnorm_status softnorm_route_in(softnorm_array x, softnorm_array weights,
                                         softnorm_array indices,
                                         const softnorm_routing_options* o) {
  static constexpr const char* name = "route";
  return c::status_of([&] {
    sn::route(c::leading<T>(name, "x", x), c::array(name, "weights", weights),
              c::array(name, "indices", indices), c::options(name, o));
  });
}
SOFTNORM_DEFINE(route_kernel, softnorm_route, x,
                (softnorm_array x, softnorm_array weights, softnorm_array indices,
                 const softnorm_routing_options* o),
                (x, weights, indices, o))
#endif

#if SOFTNORM_IS_IN_PART(sa_softmax_kernel)
template <class T>
static softnorm_status softnorm_sa_softmax_in(softnorm_array x, softnorm_array y,
                                              const softnorm_score_options* o) {
  static constexpr const char* name = "sa_softmax";
  return c::status_of([&] {
    sn::sa_softmax(c::leading<T>(name, "x", x), c::array(name, "y", y), c::options(name, o));
  });
}
SOFTNORM_DEFINE(sa_softmax_kernel, softnorm_sa_softmax, x,
                (softnorm_array x, softnorm_array y, const softnorm_score_options* o), (x, y, o))
#endif

#if SOFTNORM_IS_IN_PART(sa_softmax_normalized_kernel)
template <class T>
static softnorm_status softnorm_sa_softmax_normalized_in(softnorm_array x, softnorm_array y,
                                                         const softnorm_score_options* o) {
  static constexpr const char* name = "sa_softmax_normalized";
  return c::status_of([&] {
    sn::sa_softmax_normalized(c::leading<T>(name, "x", x), c::array(name, "y", y),
                              c::options(name, o));
  });
}
SOFTNORM_DEFINE(sa_softmax_normalized_kernel, softnorm_sa_softmax_normalized, x,
                (softnorm_array x, softnorm_array y, const softnorm_score_options* o), (x, y, o))
#endif

#if SOFTNORM_IS_IN_PART(sigmoid_kernel)
template <class T>
static softnorm_status softnorm_sigmoid_in(softnorm_array x, softnorm_array y,
                                           const softnorm_score_options* o) {
  static constexpr const char* name = "sigmoid";
  return c::status_of([&] {
    sn::sigmoid(c::leading<T>(name, "x", x), c::array(name, "y", y), c::options(name, o));
  });
}
SOFTNORM_DEFINE(sigmoid_kernel, softnorm_sigmoid, x,
                (softnorm_array x, softnorm_array y, const softnorm_score_options* o), (x, y, o))
#endif

#if SOFTNORM_IS_IN_PART(sigmoid_attention_kernel)
template <class T>
static softnorm_status softnorm_sigmoid_attention_in(softnorm_array x, softnorm_array y,
                                                     const softnorm_score_options* o) {
  static constexpr const char* name = "sigmoid_attention";
  return c::status_of([&] {
    sn::sigmoid_attention(c::leading<T>(name, "x", x), c::array(name, "y", y), c::options(name, o));
  });
}
SOFTNORM_DEFINE(sigmoid_attention_kernel, softnorm_sigmoid_attention, x,
                (softnorm_array x, softnorm_array y, const softnorm_score_options* o), (x, y, o))
#endif

#if SOFTNORM_IS_IN_PART(sinkhorn_kernel)
template <class T>
static softnorm_status softnorm_sinkhorn_in(softnorm_array x, softnorm_array y, softnorm_array work,
                                            double half_steps, const softnorm_score_options* o) {
  static constexpr const char* name = "sinkhorn";
  return c::status_of([&] {
    sn::sinkhorn(c::leading<T>(name, "x", x), c::array(name, "y", y), c::array(name, "work", work),
                 half_steps, c::options(name, o));
  });
}
SOFTNORM_DEFINE(sinkhorn_kernel, softnorm_sinkhorn, x,
                (softnorm_array x, softnorm_array y, softnorm_array work, double half_steps,
                 const softnorm_score_options* o),
                (x, y, work, half_steps, o))
#endif

#if SOFTNORM_IS_IN_PART(soft_top_k_kernel)
template <class T>
static softnorm_status softnorm_soft_top_k_in(softnorm_array x, softnorm_array y, softnorm_value k,
                                              const softnorm_score_options* o) {
  static constexpr const char* name = "soft_top_k";
  return c::status_of([&] {
    sn::soft_top_k(c::leading<T>(name, "x", x), c::array(name, "y", y), c::value(name, "k", k),
                   c::options(name, o));
  });
}
SOFTNORM_DEFINE(soft_top_k_kernel, softnorm_soft_top_k, x,
                (softnorm_array x, softnorm_array y, softnorm_value k,
                 const softnorm_score_options* o),
                (x, y, k, o))
#endif

#if SOFTNORM_IS_IN_PART(softmax_kernel)
template <class T>
static softnorm_status softnorm_softmax_in(softnorm_array x, softnorm_array y,
                                           const softnorm_score_options* o) {
  static constexpr const char* name = "softmax";
  return c::status_of([&] {
    sn::softmax(c::leading<T>(name, "x", x), c::array(name, "y", y), c::options(name, o));
  });
}
SOFTNORM_DEFINE(softmax_kernel, softnorm_softmax, x,
                (softnorm_array x, softnorm_array y, const softnorm_score_options* o), (x, y, o))
#endif

#if SOFTNORM_IS_IN_PART(softplus_attention_kernel)
template <class T>
static softnorm_status softnorm_softplus_attention_in(softnorm_array x, softnorm_array y,
                                                      double head_dim,
                                                      const softnorm_score_options* o) {
  static constexpr const char* name = "softplus_attention";
  return c::status_of([&] {
    sn::softplus_attention(c::leading<T>(name, "x", x), c::array(name, "y", y), head_dim,
                           c::options(name, o));
  });
}
SOFTNORM_DEFINE(softplus_attention_kernel, softnorm_softplus_attention, x,
                (softnorm_array x, softnorm_array y, double head_dim,
                 const softnorm_score_options* o),
                (x, y, head_dim, o))
#endif

#if SOFTNORM_IS_IN_PART(softplus_attention_reweight_kernel)
template <class T>
static softnorm_status softnorm_softplus_attention_reweight_in(softnorm_array x, softnorm_array y,
                                                               double power, softnorm_value shift,
                                                               const softnorm_score_options* o) {
  static constexpr const char* name = "softplus_attention_reweight";
  return c::status_of([&] {
    sn::softplus_attention_reweight(c::leading<T>(name, "x", x), c::array(name, "y", y), power,
                                    c::value(name, "shift", shift), c::options(name, o));
  });
}
SOFTNORM_DEFINE(softplus_attention_reweight_kernel, softnorm_softplus_attention_reweight, x,
                (softnorm_array x, softnorm_array y, double power, softnorm_value shift,
                 const softnorm_score_options* o),
                (x, y, power, shift, o))
#endif

#if SOFTNORM_IS_IN_PART(sparse_softmax_kernel)
template <class T>
static softnorm_status softnorm_sparse_softmax_in(softnorm_array x, softnorm_array y,
                                                  softnorm_value k,
                                                  const softnorm_score_options* o) {
  static constexpr const char* name = "sparse_softmax";
  return c::status_of([&] {
    sn::sparse_softmax(c::leading<T>(name, "x", x), c::array(name, "y", y), c::value(name, "k", k),
                       c::options(name, o));
  });
}
SOFTNORM_DEFINE(sparse_softmax_kernel, softnorm_sparse_softmax, x,
                (softnorm_array x, softnorm_array y, softnorm_value k,
                 const softnorm_score_options* o),
                (x, y, k, o))
#endif

#if SOFTNORM_IS_IN_PART(sparsemax_kernel)
template <class T>
static softnorm_status softnorm_sparsemax_in(softnorm_array x, softnorm_array y,
                                             const softnorm_score_options* o) {
  static constexpr const char* name = "sparsemax";
  return c::status_of([&] {
    sn::sparsemax(c::leading<T>(name, "x", x), c::array(name, "y", y), c::options(name, o));
  });
}
SOFTNORM_DEFINE(sparsemax_kernel, softnorm_sparsemax, x,
                (softnorm_array x, softnorm_array y, const softnorm_score_options* o), (x, y, o))
#endif

#if SOFTNORM_IS_IN_PART(ssmax_kernel)
template <class T>
static softnorm_status softnorm_ssmax_in(softnorm_array x, softnorm_array y, softnorm_value s,
                                         const softnorm_score_options* o) {
  static constexpr const char* name = "ssmax";
  return c::status_of([&] {
    sn::ssmax(c::leading<T>(name, "x", x), c::array(name, "y", y), c::value(name, "s", s),
              c::options(name, o));
  });
}
SOFTNORM_DEFINE(ssmax_kernel, softnorm_ssmax, x,
                (softnorm_array x, softnorm_array y, softnorm_value s,
                 const softnorm_score_options* o),
                (x, y, s, o))
#endif

#if SOFTNORM_IS_IN_PART(ssmax_biased_kernel)
template <class T>
static softnorm_status softnorm_ssmax_biased_in(softnorm_array x, softnorm_array y,
                                                softnorm_value s, softnorm_value b,
                                                const softnorm_score_options* o) {
  static constexpr const char* name = "ssmax_biased";
  return c::status_of([&] {
    sn::ssmax_biased(c::leading<T>(name, "x", x), c::array(name, "y", y), c::value(name, "s", s),
                     c::value(name, "b", b), c::options(name, o));
  });
}
SOFTNORM_DEFINE(ssmax_biased_kernel, softnorm_ssmax_biased, x,
                (softnorm_array x, softnorm_array y, softnorm_value s, softnorm_value b,
                 const softnorm_score_options* o),
                (x, y, s, b, o))
#endif

#if SOFTNORM_IS_IN_PART(stablemax_kernel)
template <class T>
static softnorm_status softnorm_stablemax_in(softnorm_array x, softnorm_array y,
                                             const softnorm_score_options* o) {
  static constexpr const char* name = "stablemax";
  return c::status_of([&] {
    sn::stablemax(c::leading<T>(name, "x", x), c::array(name, "y", y), c::options(name, o));
  });
}
SOFTNORM_DEFINE(stablemax_kernel, softnorm_stablemax, x,
                (softnorm_array x, softnorm_array y, const softnorm_score_options* o), (x, y, o))
#endif

#if SOFTNORM_IS_IN_PART(softmax_update_kernel)
template <class T>
static softnorm_status softnorm_softmax_update_in(softnorm_array tile, softnorm_array weights,
                                                  softnorm_states states, softnorm_array factors,
                                                  const softnorm_score_options* o) {
  static constexpr const char* name = "softmax_update";
  return c::status_of([&] {
    sn::softmax_update(c::leading<T>(name, "tile", tile), c::array(name, "weights", weights),
                       c::states(name, "states", states), c::array(name, "factors", factors),
                       c::options(name, o));
  });
}
SOFTNORM_DEFINE(softmax_update_kernel, softnorm_softmax_update, tile,
                (softnorm_array tile, softnorm_array weights, softnorm_states states,
                 softnorm_array factors, const softnorm_score_options* o),
                (tile, weights, states, factors, o))
#endif

#if SOFTNORM_IS_IN_PART(softmax_three_pass_kernel)
template <class T>
static softnorm_status softnorm_softmax_three_pass_in(softnorm_array x, softnorm_array y,
                                                      const softnorm_score_options* o) {
  static constexpr const char* name = "softmax_three_pass";
  return c::status_of([&] {
    sn::softmax_three_pass(c::leading<T>(name, "x", x), c::array(name, "y", y),
                           c::options(name, o));
  });
}
SOFTNORM_DEFINE(softmax_three_pass_kernel, softnorm_softmax_three_pass, x,
                (softnorm_array x, softnorm_array y, const softnorm_score_options* o), (x, y, o))
#endif

#if SOFTNORM_IS_IN_PART(softmax_three_pass_recompute_kernel)
template <class T>
static softnorm_status softnorm_softmax_three_pass_recompute_in(softnorm_array x, softnorm_array y,
                                                                const softnorm_score_options* o) {
  static constexpr const char* name = "softmax_three_pass_recompute";
  return c::status_of([&] {
    sn::softmax_three_pass_recompute(c::leading<T>(name, "x", x), c::array(name, "y", y),
                                     c::options(name, o));
  });
}
SOFTNORM_DEFINE(softmax_three_pass_recompute_kernel, softnorm_softmax_three_pass_recompute, x,
                (softnorm_array x, softnorm_array y, const softnorm_score_options* o), (x, y, o))
#endif

#if SOFTNORM_IS_IN_PART(top_k_kernel)
template <class T>
static softnorm_status softnorm_top_k_in(softnorm_array x, softnorm_array values,
                                         softnorm_array indices, const softnorm_score_options* o) {
  static constexpr const char* name = "top_k";
  return c::status_of([&] {
    sn::top_k(c::leading<T>(name, "x", x), c::array(name, "values", values),
              c::array(name, "indices", indices), c::options(name, o));
  });
}
SOFTNORM_DEFINE(top_k_kernel, softnorm_top_k, x,
                (softnorm_array x, softnorm_array values, softnorm_array indices,
                 const softnorm_score_options* o),
                (x, values, indices, o))
#endif

#if SOFTNORM_IS_IN_PART(log_softmax_top_k_kernel)
template <class T>
static softnorm_status softnorm_log_softmax_top_k_in(softnorm_array x, softnorm_array logprobs,
                                                     softnorm_array indices,
                                                     const softnorm_score_options* o) {
  static constexpr const char* name = "log_softmax_top_k";
  return c::status_of([&] {
    sn::log_softmax_top_k(c::leading<T>(name, "x", x), c::array(name, "logprobs", logprobs),
                          c::array(name, "indices", indices), c::options(name, o));
  });
}
SOFTNORM_DEFINE(log_softmax_top_k_kernel, softnorm_log_softmax_top_k, x,
                (softnorm_array x, softnorm_array logprobs, softnorm_array indices,
                 const softnorm_score_options* o),
                (x, logprobs, indices, o))
#endif

#if SOFTNORM_IS_IN_PART(softmax_top_k_kernel)
template <class T>
static softnorm_status softnorm_softmax_top_k_in(softnorm_array x, softnorm_array probs,
                                                 softnorm_array indices,
                                                 const softnorm_score_options* o) {
  static constexpr const char* name = "softmax_top_k";
  return c::status_of([&] {
    sn::softmax_top_k(c::leading<T>(name, "x", x), c::array(name, "probs", probs),
                      c::array(name, "indices", indices), c::options(name, o));
  });
}
SOFTNORM_DEFINE(softmax_top_k_kernel, softnorm_softmax_top_k, x,
                (softnorm_array x, softnorm_array probs, softnorm_array indices,
                 const softnorm_score_options* o),
                (x, probs, indices, o))
#endif

#if SOFTNORM_IS_IN_PART(top_k_gate_kernel)
template <class T>
static softnorm_status softnorm_top_k_gate_in(softnorm_array x, softnorm_array weights,
                                              softnorm_array indices,
                                              const softnorm_score_options* o) {
  static constexpr const char* name = "top_k_gate";
  return c::status_of([&] {
    sn::top_k_gate(c::leading<T>(name, "x", x), c::array(name, "weights", weights),
                   c::array(name, "indices", indices), c::options(name, o));
  });
}
SOFTNORM_DEFINE(top_k_gate_kernel, softnorm_top_k_gate, x,
                (softnorm_array x, softnorm_array weights, softnorm_array indices,
                 const softnorm_score_options* o),
                (x, weights, indices, o))
#endif

#if SOFTNORM_IS_IN_PART(softmax_two_pass_kernel)
template <class T>
static softnorm_status softnorm_softmax_two_pass_in(softnorm_array x, softnorm_array y,
                                                    const softnorm_score_options* o) {
  static constexpr const char* name = "softmax_two_pass";
  return c::status_of([&] {
    sn::softmax_two_pass(c::leading<T>(name, "x", x), c::array(name, "y", y), c::options(name, o));
  });
}
SOFTNORM_DEFINE(softmax_two_pass_kernel, softnorm_softmax_two_pass, x,
                (softnorm_array x, softnorm_array y, const softnorm_score_options* o), (x, y, o))
#endif

#if SOFTNORM_IS_IN_PART(softmax_unified_max_kernel)
template <class T>
static softnorm_status softnorm_softmax_unified_max_in(softnorm_array x, softnorm_array y,
                                                       softnorm_value phi,
                                                       const softnorm_score_options* o) {
  static constexpr const char* name = "softmax_unified_max";
  return c::status_of([&] {
    sn::softmax_unified_max(c::leading<T>(name, "x", x), c::array(name, "y", y),
                            c::value(name, "phi", phi), c::options(name, o));
  });
}
SOFTNORM_DEFINE(softmax_unified_max_kernel, softnorm_softmax_unified_max, x,
                (softnorm_array x, softnorm_array y, softnorm_value phi,
                 const softnorm_score_options* o),
                (x, y, phi, o))
#endif

#if SOFTNORM_IS_IN_PART(attention_kernel)
template <class T>
static softnorm_status softnorm_attention_in(softnorm_array q, softnorm_array k, softnorm_array v,
                                             softnorm_array out,
                                             const softnorm_attention_options* o) {
  static constexpr const char* name = "attention";
  return c::status_of([&] {
    sn::attention(c::leading<T>(name, "q", q), c::array(name, "k", k), c::array(name, "v", v),
                  c::array(name, "out", out), c::options(name, o));
  });
}
SOFTNORM_DEFINE(attention_kernel, softnorm_attention, q,
                (softnorm_array q, softnorm_array k, softnorm_array v, softnorm_array out,
                 const softnorm_attention_options* o),
                (q, k, v, out, o))
#endif

#if SOFTNORM_IS_IN_PART(attention_kernel)
template <class T>
static softnorm_status softnorm_attention_weighted_in(softnorm_array q, softnorm_array k,
                                                      softnorm_array v, softnorm_array out,
                                                      softnorm_weighting weights,
                                                      const softnorm_attention_options* o) {
  static constexpr const char* name = "attention";
  return c::status_of([&] {
    sn::attention(c::leading<T>(name, "q", q), c::array(name, "k", k), c::array(name, "v", v),
                  c::array(name, "out", out), c::weights(name, "weights", weights),
                  c::options(name, o));
  });
}
SOFTNORM_DEFINE(attention_kernel, softnorm_attention_weighted, q,
                (softnorm_array q, softnorm_array k, softnorm_array v, softnorm_array out,
                 softnorm_weighting weights, const softnorm_attention_options* o),
                (q, k, v, out, weights, o))
#endif

#if SOFTNORM_IS_IN_PART(attention_work_size_kernel)
template <class T>
static softnorm_status softnorm_attention_work_size_in(softnorm_array q, softnorm_array k,
                                                       softnorm_array v, softnorm_weighting weights,
                                                       size_t* result,
                                                       const softnorm_attention_options* o) {
  static constexpr const char* name = "attention_work_size";
  return c::status_of([&] {
    auto& answer = c::target_of(name, "result", result);
    answer = sn::attention_work_size(c::leading<T>(name, "q", q), c::array(name, "k", k),
                                     c::array(name, "v", v), c::weights(name, "weights", weights),
                                     c::options(name, o));
  });
}
SOFTNORM_DEFINE(attention_work_size_kernel, softnorm_attention_work_size, q,
                (softnorm_array q, softnorm_array k, softnorm_array v, softnorm_weighting weights,
                 size_t* result, const softnorm_attention_options* o),
                (q, k, v, weights, result, o))
#endif

#else

#if SOFTNORM_IS_IN_PART(soft_top_k_backward_kernel)
template <class T>
static softnorm_status softnorm_soft_top_k_backward_in(softnorm_array y, softnorm_array dy,
                                                       softnorm_array dx,
                                                       const softnorm_gradient_options* o) {
  static constexpr const char* name = "soft_top_k_backward";
  return c::status_of([&] {
    sn::soft_top_k_backward(c::leading<T>(name, "y", y), c::array(name, "dy", dy),
                            c::array(name, "dx", dx), c::options(name, o));
  });
}
SOFTNORM_DEFINE(soft_top_k_backward_kernel, softnorm_soft_top_k_backward, y,
                (softnorm_array y, softnorm_array dy, softnorm_array dx,
                 const softnorm_gradient_options* o),
                (y, dy, dx, o))
#endif

#if SOFTNORM_IS_IN_PART(gumbel_activation_backward_kernel)
template <class T>
static softnorm_status softnorm_gumbel_activation_backward_in(softnorm_array y, softnorm_array dy,
                                                              softnorm_array dx,
                                                              const softnorm_gradient_options* o) {
  static constexpr const char* name = "gumbel_activation_backward";
  return c::status_of([&] {
    sn::gumbel_activation_backward(c::leading<T>(name, "y", y), c::array(name, "dy", dy),
                                   c::array(name, "dx", dx), c::options(name, o));
  });
}
SOFTNORM_DEFINE(gumbel_activation_backward_kernel, softnorm_gumbel_activation_backward, y,
                (softnorm_array y, softnorm_array dy, softnorm_array dx,
                 const softnorm_gradient_options* o),
                (y, dy, dx, o))
#endif

#if SOFTNORM_IS_IN_PART(attention_backward_kernel)
template <class T>
static softnorm_status softnorm_attention_backward_in(softnorm_array q, softnorm_array k,
                                                      softnorm_array v, softnorm_array out,
                                                      softnorm_array dout, softnorm_array dq,
                                                      softnorm_array dk, softnorm_array dv,
                                                      const softnorm_attention_options* o) {
  static constexpr const char* name = "attention_backward";
  return c::status_of([&] {
    sn::attention_backward(c::leading<T>(name, "q", q), c::array(name, "k", k),
                           c::array(name, "v", v), c::array(name, "out", out),
                           c::array(name, "dout", dout), c::array(name, "dq", dq),
                           c::array(name, "dk", dk), c::array(name, "dv", dv), c::options(name, o));
  });
}
SOFTNORM_DEFINE(attention_backward_kernel, softnorm_attention_backward, q,
                (softnorm_array q, softnorm_array k, softnorm_array v, softnorm_array out,
                 softnorm_array dout, softnorm_array dq, softnorm_array dk, softnorm_array dv,
                 const softnorm_attention_options* o),
                (q, k, v, out, dout, dq, dk, dv, o))
#endif

#if SOFTNORM_IS_IN_PART(attention_backward_kernel)
template <class T>
static softnorm_status softnorm_attention_backward_weighted_in(
    softnorm_array q, softnorm_array k, softnorm_array v, softnorm_array out, softnorm_array dout,
    softnorm_array dq, softnorm_array dk, softnorm_array dv, softnorm_weighting weights,
    const softnorm_attention_options* o) {
  static constexpr const char* name = "attention_backward";
  return c::status_of([&] {
    sn::attention_backward(c::leading<T>(name, "q", q), c::array(name, "k", k),
                           c::array(name, "v", v), c::array(name, "out", out),
                           c::array(name, "dout", dout), c::array(name, "dq", dq),
                           c::array(name, "dk", dk), c::array(name, "dv", dv),
                           c::weights(name, "weights", weights), c::options(name, o));
  });
}
SOFTNORM_DEFINE(attention_backward_kernel, softnorm_attention_backward_weighted, q,
                (softnorm_array q, softnorm_array k, softnorm_array v, softnorm_array out,
                 softnorm_array dout, softnorm_array dq, softnorm_array dk, softnorm_array dv,
                 softnorm_weighting weights, const softnorm_attention_options* o),
                (q, k, v, out, dout, dq, dk, dv, weights, o))
#endif

#if SOFTNORM_IS_IN_PART(attention_backward_work_size_kernel)
template <class T>
static softnorm_status softnorm_attention_backward_work_size_in(
    softnorm_array q, softnorm_array k, softnorm_array v, softnorm_weighting weights,
    size_t* result, const softnorm_attention_options* o) {
  static constexpr const char* name = "attention_backward_work_size";
  return c::status_of([&] {
    auto& answer = c::target_of(name, "result", result);
    answer = sn::attention_backward_work_size(
        c::leading<T>(name, "q", q), c::array(name, "k", k), c::array(name, "v", v),
        c::weights(name, "weights", weights), c::options(name, o));
  });
}
SOFTNORM_DEFINE(attention_backward_work_size_kernel, softnorm_attention_backward_work_size, q,
                (softnorm_array q, softnorm_array k, softnorm_array v, softnorm_weighting weights,
                 size_t* result, const softnorm_attention_options* o),
                (q, k, v, weights, result, o))
#endif

#if SOFTNORM_IS_IN_PART(batch_norm_training_kernel)
template <class T>
static softnorm_status softnorm_batch_norm_training_in(softnorm_array x, softnorm_array y,
                                                       softnorm_array running_mean,
                                                       softnorm_array running_variance,
                                                       double momentum, double eps,
                                                       const softnorm_norm_options* o) {
  static constexpr const char* name = "batch_norm_training";
  return c::status_of([&] {
    sn::batch_norm_training(c::leading<T>(name, "x", x), c::array(name, "y", y),
                            c::array(name, "running_mean", running_mean),
                            c::array(name, "running_variance", running_variance), momentum, eps,
                            c::options(name, o));
  });
}
SOFTNORM_DEFINE(batch_norm_training_kernel, softnorm_batch_norm_training, x,
                (softnorm_array x, softnorm_array y, softnorm_array running_mean,
                 softnorm_array running_variance, double momentum, double eps,
                 const softnorm_norm_options* o),
                (x, y, running_mean, running_variance, momentum, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(batch_norm_backward_kernel)
template <class T>
static softnorm_status softnorm_batch_norm_backward_in(softnorm_array x, softnorm_array dy,
                                                       softnorm_array dx, double eps,
                                                       const softnorm_norm_gradient_options* o) {
  static constexpr const char* name = "batch_norm_backward";
  return c::status_of([&] {
    sn::batch_norm_backward(c::leading<T>(name, "x", x), c::array(name, "dy", dy),
                            c::array(name, "dx", dx), eps, c::options(name, o));
  });
}
SOFTNORM_DEFINE(batch_norm_backward_kernel, softnorm_batch_norm_backward, x,
                (softnorm_array x, softnorm_array dy, softnorm_array dx, double eps,
                 const softnorm_norm_gradient_options* o),
                (x, dy, dx, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(crms_norm_backward_kernel)
template <class T>
static softnorm_status softnorm_crms_norm_backward_in(softnorm_array x, softnorm_array dy,
                                                      softnorm_array dx, double eps,
                                                      const softnorm_norm_gradient_options* o) {
  static constexpr const char* name = "crms_norm_backward";
  return c::status_of([&] {
    sn::crms_norm_backward(c::leading<T>(name, "x", x), c::array(name, "dy", dy),
                           c::array(name, "dx", dx), eps, c::options(name, o));
  });
}
SOFTNORM_DEFINE(crms_norm_backward_kernel, softnorm_crms_norm_backward, x,
                (softnorm_array x, softnorm_array dy, softnorm_array dx, double eps,
                 const softnorm_norm_gradient_options* o),
                (x, dy, dx, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(cross_entropy_kernel)
template <class T>
static softnorm_status softnorm_cross_entropy_in(softnorm_array x, softnorm_array targets,
                                                 double* result, const softnorm_loss_options* o) {
  static constexpr const char* name = "cross_entropy";
  return c::status_of([&] {
    auto& answer = c::target_of(name, "result", result);
    answer = sn::cross_entropy(c::leading<T>(name, "x", x), c::array(name, "targets", targets),
                               c::options(name, o));
  });
}
SOFTNORM_DEFINE(cross_entropy_kernel, softnorm_cross_entropy, x,
                (softnorm_array x, softnorm_array targets, double* result,
                 const softnorm_loss_options* o),
                (x, targets, result, o))
#endif

#if SOFTNORM_IS_IN_PART(decoupled_softmax_loss_kernel)
template <class T>
static softnorm_status softnorm_decoupled_softmax_loss_in(softnorm_array x,
                                                          softnorm_array positives, double* result,
                                                          const softnorm_loss_options* o) {
  static constexpr const char* name = "decoupled_softmax_loss";
  return c::status_of([&] {
    auto& answer = c::target_of(name, "result", result);
    answer = sn::decoupled_softmax_loss(
        c::leading<T>(name, "x", x), c::operand(name, "positives", positives), c::options(name, o));
  });
}
SOFTNORM_DEFINE(decoupled_softmax_loss_kernel, softnorm_decoupled_softmax_loss, x,
                (softnorm_array x, softnorm_array positives, double* result,
                 const softnorm_loss_options* o),
                (x, positives, result, o))
#endif

#if SOFTNORM_IS_IN_PART(deep_norm_backward_kernel)
template <class T>
static softnorm_status softnorm_deep_norm_backward_in(softnorm_array x, softnorm_array residual,
                                                      softnorm_array dy, softnorm_array dx,
                                                      softnorm_array dresidual,
                                                      softnorm_value alpha, double eps,
                                                      const softnorm_norm_gradient_options* o) {
  static constexpr const char* name = "deep_norm_backward";
  return c::status_of([&] {
    sn::deep_norm_backward(c::leading<T>(name, "x", x), c::array(name, "residual", residual),
                           c::array(name, "dy", dy), c::array(name, "dx", dx),
                           c::array(name, "dresidual", dresidual), c::value(name, "alpha", alpha),
                           eps, c::options(name, o));
  });
}
SOFTNORM_DEFINE(deep_norm_backward_kernel, softnorm_deep_norm_backward, x,
                (softnorm_array x, softnorm_array residual, softnorm_array dy, softnorm_array dx,
                 softnorm_array dresidual, softnorm_value alpha, double eps,
                 const softnorm_norm_gradient_options* o),
                (x, residual, dy, dx, dresidual, alpha, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(distillation_loss_kernel)
template <class T>
static softnorm_status softnorm_distillation_loss_in(softnorm_array x, softnorm_array teacher,
                                                     double beta, double* result,
                                                     const softnorm_loss_options* o) {
  static constexpr const char* name = "distillation_loss";
  return c::status_of([&] {
    auto& answer = c::target_of(name, "result", result);
    answer = sn::distillation_loss(c::leading<T>(name, "x", x), c::array(name, "teacher", teacher),
                                   beta, c::options(name, o));
  });
}
SOFTNORM_DEFINE(distillation_loss_kernel, softnorm_distillation_loss, x,
                (softnorm_array x, softnorm_array teacher, double beta, double* result,
                 const softnorm_loss_options* o),
                (x, teacher, beta, result, o))
#endif

#if SOFTNORM_IS_IN_PART(adaptive_kl_loss_kernel)
template <class T>
static softnorm_status softnorm_adaptive_kl_loss_in(softnorm_array x, softnorm_array teacher,
                                                    double* result,
                                                    const softnorm_loss_options* o) {
  static constexpr const char* name = "adaptive_kl_loss";
  return c::status_of([&] {
    auto& answer = c::target_of(name, "result", result);
    answer = sn::adaptive_kl_loss(c::leading<T>(name, "x", x), c::array(name, "teacher", teacher),
                                  c::options(name, o));
  });
}
SOFTNORM_DEFINE(adaptive_kl_loss_kernel, softnorm_adaptive_kl_loss, x,
                (softnorm_array x, softnorm_array teacher, double* result,
                 const softnorm_loss_options* o),
                (x, teacher, result, o))
#endif

#if SOFTNORM_IS_IN_PART(dyt_backward_kernel)
template <class T>
static softnorm_status softnorm_dyt_backward_in(softnorm_array x, softnorm_array dy,
                                                softnorm_array dx, softnorm_value alpha,
                                                const softnorm_norm_gradient_options* o) {
  static constexpr const char* name = "dyt_backward";
  return c::status_of([&] {
    sn::dyt_backward(c::leading<T>(name, "x", x), c::array(name, "dy", dy),
                     c::array(name, "dx", dx), c::value(name, "alpha", alpha), c::options(name, o));
  });
}
SOFTNORM_DEFINE(dyt_backward_kernel, softnorm_dyt_backward, x,
                (softnorm_array x, softnorm_array dy, softnorm_array dx, softnorm_value alpha,
                 const softnorm_norm_gradient_options* o),
                (x, dy, dx, alpha, o))
#endif

#if SOFTNORM_IS_IN_PART(derf_backward_kernel)
template <class T>
static softnorm_status softnorm_derf_backward_in(softnorm_array x, softnorm_array dy,
                                                 softnorm_array dx, softnorm_value alpha,
                                                 softnorm_value shift,
                                                 const softnorm_norm_gradient_options* o) {
  static constexpr const char* name = "derf_backward";
  return c::status_of([&] {
    sn::derf_backward(c::leading<T>(name, "x", x), c::array(name, "dy", dy),
                      c::array(name, "dx", dx), c::value(name, "alpha", alpha),
                      c::value(name, "shift", shift), c::options(name, o));
  });
}
SOFTNORM_DEFINE(derf_backward_kernel, softnorm_derf_backward, x,
                (softnorm_array x, softnorm_array dy, softnorm_array dx, softnorm_value alpha,
                 softnorm_value shift, const softnorm_norm_gradient_options* o),
                (x, dy, dx, alpha, shift, o))
#endif

#if SOFTNORM_IS_IN_PART(affine_backward_kernel)
template <class T>
static softnorm_status softnorm_affine_backward_in(softnorm_array x, softnorm_array dy,
                                                   softnorm_array dx,
                                                   const softnorm_norm_gradient_options* o) {
  static constexpr const char* name = "affine_backward";
  return c::status_of([&] {
    sn::affine_backward(c::leading<T>(name, "x", x), c::array(name, "dy", dy),
                        c::array(name, "dx", dx), c::options(name, o));
  });
}
SOFTNORM_DEFINE(affine_backward_kernel, softnorm_affine_backward, x,
                (softnorm_array x, softnorm_array dy, softnorm_array dx,
                 const softnorm_norm_gradient_options* o),
                (x, dy, dx, o))
#endif

#if SOFTNORM_IS_IN_PART(sparsemax_backward_kernel)
template <class T>
static softnorm_status softnorm_sparsemax_backward_in(softnorm_array y, softnorm_array dy,
                                                      softnorm_array dx,
                                                      const softnorm_gradient_options* o) {
  static constexpr const char* name = "sparsemax_backward";
  return c::status_of([&] {
    sn::sparsemax_backward(c::leading<T>(name, "y", y), c::array(name, "dy", dy),
                           c::array(name, "dx", dx), c::options(name, o));
  });
}
SOFTNORM_DEFINE(sparsemax_backward_kernel, softnorm_sparsemax_backward, y,
                (softnorm_array y, softnorm_array dy, softnorm_array dx,
                 const softnorm_gradient_options* o),
                (y, dy, dx, o))
#endif

#if SOFTNORM_IS_IN_PART(entmax_backward_kernel)
template <class T>
static softnorm_status softnorm_entmax_backward_in(softnorm_array y, softnorm_array dy,
                                                   softnorm_array dx, softnorm_value alpha,
                                                   const softnorm_gradient_options* o) {
  static constexpr const char* name = "entmax_backward";
  return c::status_of([&] {
    sn::entmax_backward(c::leading<T>(name, "y", y), c::array(name, "dy", dy),
                        c::array(name, "dx", dx), c::value(name, "alpha", alpha),
                        c::options(name, o));
  });
}
SOFTNORM_DEFINE(entmax_backward_kernel, softnorm_entmax_backward, y,
                (softnorm_array y, softnorm_array dy, softnorm_array dx, softnorm_value alpha,
                 const softnorm_gradient_options* o),
                (y, dy, dx, alpha, o))
#endif

#if SOFTNORM_IS_IN_PART(sparsemax_loss_kernel)
template <class T>
static softnorm_status softnorm_sparsemax_loss_in(softnorm_array x, softnorm_array targets,
                                                  double* result, const softnorm_loss_options* o) {
  static constexpr const char* name = "sparsemax_loss";
  return c::status_of([&] {
    auto& answer = c::target_of(name, "result", result);
    answer = sn::sparsemax_loss(c::leading<T>(name, "x", x), c::array(name, "targets", targets),
                                c::options(name, o));
  });
}
SOFTNORM_DEFINE(sparsemax_loss_kernel, softnorm_sparsemax_loss, x,
                (softnorm_array x, softnorm_array targets, double* result,
                 const softnorm_loss_options* o),
                (x, targets, result, o))
#endif

#if SOFTNORM_IS_IN_PART(entmax_loss_kernel)
template <class T>
static softnorm_status softnorm_entmax_loss_in(softnorm_array x, softnorm_array targets,
                                               softnorm_value alpha, double* result,
                                               const softnorm_loss_options* o) {
  static constexpr const char* name = "entmax_loss";
  return c::status_of([&] {
    auto& answer = c::target_of(name, "result", result);
    answer = sn::entmax_loss(c::leading<T>(name, "x", x), c::array(name, "targets", targets),
                             c::value(name, "alpha", alpha), c::options(name, o));
  });
}
SOFTNORM_DEFINE(entmax_loss_kernel, softnorm_entmax_loss, x,
                (softnorm_array x, softnorm_array targets, softnorm_value alpha, double* result,
                 const softnorm_loss_options* o),
                (x, targets, alpha, result, o))
#endif

#if SOFTNORM_IS_IN_PART(evonorm_s0_backward_kernel)
template <class T>
static softnorm_status softnorm_evonorm_s0_backward_in(softnorm_array x, softnorm_array dy,
                                                       softnorm_array dx, double groups,
                                                       softnorm_array v, double eps,
                                                       const softnorm_norm_gradient_options* o) {
  static constexpr const char* name = "evonorm_s0_backward";
  return c::status_of([&] {
    sn::evonorm_s0_backward(c::leading<T>(name, "x", x), c::array(name, "dy", dy),
                            c::array(name, "dx", dx), groups, c::array(name, "v", v), eps,
                            c::options(name, o));
  });
}
SOFTNORM_DEFINE(evonorm_s0_backward_kernel, softnorm_evonorm_s0_backward, x,
                (softnorm_array x, softnorm_array dy, softnorm_array dx, double groups,
                 softnorm_array v, double eps, const softnorm_norm_gradient_options* o),
                (x, dy, dx, groups, v, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(evonorm_b0_backward_kernel)
template <class T>
static softnorm_status softnorm_evonorm_b0_backward_in(softnorm_array x, softnorm_array dy,
                                                       softnorm_array dx, softnorm_array variance,
                                                       softnorm_array v, double eps,
                                                       const softnorm_norm_gradient_options* o) {
  static constexpr const char* name = "evonorm_b0_backward";
  return c::status_of([&] {
    sn::evonorm_b0_backward(c::leading<T>(name, "x", x), c::array(name, "dy", dy),
                            c::array(name, "dx", dx), c::array(name, "variance", variance),
                            c::array(name, "v", v), eps, c::options(name, o));
  });
}
SOFTNORM_DEFINE(evonorm_b0_backward_kernel, softnorm_evonorm_b0_backward, x,
                (softnorm_array x, softnorm_array dy, softnorm_array dx, softnorm_array variance,
                 softnorm_array v, double eps, const softnorm_norm_gradient_options* o),
                (x, dy, dx, variance, v, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(elu_plus_one_backward_kernel)
template <class T>
static softnorm_status softnorm_elu_plus_one_backward_in(softnorm_array y, softnorm_array dy,
                                                         softnorm_array dx,
                                                         const softnorm_gradient_options* o) {
  static constexpr const char* name = "elu_plus_one_backward";
  return c::status_of([&] {
    sn::elu_plus_one_backward(c::leading<T>(name, "y", y), c::array(name, "dy", dy),
                              c::array(name, "dx", dx), c::options(name, o));
  });
}
SOFTNORM_DEFINE(elu_plus_one_backward_kernel, softnorm_elu_plus_one_backward, y,
                (softnorm_array y, softnorm_array dy, softnorm_array dx,
                 const softnorm_gradient_options* o),
                (y, dy, dx, o))
#endif

#if SOFTNORM_IS_IN_PART(exp_features_backward_kernel)
template <class T>
static softnorm_status softnorm_exp_features_backward_in(softnorm_array x, softnorm_array dy,
                                                         softnorm_array dx,
                                                         const softnorm_exp_map* f,
                                                         const softnorm_gradient_options* o) {
  static constexpr const char* name = "exp_features_backward";
  return c::status_of([&] {
    sn::exp_features_backward(c::leading<T>(name, "x", x), c::array(name, "dy", dy),
                              c::array(name, "dx", dx), c::options(name, f), c::options(name, o));
  });
}
SOFTNORM_DEFINE(exp_features_backward_kernel, softnorm_exp_features_backward, x,
                (softnorm_array x, softnorm_array dy, softnorm_array dx, const softnorm_exp_map* f,
                 const softnorm_gradient_options* o),
                (x, dy, dx, f, o))
#endif

#if SOFTNORM_IS_IN_PART(cosformer_features_backward_kernel)
template <class T>
static softnorm_status softnorm_cosformer_features_backward_in(softnorm_array x, softnorm_array dy,
                                                               softnorm_array dx,
                                                               softnorm_value offset,
                                                               softnorm_value length,
                                                               const softnorm_gradient_options* o) {
  static constexpr const char* name = "cosformer_features_backward";
  return c::status_of([&] {
    sn::cosformer_features_backward(c::leading<T>(name, "x", x), c::array(name, "dy", dy),
                                    c::array(name, "dx", dx), c::value(name, "offset", offset),
                                    c::value(name, "length", length), c::options(name, o));
  });
}
SOFTNORM_DEFINE(cosformer_features_backward_kernel, softnorm_cosformer_features_backward, x,
                (softnorm_array x, softnorm_array dy, softnorm_array dx, softnorm_value offset,
                 softnorm_value length, const softnorm_gradient_options* o),
                (x, dy, dx, offset, length, o))
#endif

#if SOFTNORM_IS_IN_PART(nalaformer_query_features_backward_kernel)
template <class T>
static softnorm_status softnorm_nalaformer_query_features_backward_in(
    softnorm_array x, softnorm_array dy, softnorm_array dx, const softnorm_gradient_options* o) {
  static constexpr const char* name = "nalaformer_query_features_backward";
  return c::status_of([&] {
    sn::nalaformer_query_features_backward(c::leading<T>(name, "x", x), c::array(name, "dy", dy),
                                           c::array(name, "dx", dx), c::options(name, o));
  });
}
SOFTNORM_DEFINE(nalaformer_query_features_backward_kernel,
                softnorm_nalaformer_query_features_backward, x,
                (softnorm_array x, softnorm_array dy, softnorm_array dx,
                 const softnorm_gradient_options* o),
                (x, dy, dx, o))
#endif

#if SOFTNORM_IS_IN_PART(nalaformer_key_features_backward_kernel)
template <class T>
static softnorm_status softnorm_nalaformer_key_features_backward_in(
    softnorm_array x, softnorm_array dy, softnorm_array dx, const softnorm_gradient_options* o) {
  static constexpr const char* name = "nalaformer_key_features_backward";
  return c::status_of([&] {
    sn::nalaformer_key_features_backward(c::leading<T>(name, "x", x), c::array(name, "dy", dy),
                                         c::array(name, "dx", dx), c::options(name, o));
  });
}
SOFTNORM_DEFINE(nalaformer_key_features_backward_kernel, softnorm_nalaformer_key_features_backward,
                x,
                (softnorm_array x, softnorm_array dy, softnorm_array dx,
                 const softnorm_gradient_options* o),
                (x, dy, dx, o))
#endif

#if SOFTNORM_IS_IN_PART(finish_linear_attention_backward_kernel)
template <class T>
static softnorm_status softnorm_finish_linear_attention_backward_in(
    softnorm_array x, softnorm_array features, softnorm_array key_sum, softnorm_array dy,
    softnorm_array dx, softnorm_array dfeatures, softnorm_array dkey_sum, softnorm_linear_rule rule,
    double eps, const softnorm_linear_attention_gradient_options* o) {
  static constexpr const char* name = "finish_linear_attention_backward";
  return c::status_of([&] {
    sn::finish_linear_attention_backward(
        c::leading<T>(name, "x", x), c::array(name, "features", features),
        c::array(name, "key_sum", key_sum), c::array(name, "dy", dy), c::array(name, "dx", dx),
        c::array(name, "dfeatures", dfeatures), c::array(name, "dkey_sum", dkey_sum),
        c::choice<sn::linear_rule>(name, "rule", rule, 5), eps, c::options(name, o));
  });
}
SOFTNORM_DEFINE(finish_linear_attention_backward_kernel, softnorm_finish_linear_attention_backward,
                x,
                (softnorm_array x, softnorm_array features, softnorm_array key_sum,
                 softnorm_array dy, softnorm_array dx, softnorm_array dfeatures,
                 softnorm_array dkey_sum, softnorm_linear_rule rule, double eps,
                 const softnorm_linear_attention_gradient_options* o),
                (x, features, key_sum, dy, dx, dfeatures, dkey_sum, rule, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(gated_rms_norm_backward_kernel)
template <class T>
static softnorm_status softnorm_gated_rms_norm_backward_in(
    softnorm_array x, softnorm_array gate, softnorm_array dy, softnorm_array dx,
    softnorm_array dgate, softnorm_gating order, double eps,
    const softnorm_norm_gradient_options* o) {
  static constexpr const char* name = "gated_rms_norm_backward";
  return c::status_of([&] {
    sn::gated_rms_norm_backward(
        c::leading<T>(name, "x", x), c::array(name, "gate", gate), c::array(name, "dy", dy),
        c::array(name, "dx", dx), c::array(name, "dgate", dgate),
        c::choice<sn::gating>(name, "order", order, 2), eps, c::options(name, o));
  });
}
SOFTNORM_DEFINE(gated_rms_norm_backward_kernel, softnorm_gated_rms_norm_backward, x,
                (softnorm_array x, softnorm_array gate, softnorm_array dy, softnorm_array dx,
                 softnorm_array dgate, softnorm_gating order, double eps,
                 const softnorm_norm_gradient_options* o),
                (x, gate, dy, dx, dgate, order, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(group_norm_backward_kernel)
template <class T>
static softnorm_status softnorm_group_norm_backward_in(softnorm_array x, softnorm_array dy,
                                                       softnorm_array dx, double groups, double eps,
                                                       const softnorm_norm_gradient_options* o) {
  static constexpr const char* name = "group_norm_backward";
  return c::status_of([&] {
    sn::group_norm_backward(c::leading<T>(name, "x", x), c::array(name, "dy", dy),
                            c::array(name, "dx", dx), groups, eps, c::options(name, o));
  });
}
SOFTNORM_DEFINE(group_norm_backward_kernel, softnorm_group_norm_backward, x,
                (softnorm_array x, softnorm_array dy, softnorm_array dx, double groups, double eps,
                 const softnorm_norm_gradient_options* o),
                (x, dy, dx, groups, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(group_norm_silu_backward_kernel)
template <class T>
static softnorm_status softnorm_group_norm_silu_backward_in(
    softnorm_array x, softnorm_array dy, softnorm_array dx, double groups, double eps,
    const softnorm_norm_gradient_options* o) {
  static constexpr const char* name = "group_norm_silu_backward";
  return c::status_of([&] {
    sn::group_norm_silu_backward(c::leading<T>(name, "x", x), c::array(name, "dy", dy),
                                 c::array(name, "dx", dx), groups, eps, c::options(name, o));
  });
}
SOFTNORM_DEFINE(group_norm_silu_backward_kernel, softnorm_group_norm_silu_backward, x,
                (softnorm_array x, softnorm_array dy, softnorm_array dx, double groups, double eps,
                 const softnorm_norm_gradient_options* o),
                (x, dy, dx, groups, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(gumbel_loss_kernel)
template <class T>
static softnorm_status softnorm_gumbel_loss_in(softnorm_array x, softnorm_array targets,
                                               double* result, const softnorm_loss_options* o) {
  static constexpr const char* name = "gumbel_loss";
  return c::status_of([&] {
    auto& answer = c::target_of(name, "result", result);
    answer = sn::gumbel_loss(c::leading<T>(name, "x", x), c::array(name, "targets", targets),
                             c::options(name, o));
  });
}
SOFTNORM_DEFINE(gumbel_loss_kernel, softnorm_gumbel_loss, x,
                (softnorm_array x, softnorm_array targets, double* result,
                 const softnorm_loss_options* o),
                (x, targets, result, o))
#endif

#if SOFTNORM_IS_IN_PART(l1_layer_norm_backward_kernel)
template <class T>
static softnorm_status softnorm_l1_layer_norm_backward_in(softnorm_array x, softnorm_array dy,
                                                          softnorm_array dx, double constant,
                                                          double eps,
                                                          const softnorm_norm_gradient_options* o) {
  static constexpr const char* name = "l1_layer_norm_backward";
  return c::status_of([&] {
    sn::l1_layer_norm_backward(c::leading<T>(name, "x", x), c::array(name, "dy", dy),
                               c::array(name, "dx", dx), constant, eps, c::options(name, o));
  });
}
SOFTNORM_DEFINE(l1_layer_norm_backward_kernel, softnorm_l1_layer_norm_backward, x,
                (softnorm_array x, softnorm_array dy, softnorm_array dx, double constant,
                 double eps, const softnorm_norm_gradient_options* o),
                (x, dy, dx, constant, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(layer_norm_backward_kernel)
template <class T>
static softnorm_status softnorm_layer_norm_backward_in(softnorm_array x, softnorm_array dy,
                                                       softnorm_array dx, double eps,
                                                       const softnorm_norm_gradient_options* o) {
  static constexpr const char* name = "layer_norm_backward";
  return c::status_of([&] {
    sn::layer_norm_backward(c::leading<T>(name, "x", x), c::array(name, "dy", dy),
                            c::array(name, "dx", dx), eps, c::options(name, o));
  });
}
SOFTNORM_DEFINE(layer_norm_backward_kernel, softnorm_layer_norm_backward, x,
                (softnorm_array x, softnorm_array dy, softnorm_array dx, double eps,
                 const softnorm_norm_gradient_options* o),
                (x, dy, dx, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(rms_norm_backward_kernel)
template <class T>
static softnorm_status softnorm_rms_norm_backward_in(softnorm_array x, softnorm_array dy,
                                                     softnorm_array dx, double eps,
                                                     const softnorm_norm_gradient_options* o) {
  static constexpr const char* name = "rms_norm_backward";
  return c::status_of([&] {
    sn::rms_norm_backward(c::leading<T>(name, "x", x), c::array(name, "dy", dy),
                          c::array(name, "dx", dx), eps, c::options(name, o));
  });
}
SOFTNORM_DEFINE(rms_norm_backward_kernel, softnorm_rms_norm_backward, x,
                (softnorm_array x, softnorm_array dy, softnorm_array dx, double eps,
                 const softnorm_norm_gradient_options* o),
                (x, dy, dx, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(add_layer_norm_backward_kernel)
template <class T>
static softnorm_status softnorm_add_layer_norm_backward_in(
    softnorm_array sum, softnorm_array dy, softnorm_array dsum, softnorm_array dx, double eps,
    const softnorm_norm_gradient_options* o) {
  static constexpr const char* name = "add_layer_norm_backward";
  return c::status_of([&] {
    sn::add_layer_norm_backward(c::leading<T>(name, "sum", sum), c::array(name, "dy", dy),
                                c::array(name, "dsum", dsum), c::array(name, "dx", dx), eps,
                                c::options(name, o));
  });
}
SOFTNORM_DEFINE(add_layer_norm_backward_kernel, softnorm_add_layer_norm_backward, sum,
                (softnorm_array sum, softnorm_array dy, softnorm_array dsum, softnorm_array dx,
                 double eps, const softnorm_norm_gradient_options* o),
                (sum, dy, dsum, dx, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(add_rms_norm_backward_kernel)
template <class T>
static softnorm_status softnorm_add_rms_norm_backward_in(softnorm_array sum, softnorm_array dy,
                                                         softnorm_array dsum, softnorm_array dx,
                                                         double eps,
                                                         const softnorm_norm_gradient_options* o) {
  static constexpr const char* name = "add_rms_norm_backward";
  return c::status_of([&] {
    sn::add_rms_norm_backward(c::leading<T>(name, "sum", sum), c::array(name, "dy", dy),
                              c::array(name, "dsum", dsum), c::array(name, "dx", dx), eps,
                              c::options(name, o));
  });
}
SOFTNORM_DEFINE(add_rms_norm_backward_kernel, softnorm_add_rms_norm_backward, sum,
                (softnorm_array sum, softnorm_array dy, softnorm_array dsum, softnorm_array dx,
                 double eps, const softnorm_norm_gradient_options* o),
                (sum, dy, dsum, dx, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(l2_normalize_backward_kernel)
template <class T>
static softnorm_status softnorm_l2_normalize_backward_in(softnorm_array x, softnorm_array dy,
                                                         softnorm_array dx, double eps,
                                                         const softnorm_norm_gradient_options* o) {
  static constexpr const char* name = "l2_normalize_backward";
  return c::status_of([&] {
    sn::l2_normalize_backward(c::leading<T>(name, "x", x), c::array(name, "dy", dy),
                              c::array(name, "dx", dx), eps, c::options(name, o));
  });
}
SOFTNORM_DEFINE(l2_normalize_backward_kernel, softnorm_l2_normalize_backward, x,
                (softnorm_array x, softnorm_array dy, softnorm_array dx, double eps,
                 const softnorm_norm_gradient_options* o),
                (x, dy, dx, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(inline_weights_backward_kernel)
template <class T>
static softnorm_status softnorm_inline_weights_backward_in(softnorm_array x, softnorm_array dy,
                                                           softnorm_array dx,
                                                           const softnorm_gradient_options* o) {
  static constexpr const char* name = "inline_weights_backward";
  return c::status_of([&] {
    sn::inline_weights_backward(c::leading<T>(name, "x", x), c::array(name, "dy", dy),
                                c::array(name, "dx", dx), c::options(name, o));
  });
}
SOFTNORM_DEFINE(inline_weights_backward_kernel, softnorm_inline_weights_backward, x,
                (softnorm_array x, softnorm_array dy, softnorm_array dx,
                 const softnorm_gradient_options* o),
                (x, dy, dx, o))
#endif

#if SOFTNORM_IS_IN_PART(mala_weights_backward_kernel)
template <class T>
static softnorm_status softnorm_mala_weights_backward_in(softnorm_array x, softnorm_array dy,
                                                         softnorm_array dx, double eps,
                                                         const softnorm_gradient_options* o) {
  static constexpr const char* name = "mala_weights_backward";
  return c::status_of([&] {
    sn::mala_weights_backward(c::leading<T>(name, "x", x), c::array(name, "dy", dy),
                              c::array(name, "dx", dx), eps, c::options(name, o));
  });
}
SOFTNORM_DEFINE(mala_weights_backward_kernel, softnorm_mala_weights_backward, x,
                (softnorm_array x, softnorm_array dy, softnorm_array dx, double eps,
                 const softnorm_gradient_options* o),
                (x, dy, dx, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(logsumexp_backward_kernel)
template <class T>
static softnorm_status softnorm_logsumexp_backward_in(softnorm_array x, softnorm_array dy,
                                                      softnorm_array dx,
                                                      const softnorm_gradient_options* o) {
  static constexpr const char* name = "logsumexp_backward";
  return c::status_of([&] {
    sn::logsumexp_backward(c::leading<T>(name, "x", x), c::array(name, "dy", dy),
                           c::array(name, "dx", dx), c::options(name, o));
  });
}
SOFTNORM_DEFINE(logsumexp_backward_kernel, softnorm_logsumexp_backward, x,
                (softnorm_array x, softnorm_array dy, softnorm_array dx,
                 const softnorm_gradient_options* o),
                (x, dy, dx, o))
#endif

#if SOFTNORM_IS_IN_PART(entropy_backward_kernel)
template <class T>
static softnorm_status softnorm_entropy_backward_in(softnorm_array x, softnorm_array dy,
                                                    softnorm_array dx,
                                                    const softnorm_gradient_options* o) {
  static constexpr const char* name = "entropy_backward";
  return c::status_of([&] {
    sn::entropy_backward(c::leading<T>(name, "x", x), c::array(name, "dy", dy),
                         c::array(name, "dx", dx), c::options(name, o));
  });
}
SOFTNORM_DEFINE(entropy_backward_kernel, softnorm_entropy_backward, x,
                (softnorm_array x, softnorm_array dy, softnorm_array dx,
                 const softnorm_gradient_options* o),
                (x, dy, dx, o))
#endif

#if SOFTNORM_IS_IN_PART(maxsup_loss_kernel)
template <class T>
static softnorm_status softnorm_maxsup_loss_in(softnorm_array x, softnorm_array targets,
                                               double lambda, double* result,
                                               const softnorm_loss_options* o) {
  static constexpr const char* name = "maxsup_loss";
  return c::status_of([&] {
    auto& answer = c::target_of(name, "result", result);
    answer = sn::maxsup_loss(c::leading<T>(name, "x", x), c::array(name, "targets", targets),
                             lambda, c::options(name, o));
  });
}
SOFTNORM_DEFINE(maxsup_loss_kernel, softnorm_maxsup_loss, x,
                (softnorm_array x, softnorm_array targets, double lambda, double* result,
                 const softnorm_loss_options* o),
                (x, targets, lambda, result, o))
#endif

#if SOFTNORM_IS_IN_PART(ngpt_update_backward_kernel)
template <class T>
static softnorm_status softnorm_ngpt_update_backward_in(softnorm_array x, softnorm_array block,
                                                        softnorm_array dy, softnorm_array dx,
                                                        softnorm_array dblock, softnorm_array alpha,
                                                        const softnorm_norm_gradient_options* o) {
  static constexpr const char* name = "ngpt_update_backward";
  return c::status_of([&] {
    sn::ngpt_update_backward(c::leading<T>(name, "x", x), c::array(name, "block", block),
                             c::array(name, "dy", dy), c::array(name, "dx", dx),
                             c::array(name, "dblock", dblock), c::array(name, "alpha", alpha),
                             c::options(name, o));
  });
}
SOFTNORM_DEFINE(ngpt_update_backward_kernel, softnorm_ngpt_update_backward, x,
                (softnorm_array x, softnorm_array block, softnorm_array dy, softnorm_array dx,
                 softnorm_array dblock, softnorm_array alpha,
                 const softnorm_norm_gradient_options* o),
                (x, block, dy, dx, dblock, alpha, o))
#endif

#if SOFTNORM_IS_IN_PART(nkd_loss_kernel)
template <class T>
static softnorm_status softnorm_nkd_loss_in(softnorm_array x, softnorm_array teacher,
                                            softnorm_array targets, double gamma,
                                            double temperature, double* result,
                                            const softnorm_loss_options* o) {
  static constexpr const char* name = "nkd_loss";
  return c::status_of([&] {
    auto& answer = c::target_of(name, "result", result);
    answer =
        sn::nkd_loss(c::leading<T>(name, "x", x), c::array(name, "teacher", teacher),
                     c::array(name, "targets", targets), gamma, temperature, c::options(name, o));
  });
}
SOFTNORM_DEFINE(nkd_loss_kernel, softnorm_nkd_loss, x,
                (softnorm_array x, softnorm_array teacher, softnorm_array targets, double gamma,
                 double temperature, double* result, const softnorm_loss_options* o),
                (x, teacher, targets, gamma, temperature, result, o))
#endif

#if SOFTNORM_IS_IN_PART(normalized_attention_backward_kernel)
template <class T>
static softnorm_status softnorm_normalized_attention_backward_in(
    softnorm_array x, softnorm_array dy, softnorm_array dx, softnorm_value gain,
    const softnorm_gradient_options* o) {
  static constexpr const char* name = "normalized_attention_backward";
  return c::status_of([&] {
    sn::normalized_attention_backward(c::leading<T>(name, "x", x), c::array(name, "dy", dy),
                                      c::array(name, "dx", dx), c::value(name, "gain", gain),
                                      c::options(name, o));
  });
}
SOFTNORM_DEFINE(normalized_attention_backward_kernel, softnorm_normalized_attention_backward, x,
                (softnorm_array x, softnorm_array dy, softnorm_array dx, softnorm_value gain,
                 const softnorm_gradient_options* o),
                (x, dy, dx, gain, o))
#endif

#if SOFTNORM_IS_IN_PART(online_norm_kernel)
template <class T>
static softnorm_status softnorm_online_norm_in(softnorm_array x, softnorm_array y,
                                               softnorm_array state, double decay, double eps,
                                               const softnorm_norm_options* o) {
  static constexpr const char* name = "online_norm";
  return c::status_of([&] {
    sn::online_norm(c::leading<T>(name, "x", x), c::array(name, "y", y),
                    c::array(name, "state", state), decay, eps, c::options(name, o));
  });
}
SOFTNORM_DEFINE(online_norm_kernel, softnorm_online_norm, x,
                (softnorm_array x, softnorm_array y, softnorm_array state, double decay, double eps,
                 const softnorm_norm_options* o),
                (x, y, state, decay, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(online_norm_backward_kernel)
template <class T>
static softnorm_status softnorm_online_norm_backward_in(softnorm_array y, softnorm_array inv_std,
                                                        softnorm_array dy, softnorm_array dx,
                                                        softnorm_array state, double decay,
                                                        const softnorm_norm_gradient_options* o) {
  static constexpr const char* name = "online_norm_backward";
  return c::status_of([&] {
    sn::online_norm_backward(c::leading<T>(name, "y", y), c::array(name, "inv_std", inv_std),
                             c::array(name, "dy", dy), c::array(name, "dx", dx),
                             c::array(name, "state", state), decay, c::options(name, o));
  });
}
SOFTNORM_DEFINE(online_norm_backward_kernel, softnorm_online_norm_backward, y,
                (softnorm_array y, softnorm_array inv_std, softnorm_array dy, softnorm_array dx,
                 softnorm_array state, double decay, const softnorm_norm_gradient_options* o),
                (y, inv_std, dy, dx, state, decay, o))
#endif

#if SOFTNORM_IS_IN_PART(partial_rms_norm_backward_kernel)
template <class T>
static softnorm_status softnorm_partial_rms_norm_backward_in(
    softnorm_array x, softnorm_array dy, softnorm_array dx, double count, double eps,
    const softnorm_norm_gradient_options* o) {
  static constexpr const char* name = "partial_rms_norm_backward";
  return c::status_of([&] {
    sn::partial_rms_norm_backward(c::leading<T>(name, "x", x), c::array(name, "dy", dy),
                                  c::array(name, "dx", dx), count, eps, c::options(name, o));
  });
}
SOFTNORM_DEFINE(partial_rms_norm_backward_kernel, softnorm_partial_rms_norm_backward, x,
                (softnorm_array x, softnorm_array dy, softnorm_array dx, double count, double eps,
                 const softnorm_norm_gradient_options* o),
                (x, dy, dx, count, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(sigmoid_backward_kernel)
template <class T>
static softnorm_status softnorm_sigmoid_backward_in(softnorm_array y, softnorm_array dy,
                                                    softnorm_array dx,
                                                    const softnorm_gradient_options* o) {
  static constexpr const char* name = "sigmoid_backward";
  return c::status_of([&] {
    sn::sigmoid_backward(c::leading<T>(name, "y", y), c::array(name, "dy", dy),
                         c::array(name, "dx", dx), c::options(name, o));
  });
}
SOFTNORM_DEFINE(sigmoid_backward_kernel, softnorm_sigmoid_backward, y,
                (softnorm_array y, softnorm_array dy, softnorm_array dx,
                 const softnorm_gradient_options* o),
                (y, dy, dx, o))
#endif

#if SOFTNORM_IS_IN_PART(relu_attention_backward_kernel)
template <class T>
static softnorm_status softnorm_relu_attention_backward_in(softnorm_array x, softnorm_array dy,
                                                           softnorm_array dx,
                                                           const softnorm_gradient_options* o) {
  static constexpr const char* name = "relu_attention_backward";
  return c::status_of([&] {
    sn::relu_attention_backward(c::leading<T>(name, "x", x), c::array(name, "dy", dy),
                                c::array(name, "dx", dx), c::options(name, o));
  });
}
SOFTNORM_DEFINE(relu_attention_backward_kernel, softnorm_relu_attention_backward, x,
                (softnorm_array x, softnorm_array dy, softnorm_array dx,
                 const softnorm_gradient_options* o),
                (x, dy, dx, o))
#endif

#if SOFTNORM_IS_IN_PART(reluformer_backward_kernel)
template <class T>
static softnorm_status softnorm_reluformer_backward_in(softnorm_array x, softnorm_array dy,
                                                       softnorm_array dx, softnorm_value gamma,
                                                       const softnorm_gradient_options* o) {
  static constexpr const char* name = "reluformer_backward";
  return c::status_of([&] {
    sn::reluformer_backward(c::leading<T>(name, "x", x), c::array(name, "dy", dy),
                            c::array(name, "dx", dx), c::value(name, "gamma", gamma),
                            c::options(name, o));
  });
}
SOFTNORM_DEFINE(reluformer_backward_kernel, softnorm_reluformer_backward, x,
                (softnorm_array x, softnorm_array dy, softnorm_array dx, softnorm_value gamma,
                 const softnorm_gradient_options* o),
                (x, dy, dx, gamma, o))
#endif

#if SOFTNORM_IS_IN_PART(by_distance_backward_kernel)
template <class T>
static softnorm_status softnorm_by_distance_backward_in(softnorm_array dy, softnorm_array dtable,
                                                        int64_t offset,
                                                        const softnorm_table_gradient_options* o) {
  static constexpr const char* name = "by_distance_backward";
  return c::status_of([&] {
    sn::by_distance_backward(c::leading<T>(name, "dy", dy), c::array(name, "dtable", dtable),
                             offset, c::options(name, o));
  });
}
SOFTNORM_DEFINE(by_distance_backward_kernel, softnorm_by_distance_backward, dy,
                (softnorm_array dy, softnorm_array dtable, int64_t offset,
                 const softnorm_table_gradient_options* o),
                (dy, dtable, offset, o))
#endif

#if SOFTNORM_IS_IN_PART(kerple_log_backward_kernel)
template <class T>
static softnorm_status softnorm_kerple_log_backward_in(softnorm_array dy, softnorm_array dfactor,
                                                       softnorm_array drate, softnorm_value factor,
                                                       softnorm_value rate,
                                                       const softnorm_table_gradient_options* o) {
  static constexpr const char* name = "kerple_log_backward";
  return c::status_of([&] {
    sn::kerple_log_backward(c::leading<T>(name, "dy", dy), c::array(name, "dfactor", dfactor),
                            c::array(name, "drate", drate), c::value(name, "factor", factor),
                            c::value(name, "rate", rate), c::options(name, o));
  });
}
SOFTNORM_DEFINE(kerple_log_backward_kernel, softnorm_kerple_log_backward, dy,
                (softnorm_array dy, softnorm_array dfactor, softnorm_array drate,
                 softnorm_value factor, softnorm_value rate,
                 const softnorm_table_gradient_options* o),
                (dy, dfactor, drate, factor, rate, o))
#endif

#if SOFTNORM_IS_IN_PART(kerple_power_backward_kernel)
template <class T>
static softnorm_status softnorm_kerple_power_backward_in(softnorm_array dy, softnorm_array dfactor,
                                                         softnorm_array dexponent,
                                                         softnorm_value factor,
                                                         softnorm_value exponent,
                                                         const softnorm_table_gradient_options* o) {
  static constexpr const char* name = "kerple_power_backward";
  return c::status_of([&] {
    sn::kerple_power_backward(c::leading<T>(name, "dy", dy), c::array(name, "dfactor", dfactor),
                              c::array(name, "dexponent", dexponent),
                              c::value(name, "factor", factor),
                              c::value(name, "exponent", exponent), c::options(name, o));
  });
}
SOFTNORM_DEFINE(kerple_power_backward_kernel, softnorm_kerple_power_backward, dy,
                (softnorm_array dy, softnorm_array dfactor, softnorm_array dexponent,
                 softnorm_value factor, softnorm_value exponent,
                 const softnorm_table_gradient_options* o),
                (dy, dfactor, dexponent, factor, exponent, o))
#endif

#if SOFTNORM_IS_IN_PART(power_norm_kernel)
template <class T>
static softnorm_status softnorm_power_norm_in(softnorm_array x, softnorm_array y,
                                              softnorm_array state, softnorm_norm_schedule schedule,
                                              double eps, const softnorm_norm_options* o) {
  static constexpr const char* name = "power_norm";
  return c::status_of([&] {
    sn::power_norm(c::leading<T>(name, "x", x), c::array(name, "y", y),
                   c::array(name, "state", state),
                   sn::norm_schedule{schedule.step, schedule.warm_up, schedule.decay}, eps,
                   c::options(name, o));
  });
}
SOFTNORM_DEFINE(power_norm_kernel, softnorm_power_norm, x,
                (softnorm_array x, softnorm_array y, softnorm_array state,
                 softnorm_norm_schedule schedule, double eps, const softnorm_norm_options* o),
                (x, y, state, schedule, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(power_norm_backward_kernel)
template <class T>
static softnorm_status softnorm_power_norm_backward_in(softnorm_array x, softnorm_array dy,
                                                       softnorm_array dx, softnorm_array state,
                                                       softnorm_norm_schedule schedule, double eps,
                                                       const softnorm_norm_gradient_options* o) {
  static constexpr const char* name = "power_norm_backward";
  return c::status_of([&] {
    sn::power_norm_backward(c::leading<T>(name, "x", x), c::array(name, "dy", dy),
                            c::array(name, "dx", dx), c::array(name, "state", state),
                            sn::norm_schedule{schedule.step, schedule.warm_up, schedule.decay}, eps,
                            c::options(name, o));
  });
}
SOFTNORM_DEFINE(power_norm_backward_kernel, softnorm_power_norm_backward, x,
                (softnorm_array x, softnorm_array dy, softnorm_array dx, softnorm_array state,
                 softnorm_norm_schedule schedule, double eps,
                 const softnorm_norm_gradient_options* o),
                (x, dy, dx, state, schedule, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(psl_loss_kernel)
template <class T>
static softnorm_status softnorm_psl_loss_in(softnorm_array x, softnorm_array targets,
                                            softnorm_psl_activation activation, double tau,
                                            double* result, const softnorm_loss_options* o) {
  static constexpr const char* name = "psl_loss";
  return c::status_of([&] {
    auto& answer = c::target_of(name, "result", result);
    answer = sn::psl_loss(c::leading<T>(name, "x", x), c::array(name, "targets", targets),
                          c::choice<sn::psl_activation>(name, "activation", activation, 3), tau,
                          c::options(name, o));
  });
}
SOFTNORM_DEFINE(psl_loss_kernel, softnorm_psl_loss, x,
                (softnorm_array x, softnorm_array targets, softnorm_psl_activation activation,
                 double tau, double* result, const softnorm_loss_options* o),
                (x, targets, activation, tau, result, o))
#endif

#if SOFTNORM_IS_IN_PART(stablemax_backward_kernel)
template <class T>
static softnorm_status softnorm_stablemax_backward_in(softnorm_array x, softnorm_array y,
                                                      softnorm_array dy, softnorm_array dx,
                                                      const softnorm_gradient_options* o) {
  static constexpr const char* name = "stablemax_backward";
  return c::status_of([&] {
    sn::stablemax_backward(c::leading<T>(name, "x", x), c::array(name, "y", y),
                           c::array(name, "dy", dy), c::array(name, "dx", dx), c::options(name, o));
  });
}
SOFTNORM_DEFINE(stablemax_backward_kernel, softnorm_stablemax_backward, x,
                (softnorm_array x, softnorm_array y, softnorm_array dy, softnorm_array dx,
                 const softnorm_gradient_options* o),
                (x, y, dy, dx, o))
#endif

#if SOFTNORM_IS_IN_PART(power_softmax_backward_kernel)
template <class T>
static softnorm_status softnorm_power_softmax_backward_in(softnorm_array x, softnorm_array y,
                                                          softnorm_array dy, softnorm_array dx,
                                                          double power,
                                                          const softnorm_gradient_options* o) {
  static constexpr const char* name = "power_softmax_backward";
  return c::status_of([&] {
    sn::power_softmax_backward(c::leading<T>(name, "x", x), c::array(name, "y", y),
                               c::array(name, "dy", dy), c::array(name, "dx", dx), power,
                               c::options(name, o));
  });
}
SOFTNORM_DEFINE(power_softmax_backward_kernel, softnorm_power_softmax_backward, x,
                (softnorm_array x, softnorm_array y, softnorm_array dy, softnorm_array dx,
                 double power, const softnorm_gradient_options* o),
                (x, y, dy, dx, power, o))
#endif

#if SOFTNORM_IS_IN_PART(softplus_attention_backward_kernel)
template <class T>
static softnorm_status softnorm_softplus_attention_backward_in(softnorm_array x, softnorm_array y,
                                                               softnorm_array dy, softnorm_array dx,
                                                               double head_dim,
                                                               const softnorm_gradient_options* o) {
  static constexpr const char* name = "softplus_attention_backward";
  return c::status_of([&] {
    sn::softplus_attention_backward(c::leading<T>(name, "x", x), c::array(name, "y", y),
                                    c::array(name, "dy", dy), c::array(name, "dx", dx), head_dim,
                                    c::options(name, o));
  });
}
SOFTNORM_DEFINE(softplus_attention_backward_kernel, softnorm_softplus_attention_backward, x,
                (softnorm_array x, softnorm_array y, softnorm_array dy, softnorm_array dx,
                 double head_dim, const softnorm_gradient_options* o),
                (x, y, dy, dx, head_dim, o))
#endif

#if SOFTNORM_IS_IN_PART(softplus_attention_reweight_backward_kernel)
template <class T>
static softnorm_status softnorm_softplus_attention_reweight_backward_in(
    softnorm_array x, softnorm_array y, softnorm_array dy, softnorm_array dx, double power,
    softnorm_value shift, const softnorm_gradient_options* o) {
  static constexpr const char* name = "softplus_attention_reweight_backward";
  return c::status_of([&] {
    sn::softplus_attention_reweight_backward(
        c::leading<T>(name, "x", x), c::array(name, "y", y), c::array(name, "dy", dy),
        c::array(name, "dx", dx), power, c::value(name, "shift", shift), c::options(name, o));
  });
}
SOFTNORM_DEFINE(softplus_attention_reweight_backward_kernel,
                softnorm_softplus_attention_reweight_backward, x,
                (softnorm_array x, softnorm_array y, softnorm_array dy, softnorm_array dx,
                 double power, softnorm_value shift, const softnorm_gradient_options* o),
                (x, y, dy, dx, power, shift, o))
#endif

#if SOFTNORM_IS_IN_PART(route_backward_kernel)
template <class T>
static softnorm_status softnorm_route_backward_in(softnorm_array x, softnorm_array weights,
                                                  softnorm_array indices, softnorm_array dy,
                                                  softnorm_array dx,
                                                  const softnorm_routing_gradient_options* o) {
  static constexpr const char* name = "route_backward";
  return c::status_of([&] {
    sn::route_backward(c::leading<T>(name, "x", x), c::array(name, "weights", weights),
                       c::array(name, "indices", indices), c::array(name, "dy", dy),
                       c::array(name, "dx", dx), c::options(name, o));
  });
}
SOFTNORM_DEFINE(route_backward_kernel, softnorm_route_backward, x,
                (softnorm_array x, softnorm_array weights, softnorm_array indices,
                 softnorm_array dy, softnorm_array dx, const softnorm_routing_gradient_options* o),
                (x, weights, indices, dy, dx, o))
#endif

#if SOFTNORM_IS_IN_PART(sa_softmax_backward_kernel)
template <class T>
static softnorm_status softnorm_sa_softmax_backward_in(softnorm_array x, softnorm_array dy,
                                                       softnorm_array dx,
                                                       const softnorm_gradient_options* o) {
  static constexpr const char* name = "sa_softmax_backward";
  return c::status_of([&] {
    sn::sa_softmax_backward(c::leading<T>(name, "x", x), c::array(name, "dy", dy),
                            c::array(name, "dx", dx), c::options(name, o));
  });
}
SOFTNORM_DEFINE(sa_softmax_backward_kernel, softnorm_sa_softmax_backward, x,
                (softnorm_array x, softnorm_array dy, softnorm_array dx,
                 const softnorm_gradient_options* o),
                (x, dy, dx, o))
#endif

#if SOFTNORM_IS_IN_PART(sa_softmax_normalized_backward_kernel)
template <class T>
static softnorm_status softnorm_sa_softmax_normalized_backward_in(
    softnorm_array x, softnorm_array dy, softnorm_array dx, const softnorm_gradient_options* o) {
  static constexpr const char* name = "sa_softmax_normalized_backward";
  return c::status_of([&] {
    sn::sa_softmax_normalized_backward(c::leading<T>(name, "x", x), c::array(name, "dy", dy),
                                       c::array(name, "dx", dx), c::options(name, o));
  });
}
SOFTNORM_DEFINE(sa_softmax_normalized_backward_kernel, softnorm_sa_softmax_normalized_backward, x,
                (softnorm_array x, softnorm_array dy, softnorm_array dx,
                 const softnorm_gradient_options* o),
                (x, dy, dx, o))
#endif

#if SOFTNORM_IS_IN_PART(selu_backward_kernel)
template <class T>
static softnorm_status softnorm_selu_backward_in(softnorm_array x, softnorm_array dy,
                                                 softnorm_array dx,
                                                 const softnorm_norm_gradient_options* o) {
  static constexpr const char* name = "selu_backward";
  return c::status_of([&] {
    sn::selu_backward(c::leading<T>(name, "x", x), c::array(name, "dy", dy),
                      c::array(name, "dx", dx), c::options(name, o));
  });
}
SOFTNORM_DEFINE(selu_backward_kernel, softnorm_selu_backward, x,
                (softnorm_array x, softnorm_array dy, softnorm_array dx,
                 const softnorm_norm_gradient_options* o),
                (x, dy, dx, o))
#endif

#if SOFTNORM_IS_IN_PART(siglip_loss_kernel)
template <class T>
static softnorm_status softnorm_siglip_loss_in(softnorm_array x, softnorm_array targets,
                                               double bias, double* result,
                                               const softnorm_loss_options* o) {
  static constexpr const char* name = "siglip_loss";
  return c::status_of([&] {
    auto& answer = c::target_of(name, "result", result);
    answer = sn::siglip_loss(c::leading<T>(name, "x", x), c::array(name, "targets", targets), bias,
                             c::options(name, o));
  });
}
SOFTNORM_DEFINE(siglip_loss_kernel, softnorm_siglip_loss, x,
                (softnorm_array x, softnorm_array targets, double bias, double* result,
                 const softnorm_loss_options* o),
                (x, targets, bias, result, o))
#endif

#if SOFTNORM_IS_IN_PART(sphereface2_loss_kernel)
template <class T>
static softnorm_status softnorm_sphereface2_loss_in(softnorm_array x, softnorm_array targets,
                                                    softnorm_sphereface2_parameters p,
                                                    double* result,
                                                    const softnorm_loss_options* o) {
  static constexpr const char* name = "sphereface2_loss";
  return c::status_of([&] {
    auto& answer = c::target_of(name, "result", result);
    answer = sn::sphereface2_loss(
        c::leading<T>(name, "x", x), c::array(name, "targets", targets),
        sn::sphereface2_parameters{p.balance, p.radius, p.margin, p.power, p.bias},
        c::options(name, o));
  });
}
SOFTNORM_DEFINE(sphereface2_loss_kernel, softnorm_sphereface2_loss, x,
                (softnorm_array x, softnorm_array targets, softnorm_sphereface2_parameters p,
                 double* result, const softnorm_loss_options* o),
                (x, targets, p, result, o))
#endif

#if SOFTNORM_IS_IN_PART(sinkhorn_backward_kernel)
template <class T>
static softnorm_status softnorm_sinkhorn_backward_in(softnorm_array x, softnorm_array dy,
                                                     softnorm_array dx, softnorm_array work,
                                                     double half_steps,
                                                     const softnorm_gradient_options* o) {
  static constexpr const char* name = "sinkhorn_backward";
  return c::status_of([&] {
    sn::sinkhorn_backward(c::leading<T>(name, "x", x), c::array(name, "dy", dy),
                          c::array(name, "dx", dx), c::array(name, "work", work), half_steps,
                          c::options(name, o));
  });
}
SOFTNORM_DEFINE(sinkhorn_backward_kernel, softnorm_sinkhorn_backward, x,
                (softnorm_array x, softnorm_array dy, softnorm_array dx, softnorm_array work,
                 double half_steps, const softnorm_gradient_options* o),
                (x, dy, dx, work, half_steps, o))
#endif

#if SOFTNORM_IS_IN_PART(soft_top_k_loss_kernel)
template <class T>
static softnorm_status softnorm_soft_top_k_loss_in(softnorm_array x, softnorm_array positives,
                                                   softnorm_value k, double* result,
                                                   const softnorm_loss_options* o) {
  static constexpr const char* name = "soft_top_k_loss";
  return c::status_of([&] {
    auto& answer = c::target_of(name, "result", result);
    answer =
        sn::soft_top_k_loss(c::leading<T>(name, "x", x), c::operand(name, "positives", positives),
                            c::value(name, "k", k), c::options(name, o));
  });
}
SOFTNORM_DEFINE(soft_top_k_loss_kernel, softnorm_soft_top_k_loss, x,
                (softnorm_array x, softnorm_array positives, softnorm_value k, double* result,
                 const softnorm_loss_options* o),
                (x, positives, k, result, o))
#endif

#if SOFTNORM_IS_IN_PART(softmax_backward_kernel)
template <class T>
static softnorm_status softnorm_softmax_backward_in(softnorm_array y, softnorm_array dy,
                                                    softnorm_array dx,
                                                    const softnorm_gradient_options* o) {
  static constexpr const char* name = "softmax_backward";
  return c::status_of([&] {
    sn::softmax_backward(c::leading<T>(name, "y", y), c::array(name, "dy", dy),
                         c::array(name, "dx", dx), c::options(name, o));
  });
}
SOFTNORM_DEFINE(softmax_backward_kernel, softnorm_softmax_backward, y,
                (softnorm_array y, softnorm_array dy, softnorm_array dx,
                 const softnorm_gradient_options* o),
                (y, dy, dx, o))
#endif

#if SOFTNORM_IS_IN_PART(log_softmax_backward_kernel)
template <class T>
static softnorm_status softnorm_log_softmax_backward_in(softnorm_array y, softnorm_array dy,
                                                        softnorm_array dx,
                                                        const softnorm_gradient_options* o) {
  static constexpr const char* name = "log_softmax_backward";
  return c::status_of([&] {
    sn::log_softmax_backward(c::leading<T>(name, "y", y), c::array(name, "dy", dy),
                             c::array(name, "dx", dx), c::options(name, o));
  });
}
SOFTNORM_DEFINE(log_softmax_backward_kernel, softnorm_log_softmax_backward, y,
                (softnorm_array y, softnorm_array dy, softnorm_array dx,
                 const softnorm_gradient_options* o),
                (y, dy, dx, o))
#endif

#if SOFTNORM_IS_IN_PART(gumbel_softmax_backward_kernel)
template <class T>
static softnorm_status softnorm_gumbel_softmax_backward_in(softnorm_array y, softnorm_array dy,
                                                           softnorm_array dx, softnorm_value tau,
                                                           const softnorm_gradient_options* o) {
  static constexpr const char* name = "gumbel_softmax_backward";
  return c::status_of([&] {
    sn::gumbel_softmax_backward(c::leading<T>(name, "y", y), c::array(name, "dy", dy),
                                c::array(name, "dx", dx), c::value(name, "tau", tau),
                                c::options(name, o));
  });
}
SOFTNORM_DEFINE(gumbel_softmax_backward_kernel, softnorm_gumbel_softmax_backward, y,
                (softnorm_array y, softnorm_array dy, softnorm_array dx, softnorm_value tau,
                 const softnorm_gradient_options* o),
                (y, dy, dx, tau, o))
#endif

#if SOFTNORM_IS_IN_PART(spectral_norm_step_kernel)
template <class T>
static softnorm_status softnorm_spectral_norm_step_in(softnorm_array w, softnorm_array u,
                                                      softnorm_array v, double* result,
                                                      const softnorm_norm_gradient_options* o) {
  static constexpr const char* name = "spectral_norm_step";
  return c::status_of([&] {
    auto& answer = c::target_of(name, "result", result);
    answer = sn::spectral_norm_step(c::leading<T>(name, "w", w), c::array(name, "u", u),
                                    c::array(name, "v", v), c::options(name, o));
  });
}
SOFTNORM_DEFINE(spectral_norm_step_kernel, softnorm_spectral_norm_step, w,
                (softnorm_array w, softnorm_array u, softnorm_array v, double* result,
                 const softnorm_norm_gradient_options* o),
                (w, u, v, result, o))
#endif

#if SOFTNORM_IS_IN_PART(spectral_norm_backward_kernel)
template <class T>
static softnorm_status softnorm_spectral_norm_backward_in(softnorm_array w, softnorm_array u,
                                                          softnorm_array v, softnorm_array dy,
                                                          softnorm_array dx,
                                                          const softnorm_norm_gradient_options* o) {
  static constexpr const char* name = "spectral_norm_backward";
  return c::status_of([&] {
    sn::spectral_norm_backward(c::leading<T>(name, "w", w), c::array(name, "u", u),
                               c::array(name, "v", v), c::array(name, "dy", dy),
                               c::array(name, "dx", dx), c::options(name, o));
  });
}
SOFTNORM_DEFINE(spectral_norm_backward_kernel, softnorm_spectral_norm_backward, w,
                (softnorm_array w, softnorm_array u, softnorm_array v, softnorm_array dy,
                 softnorm_array dx, const softnorm_norm_gradient_options* o),
                (w, u, v, dy, dx, o))
#endif

#if SOFTNORM_IS_IN_PART(ssmax_backward_kernel)
template <class T>
static softnorm_status softnorm_ssmax_backward_in(softnorm_array x, softnorm_array y,
                                                  softnorm_array dy, softnorm_array dx,
                                                  softnorm_value s,
                                                  const softnorm_gradient_options* o) {
  static constexpr const char* name = "ssmax_backward";
  return c::status_of([&] {
    sn::ssmax_backward(c::leading<T>(name, "x", x), c::array(name, "y", y),
                       c::array(name, "dy", dy), c::array(name, "dx", dx), c::value(name, "s", s),
                       c::options(name, o));
  });
}
SOFTNORM_DEFINE(ssmax_backward_kernel, softnorm_ssmax_backward, x,
                (softnorm_array x, softnorm_array y, softnorm_array dy, softnorm_array dx,
                 softnorm_value s, const softnorm_gradient_options* o),
                (x, y, dy, dx, s, o))
#endif

#if SOFTNORM_IS_IN_PART(ssmax_biased_backward_kernel)
template <class T>
static softnorm_status softnorm_ssmax_biased_backward_in(softnorm_array x, softnorm_array y,
                                                         softnorm_array dy, softnorm_array dx,
                                                         softnorm_value s, softnorm_value b,
                                                         const softnorm_gradient_options* o) {
  static constexpr const char* name = "ssmax_biased_backward";
  return c::status_of([&] {
    sn::ssmax_biased_backward(c::leading<T>(name, "x", x), c::array(name, "y", y),
                              c::array(name, "dy", dy), c::array(name, "dx", dx),
                              c::value(name, "s", s), c::value(name, "b", b), c::options(name, o));
  });
}
SOFTNORM_DEFINE(ssmax_biased_backward_kernel, softnorm_ssmax_biased_backward, x,
                (softnorm_array x, softnorm_array y, softnorm_array dy, softnorm_array dx,
                 softnorm_value s, softnorm_value b, const softnorm_gradient_options* o),
                (x, y, dy, dx, s, b, o))
#endif

#if SOFTNORM_IS_IN_PART(stablemax_loss_kernel)
template <class T>
static softnorm_status softnorm_stablemax_loss_in(softnorm_array x, softnorm_array targets,
                                                  double* result, const softnorm_loss_options* o) {
  static constexpr const char* name = "stablemax_loss";
  return c::status_of([&] {
    auto& answer = c::target_of(name, "result", result);
    answer = sn::stablemax_loss(c::leading<T>(name, "x", x), c::array(name, "targets", targets),
                                c::options(name, o));
  });
}
SOFTNORM_DEFINE(stablemax_loss_kernel, softnorm_stablemax_loss, x,
                (softnorm_array x, softnorm_array targets, double* result,
                 const softnorm_loss_options* o),
                (x, targets, result, o))
#endif

#if SOFTNORM_IS_IN_PART(unified_norm_kernel)
template <class T>
static softnorm_status softnorm_unified_norm_in(softnorm_array x, softnorm_array y,
                                                softnorm_array state,
                                                softnorm_norm_schedule schedule,
                                                softnorm_outliers filter, double eps,
                                                const softnorm_norm_options* o) {
  static constexpr const char* name = "unified_norm";
  return c::status_of([&] {
    sn::unified_norm(c::leading<T>(name, "x", x), c::array(name, "y", y),
                     c::array(name, "state", state),
                     sn::norm_schedule{schedule.step, schedule.warm_up, schedule.decay},
                     c::choice<sn::outliers>(name, "filter", filter, 2), eps, c::options(name, o));
  });
}
SOFTNORM_DEFINE(unified_norm_kernel, softnorm_unified_norm, x,
                (softnorm_array x, softnorm_array y, softnorm_array state,
                 softnorm_norm_schedule schedule, softnorm_outliers filter, double eps,
                 const softnorm_norm_options* o),
                (x, y, state, schedule, filter, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(unified_norm_backward_kernel)
template <class T>
static softnorm_status softnorm_unified_norm_backward_in(softnorm_array x, softnorm_array dy,
                                                         softnorm_array dx, softnorm_array state,
                                                         softnorm_norm_schedule schedule,
                                                         double eps,
                                                         const softnorm_norm_gradient_options* o) {
  static constexpr const char* name = "unified_norm_backward";
  return c::status_of([&] {
    sn::unified_norm_backward(c::leading<T>(name, "x", x), c::array(name, "dy", dy),
                              c::array(name, "dx", dx), c::array(name, "state", state),
                              sn::norm_schedule{schedule.step, schedule.warm_up, schedule.decay},
                              eps, c::options(name, o));
  });
}
SOFTNORM_DEFINE(unified_norm_backward_kernel, softnorm_unified_norm_backward, x,
                (softnorm_array x, softnorm_array dy, softnorm_array dx, softnorm_array state,
                 softnorm_norm_schedule schedule, double eps,
                 const softnorm_norm_gradient_options* o),
                (x, dy, dx, state, schedule, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(wcdas_logits_kernel)
template <class T>
static softnorm_status softnorm_wcdas_logits_in(softnorm_array x, softnorm_array w,
                                                softnorm_array y, const softnorm_norm_options* o) {
  static constexpr const char* name = "wcdas_logits";
  return c::status_of([&] {
    sn::wcdas_logits(c::leading<T>(name, "x", x), c::array(name, "w", w), c::array(name, "y", y),
                     c::options(name, o));
  });
}
SOFTNORM_DEFINE(wcdas_logits_kernel, softnorm_wcdas_logits, x,
                (softnorm_array x, softnorm_array w, softnorm_array y,
                 const softnorm_norm_options* o),
                (x, w, y, o))
#endif

#if SOFTNORM_IS_IN_PART(wcdas_logits_backward_kernel)
template <class T>
static softnorm_status softnorm_wcdas_logits_backward_in(softnorm_array x, softnorm_array w,
                                                         softnorm_array dy, softnorm_array dx,
                                                         const softnorm_norm_gradient_options* o) {
  static constexpr const char* name = "wcdas_logits_backward";
  return c::status_of([&] {
    sn::wcdas_logits_backward(c::leading<T>(name, "x", x), c::array(name, "w", w),
                              c::array(name, "dy", dy), c::array(name, "dx", dx),
                              c::options(name, o));
  });
}
SOFTNORM_DEFINE(wcdas_logits_backward_kernel, softnorm_wcdas_logits_backward, x,
                (softnorm_array x, softnorm_array w, softnorm_array dy, softnorm_array dx,
                 const softnorm_norm_gradient_options* o),
                (x, w, dy, dx, o))
#endif

#if SOFTNORM_IS_IN_PART(weight_standardization_backward_kernel)
template <class T>
static softnorm_status softnorm_weight_standardization_backward_in(
    softnorm_array x, softnorm_array dy, softnorm_array dx, double eps,
    const softnorm_norm_gradient_options* o) {
  static constexpr const char* name = "weight_standardization_backward";
  return c::status_of([&] {
    sn::weight_standardization_backward(c::leading<T>(name, "x", x), c::array(name, "dy", dy),
                                        c::array(name, "dx", dx), eps, c::options(name, o));
  });
}
SOFTNORM_DEFINE(weight_standardization_backward_kernel, softnorm_weight_standardization_backward, x,
                (softnorm_array x, softnorm_array dy, softnorm_array dx, double eps,
                 const softnorm_norm_gradient_options* o),
                (x, dy, dx, eps, o))
#endif

#if SOFTNORM_IS_IN_PART(z_loss_kernel)
template <class T>
static softnorm_status softnorm_z_loss_in(softnorm_array x, softnorm_array targets, double a,
                                          double b, double* result,
                                          const softnorm_loss_options* o) {
  static constexpr const char* name = "z_loss";
  return c::status_of([&] {
    auto& answer = c::target_of(name, "result", result);
    answer = sn::z_loss(c::leading<T>(name, "x", x), c::array(name, "targets", targets), a, b,
                        c::options(name, o));
  });
}
SOFTNORM_DEFINE(z_loss_kernel, softnorm_z_loss, x,
                (softnorm_array x, softnorm_array targets, double a, double b, double* result,
                 const softnorm_loss_options* o),
                (x, targets, a, b, result, o))
#endif

#endif
