// Each kernel through its public call, by the name that the benchmarks know it by.
#include "arrays.hpp"

namespace bench {
namespace {

sn::sampling_options nucleus(double top_k = 0) { return {0, {}, {}, 1, 0, top_k, 0.95}; }

template <class T>
table<T> of_any_type() {
  return {
      KERNEL("softmax", sn::softmax(a.x, a.y)),
      KERNEL("log_softmax", sn::log_softmax(a.x, a.y)),
      KERNEL("sigmoid", sn::sigmoid(a.x, a.y)),
      KERNEL("layer_norm", sn::layer_norm(a.x, a.y, 1e-5, a.affine())),
      KERNEL("rms_norm", sn::rms_norm(a.x, a.y, 1e-5, a.scaled())),
      KERNEL("rms_norm/half_weight",
             sn::rms_norm(a.x, a.y, 1e-5,
                          a.p.is_half() ? sn::norm_options{a.own_weight} : a.scaled())),
      KERNEL("dyt", sn::dyt(a.x, a.y, 0.5, a.affine())),
      KERNEL("dyt/bare", sn::dyt(a.x, a.y, 1)),
  };
}

table<float> of_floats() {
  using T = float;
  table<T> all {
    KERNEL("softmax_three_pass", sn::softmax_three_pass(a.x, a.y)),
        KERNEL("softmax_three_pass_recompute", sn::softmax_three_pass_recompute(a.x, a.y)),
        KERNEL("softmax_two_pass", sn::softmax_two_pass(a.x, a.y)),
        KERNEL("softmax_online", sn::softmax_online(a.x, a.y)),
        KERNEL("softmax/channels", sn::softmax(a.across(a.x), a.across(a.y))),
        KERNEL("softmax/causal", sn::softmax(a.x, a.y, {0.125, 0, {}, 1, {}, sn::causal()})),
        KERNEL("softmax/bias", sn::softmax(a.x, a.y, {0.125, 0, a.other})),
        KERNEL("softmax/softcap", sn::softmax(a.x, a.y, {0.125, 50})),
        KERNEL(
            "softmax_update",
            sn::softmax_update(a.x, a.y, a.states, sn::view(a.p.other, {a.p.groups, a.p.rows, 1}))),
        KERNEL("logsumexp", sn::logsumexp(a.x, a.first(1))),
        KERNEL("log_softmax_at", sn::log_softmax_at(a.x, a.targets, a.first(1))),
        KERNEL("softmax_top_k/5", sn::softmax_top_k(a.x, a.first(5), a.best(5))),
        KERNEL("softmax_top_k/50", sn::softmax_top_k(a.x, a.first(50), a.best(50))),
        KERNEL("top_k_gate", sn::top_k_gate(a.x, a.first(4), a.best(4))),
        KERNEL("sparse_softmax", sn::sparse_softmax(a.x, a.y, 10)),
        KERNEL("ssmax", sn::ssmax(a.x, a.y, 0.43)),
        KERNEL("ssmax_biased", sn::ssmax_biased(a.x, a.y, 0.43, 0.1)),
        KERNEL("sigmoid_attention", sn::sigmoid_attention(a.x, a.y)),
        KERNEL("relu_attention", sn::relu_attention(a.x, a.y)),
        KERNEL("reluformer", sn::reluformer(a.x, a.y, 1)),
        KERNEL("sparsemax", sn::sparsemax(a.x, a.y)),
        KERNEL("entmax/1.5", sn::entmax(a.x, a.y, 1.5)),
        KERNEL("entmax/1.25", sn::entmax(a.x, a.y, 1.25)),
        KERNEL("gumbel_noise", sn::gumbel_noise(a.y, a.rng)),
        KERNEL("gumbel_softmax", sn::gumbel_softmax(a.x, a.y, 1, a.rng)),
        KERNEL("gumbel_softmax_hard", sn::gumbel_softmax_hard(a.x, a.y, a.rng)),
        KERNEL("gumbel_top_k", sn::gumbel_top_k(a.x, a.best(5), a.rng)),
        KERNEL("sample_rows", sn::sample_rows(a.x, a.best(1), a.rng)),
        KERNEL("sample_rows/top_p", sn::sample_rows(a.x, a.best(1), a.rng, nucleus())),
        KERNEL("sample_rows/top_k_and_p", sn::sample_rows(a.x, a.best(1), a.rng, nucleus(50))),
        KERNEL("sampling_probs", sn::sampling_probs(a.x, a.y, nucleus())),
        KERNEL("add_layer_norm", sn::add_layer_norm(a.x, a.other, a.other, a.y, 1e-5, a.affine())),
        KERNEL("add_rms_norm", sn::add_rms_norm(a.x, a.other, a.other, a.y, 1e-5, a.scaled())),
        KERNEL("add_rms_norm/two_steps", sn::affine(a.x, a.other, {{}, 0, a.other});
               sn::rms_norm(a.other, a.y, 1e-5, a.scaled())),
        KERNEL("sa_softmax", sn::sa_softmax(a.x, a.y)),
        KERNEL("sa_softmax_normalized", sn::sa_softmax_normalized(a.x, a.y)),
        KERNEL("stablemax", sn::stablemax(a.x, a.y)),
        KERNEL("power_softmax", sn::power_softmax(a.x, a.y, 4, 1e-3)),
        KERNEL("softplus_attention", sn::softplus_attention(a.x, a.y, 2)),
        KERNEL("softplus_attention_reweight", sn::softplus_attention_reweight(a.x, a.y, 15, 1)),
        KERNEL("adaptive_temperature_softmax", sn::adaptive_temperature_softmax(a.x, a.y)),
        KERNEL("normalized_attention", sn::normalized_attention(a.x, a.y, 1, 0)),
        KERNEL("softmax_unified_max", sn::softmax_unified_max(a.x, a.y, 6)),
        KERNEL("gumbel_activation", sn::gumbel_activation(a.x, a.y)),
        KERNEL("sinkhorn", sn::sinkhorn(a.x, a.y, a.work, 3)),
        KERNEL("inverted_softmax", sn::inverted_softmax(a.x, a.y, {2, a.columns})),
        KERNEL("dynamic_inverted_softmax", static const bool hub[] = {true};
               sn::dynamic_inverted_softmax(a.x, a.y, {2, a.columns, hub})),
        KERNEL("dual_inverted_softmax",
               sn::dual_inverted_softmax(a.x, a.y, {2, a.columns}, {1, a.columns})),
        KERNEL("alibi", sn::alibi(a.odd())),
        KERNEL("kerple_log", sn::kerple_log(a.odd(), 1.5, 0.5)),
        KERNEL("kerple_power", sn::kerple_power(a.odd(), 0.5, 1.5)),
        KERNEL("hindsight_gumbel_noise", sn::hindsight_gumbel_noise(a.x, a.targets, a.y, a.rng)),
        KERNEL("arithmetic_sample", sn::arithmetic_codes(a.codes, a.rng);
               sn::arithmetic_sample(a.x, a.best(1), a.codes)),
        KERNEL("derf", sn::derf(a.x, a.y, 0.5, 0.1, a.affine())),
        KERNEL("l2_normalize", sn::l2_normalize(a.x, a.y, 1e-12)),
        KERNEL("partial_rms_norm",
               sn::partial_rms_norm(a.x, a.y, (a.p.cols + 15) / 16, 1e-5, a.scaled())),
        KERNEL("crms_norm", sn::crms_norm(a.x, a.y, 1e-5)),
        KERNEL("deep_norm", sn::deep_norm(a.x, a.other, a.y, 2, 1e-5, a.affine())),
        KERNEL("l1_layer_norm", sn::l1_layer_norm(a.x, a.y, 1.25, 1e-5, a.affine())),
        KERNEL("ngpt_update", sn::ngpt_update(a.x, a.other, a.y, a.columns)),
        KERNEL("weight_standardization", sn::weight_standardization(a.x, a.y, 1e-4)),
        KERNEL("selu", sn::selu(a.x, a.y)), KERNEL("affine", sn::affine(a.x, a.y, a.affine())),
        KERNEL("group_norm",
               sn::group_norm(a.x, a.y, a.p.rows % 32 == 0 ? 32 : 1, 1e-5, a.by_channel())),
        KERNEL("group_norm/channels_last",
               sn::group_norm(a.last(a.x), a.last(a.y), a.p.rows % 32 == 0 ? 32 : 1, 1e-5,
                              a.by_channel())),
        KERNEL("instance_norm", sn::instance_norm(a.x, a.y, 1e-5, a.by_channel())),
        KERNEL("batch_norm",
               sn::batch_norm(a.x, a.y, a.channels, a.channels, 1e-5, a.by_channel())),
        KERNEL("evonorm_s0", sn::evonorm_s0(a.x, a.y, a.p.rows, a.channels, 1e-5, a.by_channel())),
        KERNEL("evonorm_b0",
               sn::evonorm_b0(a.x, a.y, a.channels, a.channels, 1e-5, a.by_channel())),
  };
  all.merge(of_any_type<T>());
  return all;
}

// Calls that only make sense on the shapes that their cases give them.
table<float> for_one_shape() {
  using T = float;
  constexpr double head_scale = 0.08838834764831845;  // 1 / sqrt(128), which is no power of two
  return {
    KERNEL("state.update", a.states[0].update(a.x, a.y)),
        KERNEL("softmax/row_by_row",
               for (long at = 0; at < a.p.size(); at += a.p.cols)
                   sn::softmax(sn::row(a.x.data + at, a.p.cols), sn::row(a.y.data + at, a.p.cols))),
        KERNEL("layer_norm_and_affine",
               sn::layer_norm(a.in_32_groups(a.x), a.in_32_groups(a.y), 1e-5);
               sn::affine(a.by_sample(a.y), a.by_sample(a.y), a.by_channel())),
        KERNEL("batch_norm/channels_last", sn::batch_norm(a.last(a.x), a.last(a.y), a.channels,
                                                          a.channels, 1e-5, a.by_channel())),
        KERNEL("softmax/scale", sn::softmax(a.x, a.y, {head_scale})),
        KERNEL("log_softmax/scale", sn::log_softmax(a.x, a.y, {head_scale})),
        KERNEL("softmax/causal_alone", sn::softmax(a.x, a.y, {1, 0, {}, 1, {}, sn::causal()})),
        KERNEL("softmax/f16_mask", sn::softmax(a.x, a.y, {0.125, 0, a.causal_mask()})),
        KERNEL("softmax/keep", sn::softmax(a.x, a.y, {0.125, 0, {}, 1, a.keep()})),
        KERNEL("softmax/bias_alone", sn::softmax(a.x, a.y, {1, 0, a.other})),
        KERNEL("log_softmax/channels", sn::log_softmax(a.across(a.x), a.across(a.y))),
        KERNEL("layer_norm/channels", sn::layer_norm(a.across(a.x), a.across(a.y), 1e-5,
                                                     {a.channels, 0, sn::row(a.p.bias, a.p.rows)})),
        KERNEL("top_k_gate/8", sn::top_k_gate(a.x, a.first(8), a.best(8))),
        KERNEL("top_k_gate/50", sn::top_k_gate(a.x, a.first(50), a.best(50))),
        KERNEL("softmax_top_k/all", sn::softmax_top_k(a.x, a.y, a.best(a.p.cols))),
        KERNEL("sample/greedy_keep",
               a.indices[0] = static_cast<int>(sn::sample(a.x, a.rng, {0, {}, a.keep(), 0}))),
  };
}

}  // namespace

std::vector<std::string> kernel_names() {
  std::vector<std::string> names;
  for (const auto& entry : of_floats()) names.push_back(entry.first);
  for (const std::string& name : serving_kernel_names()) names.push_back(name);
  return names;
}

runner with_softnorm(const std::string& kernel, const problem& p) {
  if (runner found = with_quantized_kernel(kernel, p); found || p.type == storage::u8) return found;
  if (runner found = with_training_kernel(kernel, p)) return found;
  if (runner found = with_serving_kernel(kernel, p)) return found;
  if (p.type == storage::f64) return look_up(of_any_type<double>(), kernel, p);
  if (p.type == storage::bf16) return look_up(of_any_type<sn::bf16>(), kernel, p);
  if (p.type == storage::f16) return look_up(of_any_type<sn::f16>(), kernel, p);
  table<float> all = of_floats();
  all.merge(for_one_shape());
  return look_up(all, kernel, p);
}

}  // namespace bench
