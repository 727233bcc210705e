// Every public C++ name that release 0.2.0 added. Never edit this file: if it fails, the library
// has broken somebody's program.

// Each name must be there as soon as its header is.
// clang-format off
#define GIVES(name) namespace given_later { using softnorm::name; }
// NOLINTBEGIN(misc-unused-using-decls)
#include <softnorm/linear/cosformer.hpp>
GIVES(cosformer_features)
#include <softnorm/linear/elu_plus_one.hpp>
GIVES(elu_plus_one)
#include <softnorm/linear/exp_features.hpp>
GIVES(exp_features)
#include <softnorm/linear/finish.hpp>
GIVES(finish_linear_attention)
#include <softnorm/linear/nalaformer.hpp>
GIVES(nalaformer_query_features) GIVES(nalaformer_key_features)
#include <softnorm/linear/weights.hpp>
GIVES(inline_weights) GIVES(mala_weights)
#include <softnorm/norm/gated_rms_norm.hpp>
GIVES(gated_rms_norm)
#include <softnorm/norm/group_norm.hpp>
GIVES(group_norm_silu)
#include <softnorm/quantized/bias_correction.hpp>
GIVES(softmax_bias_correction)
#include <softnorm/quantized/binary_softmax.hpp>
GIVES(binary_softmax)
#include <softnorm/quantized/integer_layer_norm.hpp>
GIVES(integer_layer_norm) GIVES(integer_layer_norm_terms)
#include <softnorm/quantized/integer_softmax.hpp>
GIVES(integer_softmax)
#include <softnorm/sampling/add_at.hpp>
GIVES(add_at)
#include <softnorm/sampling/penalize.hpp>
GIVES(penalize)
#include <softnorm/sampling/speculative.hpp>
GIVES(speculative_sample)
#include <softnorm/softmax/entropy.hpp>
GIVES(entropy)
#include <softnorm/softmax/route.hpp>
GIVES(route)
#include <softnorm/softmax/soft_top_k.hpp>
GIVES(soft_top_k)
#include <softnorm/softmax/top_k.hpp>
GIVES(top_k) GIVES(log_softmax_top_k)
#include <softnorm/training/batch_norm_training.hpp>
GIVES(batch_norm_training) GIVES(batch_norm_backward)
#include <softnorm/training/cross_entropy.hpp>
GIVES(cross_entropy)
#include <softnorm/training/decoupled_softmax_loss.hpp>
GIVES(decoupled_softmax_loss)
#include <softnorm/training/distillation.hpp>
GIVES(distillation_loss) GIVES(adaptive_kl_loss)
#include <softnorm/training/dyt_backward.hpp>
GIVES(dyt_backward) GIVES(derf_backward) GIVES(affine_backward)
#include <softnorm/training/entmax_backward.hpp>
GIVES(sparsemax_backward) GIVES(entmax_backward)
#include <softnorm/training/entmax_loss.hpp>
GIVES(sparsemax_loss) GIVES(entmax_loss)
#include <softnorm/training/group_norm_backward.hpp>
GIVES(group_norm_backward)
#include <softnorm/training/layer_norm_backward.hpp>
GIVES(layer_norm_backward) GIVES(rms_norm_backward) GIVES(add_layer_norm_backward) GIVES(add_rms_norm_backward) GIVES(l2_normalize_backward)
#include <softnorm/training/maxsup_loss.hpp>
GIVES(maxsup_loss)
#include <softnorm/training/nkd_loss.hpp>
GIVES(nkd_loss)
#include <softnorm/training/online_norm.hpp>
GIVES(online_norm) GIVES(online_norm_backward)
#include <softnorm/training/pointwise_backward.hpp>
GIVES(sigmoid_backward) GIVES(relu_attention_backward) GIVES(reluformer_backward)
#include <softnorm/training/power_norm.hpp>
GIVES(power_norm) GIVES(power_norm_backward)
#include <softnorm/training/psl_loss.hpp>
GIVES(psl_loss)
#include <softnorm/training/sigmoid_losses.hpp>
GIVES(siglip_loss) GIVES(sphereface2_loss)
#include <softnorm/training/softmax_backward.hpp>
GIVES(softmax_backward) GIVES(log_softmax_backward) GIVES(gumbel_softmax_backward)
#include <softnorm/training/spectral_norm.hpp>
GIVES(spectral_norm_step) GIVES(spectral_norm_backward)
#include <softnorm/training/ssmax_backward.hpp>
GIVES(ssmax_backward) GIVES(ssmax_biased_backward)
#include <softnorm/training/unified_norm.hpp>
GIVES(unified_norm) GIVES(unified_norm_backward)
#include <softnorm/training/wcdas.hpp>
GIVES(wcdas_logits) GIVES(wcdas_logits_backward)
#include <softnorm/training/z_loss.hpp>
GIVES(z_loss)
#include <softnorm/quantized/views.hpp>
GIVES(quantized) GIVES(auto_scaled) GIVES(q8_0)
// NOLINTEND(misc-unused-using-decls)
// clang-format on

#include <softnorm/training.hpp>

#include "expect.hpp"

                                                                                                                                                                                        namespace sn =
                                                                                                                                                                                            softnorm;
using released::expect;
using released::expect_near;
using floats = std::vector<float>;

template <class... Anything>
void take(const Anything&... /*unused*/) {}

// These two need only compile and link.
released::numbers calls_of_0_2_0(floats& a, sn::rng& r, std::vector<sn::rng>& rngs) {
  released::numbers results;
  sn::cosformer_features(a, a, 1, 1, sn::score_options{});
  sn::elu_plus_one(a, a, sn::score_options{});
  sn::exp_features(a, a, sn::exp_map{}, sn::score_options{});
  sn::finish_linear_attention(a, a, a, a, sn::linear_rule::plus_eps, 1,
                              sn::linear_attention_options{});
  sn::nalaformer_query_features(a, a, sn::score_options{});
  sn::nalaformer_key_features(a, a, sn::score_options{});
  sn::inline_weights(a, a, sn::score_options{});
  sn::mala_weights(a, a, 1, sn::score_options{});
  sn::gated_rms_norm(a, a, a, sn::gating::before_norm, 1, sn::norm_options{});
  sn::group_norm_silu(a, a, 1, 1, sn::norm_options{});
  sn::softmax_bias_correction(a, a, sn::score_options{});
  sn::binary_softmax(a, a, 1, sn::score_options{});
  sn::integer_layer_norm(a, a, sn::integer_norm_options{});
  sn::integer_layer_norm_terms(a, a, a, a);
  sn::integer_softmax(a, a, 1, sn::integer_softmax_options{});
  sn::add_at(a, a, a);
  sn::penalize(a, a, sn::penalty_options{});
  sn::sample_rows(a, a, rngs, sn::sampling_options{});
  sn::sample_rows(a, a, a, sn::sampling_options{});
  results.push_back(static_cast<double>(sn::speculative_sample(a, a, a, r).token));
  sn::entropy(a, a, sn::score_options{});
  sn::route(a, a, a, sn::routing_options{});
  sn::soft_top_k(a, a, 1, sn::score_options{});
  sn::top_k(a, a, a, sn::score_options{});
  sn::log_softmax_top_k(a, a, a, sn::score_options{});
  sn::batch_norm_training(a, a, a, a, 1, 1, sn::norm_options{});
  sn::batch_norm_backward(a, a, a, 1, sn::norm_gradient_options{});
  results.push_back(static_cast<double>(sn::cross_entropy(a, a, sn::loss_options{})));
  results.push_back(static_cast<double>(sn::decoupled_softmax_loss(a, a, sn::loss_options{})));
  results.push_back(static_cast<double>(sn::distillation_loss(a, a, 1, sn::loss_options{})));
  results.push_back(static_cast<double>(sn::adaptive_kl_loss(a, a, sn::loss_options{})));
  sn::dyt_backward(a, a, a, 1, sn::norm_gradient_options{});
  sn::derf_backward(a, a, a, 1, 1, sn::norm_gradient_options{});
  sn::affine_backward(a, a, a, sn::norm_gradient_options{});
  sn::sparsemax_backward(a, a, a, sn::gradient_options{});
  sn::entmax_backward(a, a, a, 1, sn::gradient_options{});
  results.push_back(static_cast<double>(sn::sparsemax_loss(a, a, sn::loss_options{})));
  results.push_back(static_cast<double>(sn::entmax_loss(a, a, 1, sn::loss_options{})));
  sn::group_norm_backward(a, a, a, 1, 1, sn::norm_gradient_options{});
  sn::layer_norm_backward(a, a, a, 1, sn::norm_gradient_options{});
  sn::rms_norm_backward(a, a, a, 1, sn::norm_gradient_options{});
  sn::add_layer_norm_backward(a, a, a, a, 1, sn::norm_gradient_options{});
  sn::add_rms_norm_backward(a, a, a, a, 1, sn::norm_gradient_options{});
  sn::l2_normalize_backward(a, a, a, 1, sn::norm_gradient_options{});
  results.push_back(static_cast<double>(sn::maxsup_loss(a, a, 1, sn::loss_options{})));
  results.push_back(static_cast<double>(sn::nkd_loss(a, a, a, 1, 1, sn::loss_options{})));
  sn::online_norm(a, a, a, 1, 1, sn::norm_options{});
  sn::online_norm_backward(a, a, a, a, a, 1, sn::norm_gradient_options{});
  sn::sigmoid_backward(a, a, a, sn::gradient_options{});
  sn::relu_attention_backward(a, a, a, sn::gradient_options{});
  sn::reluformer_backward(a, a, a, 1, sn::gradient_options{});
  sn::power_norm(a, a, a, sn::norm_schedule{1, 1, 1}, 1, sn::norm_options{});
  sn::power_norm_backward(a, a, a, a, sn::norm_schedule{1, 1, 1}, 1, sn::norm_gradient_options{});
  results.push_back(
      static_cast<double>(sn::psl_loss(a, a, sn::psl_activation::tanh, 1, sn::loss_options{})));
  results.push_back(static_cast<double>(sn::siglip_loss(a, a, 1, sn::loss_options{})));
  results.push_back(static_cast<double>(
      sn::sphereface2_loss(a, a, sn::sphereface2_parameters{1, 1, 1, 1, 1}, sn::loss_options{})));
  sn::softmax_backward(a, a, a, sn::gradient_options{});
  sn::log_softmax_backward(a, a, a, sn::gradient_options{});
  sn::gumbel_softmax_backward(a, a, a, 1, sn::gradient_options{});
  results.push_back(
      static_cast<double>(sn::spectral_norm_step(a, a, a, sn::norm_gradient_options{})));
  sn::spectral_norm_backward(a, a, a, a, a, sn::norm_gradient_options{});
  sn::ssmax_backward(a, a, a, a, 1, sn::gradient_options{});
  sn::ssmax_biased_backward(a, a, a, a, 1, 1, sn::gradient_options{});
  sn::unified_norm(a, a, a, sn::norm_schedule{1, 1, 1}, sn::outliers::kept, 1, sn::norm_options{});
  sn::unified_norm_backward(a, a, a, a, sn::norm_schedule{1, 1, 1}, 1, sn::norm_gradient_options{});
  sn::wcdas_logits(a, a, a, sn::norm_options{});
  sn::wcdas_logits_backward(a, a, a, a, sn::norm_gradient_options{});
  results.push_back(static_cast<double>(sn::z_loss(a, a, 1, 1, sn::loss_options{})));
  return results;
}

void fields_of_0_2_0(floats& a, std::vector<sn::softmax_state<float>>& states) {
  take(sn::sampling_options{.softcap = 1,
                            .bias = a,
                            .keep = a,
                            .temperature = 1,
                            .top_n_sigma = 1,
                            .top_k = 1,
                            .top_p = 1,
                            .min_p = 1,
                            .executor = sn::team_member(0, 1),
                            .temperature_last = true,
                            .min_p_first = true,
                            .logprob = a});
  take(sn::exp_map{.top = 1, .offset = 1, .eps = 1, .gain = 1});
  take(sn::linear_rule::plus_eps, sn::linear_rule::at_least_eps, sn::linear_rule::performer,
       sn::linear_rule::mala, sn::linear_rule::in_line);
  take(
      sn::linear_attention_options{.scale = 1, .mean_value = a, .executor = sn::team_member(0, 1)});
  take(sn::gating::before_norm, sn::gating::after_norm);
  take(sn::integer_norm_options{.shift = 1, .offsets = a, .executor = sn::team_member(0, 1)});
  take(sn::integer_softmax_options{.range = sn::causal(), .executor = sn::team_member(0, 1)});
  take(sn::penalty_options{
      .repetition = 1, .frequency = 1, .presence = 1, .executor = sn::team_member(0, 1)});
  take(sn::speculation{.accepted = 1, .token = 1});
  take(sn::router_score::softmax, sn::router_score::sigmoid);
  take(sn::routing_options{.score = sn::router_score::sigmoid,
                           .selection_bias = a,
                           .groups = 1,
                           .top_groups = 1,
                           .normalize = true,
                           .scale = 1,
                           .executor = sn::team_member(0, 1)});
  take(sn::reduction::mean, sn::reduction::sum);
  take(sn::gradient_options{.scale = 1,
                            .range = sn::causal(),
                            .accumulate = true,
                            .softcap = 1,
                            .x = a,
                            .bias = a,
                            .bias_scale = 1,
                            .keep = a,
                            .sink = 1,
                            .logsumexp = 1,
                            .dsink = a,
                            .dalpha = a,
                            .ds = a,
                            .db = a,
                            .executor = sn::team_member(0, 1)});
  take(sn::norm_gradient_options{.weight = a,
                                 .weight_offset = 1,
                                 .dweight = a,
                                 .dbias = a,
                                 .work = a,
                                 .accumulate = true,
                                 .dalpha = a,
                                 .dshift = a,
                                 .executor = sn::team_member(0, 1)});
  take(sn::loss_options{.scale = 1,
                        .softcap = 1,
                        .keep = a,
                        .class_weight = a,
                        .label_smoothing = 1,
                        .z_loss = 1,
                        .ignore_index = 1,
                        .reduction = sn::reduction::sum,
                        .losses = a,
                        .dx = a,
                        .target_logit = 1,
                        .target_slope = 1,
                        .logsumexp = 1,
                        .first_class = 1,
                        .executor = sn::team_member(0, 1)});
  take(sn::psl_activation::tanh, sn::psl_activation::atan, sn::psl_activation::relu);
  take(sn::norm_schedule{.step = 1, .warm_up = 1, .decay = 1});
  take(sn::sphereface2_parameters{.balance = 1, .radius = 1, .margin = 1, .power = 1, .bias = 1});
  take(sn::outliers::kept, sn::outliers::filtered);

  using sn::dtype;
  take(dtype::f32, dtype::f64, dtype::f16, dtype::bf16, dtype::u8, dtype::u16, dtype::u32,
       dtype::u64, dtype::i8, dtype::i16, dtype::i32, dtype::i64, dtype::boolean, dtype::f8_e4m3,
       dtype::f8_e5m2);
  take(sn::input_view(a), sn::operand_view(a), sn::output_view(a), sn::states_view(states),
       sn::any_integer(1), sn::any_real(1), sn::index_triple{1, 1, 1}, sn::work_size(a));
  const sn::any_view erased(a.data(), dtype::f32, {1, 1, 1}, {0, 0, 1});
  take(erased.data, erased.type, erased.writable, erased.groups, erased.rows, erased.cols,
       erased.group_stride, erased.row_stride, erased.col_stride);
}

namespace {

void arrays() {
  float m[2][2] = {{0, 0}, {0, 9}};
  const std::uint32_t words[] = {3, 1};
  sn::softmax(sn::any_view(m, sn::dtype::f32, {1, 2, 2}), sn::rows(m),
              {.keep = sn::bits(words, 2, 2), .executor = sn::team_member(0, 1)});
  expect_near("any_view, rows of a matrix, bits and a team", {m[0][0], m[0][1], m[1][0], m[1][1]},
              {0.5, 0.5, 1, 0});
}

void eight_bits() {
  const floats x(32, 254);
  std::int8_t codes[32];
  float scale[1];
  sn::affine(x, sn::auto_scaled(codes, scale));
  expect("auto_scaled", codes[0] == 127 && scale[0] == 2);
  const sn::quantized_view shifted = sn::quantized(codes, 4, -1);
  floats y(32);
  sn::affine(shifted, y);
  expect_near("quantized", {y[0]}, {512});
  alignas(2) unsigned char block[34];
  sn::affine(x, sn::q8_0(block, 1, 32));
  expect("q8_0", block[0] == 0 && block[1] == 0x40 && block[2] == 127);
  expect("8-bit floats", sn::f8_e4m3(1.0F).bits == 0x38 && sn::f8_e5m2(1.0F).bits == 0x3C);
}

void a_loss() {
  floats x{0, 0};
  const int target[] = {1};
  const double loss = sn::cross_entropy(x, target, {.dx = x});
  expect_near("cross_entropy", {loss, x[0], x[1]}, {0.69314718, 0.5, -0.5});
}

[[maybe_unused]] const bool added = released::add("0.2.0", [] {
  for (const auto check : {arrays, eight_bits, a_loss}) check();
});

}  // namespace
