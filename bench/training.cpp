// Backward passes and losses. dy, a teacher and soft targets are the problem's second input.
#include "arrays.hpp"

// scripts/race also builds this against commits that have none of them.
#if __has_include(<softnorm/training.hpp>)
#include <softnorm/training.hpp>
#endif

namespace bench {
namespace {

#if __has_include(<softnorm/training.hpp>)

using T = float;

// What these return is made by the first call, which is not timed.
template <class Forward>
sn::view<float> output_of(arrays<float>& a, const Forward& forward) {
  const bool is_first = a.prepared.empty();
  if (is_first) a.prepared.resize(static_cast<std::size_t>(a.p.size() + 16));
  // At a cache line, as every other array is, ours and PyTorch's.
  const std::uintptr_t gap = (0 - reinterpret_cast<std::uintptr_t>(a.prepared.data())) % 64;
  const sn::view<float> y(a.prepared.data() + gap / sizeof(float),
                          {a.p.groups, a.p.rows, a.p.cols});
  if (is_first) forward(y);
  return y;
}

sn::view<float> forward_of(arrays<float>& a, double alpha) {
  return output_of(a, [&](sn::view<float> y) { sn::entmax(a.x, y, alpha); });
}

sn::norm_gradient_options with_sums(arrays<float>& a, long count, bool has_bias = true) {
  if (a.copies.empty()) {
    a.copies.emplace_back(sn::work_size(a.x));
    a.prepared.resize(static_cast<std::size_t>(2 * count));
  }
  return {sn::row(a.weight, count), 0, sn::row(a.prepared.data(), count),
          has_bias ? sn::output_view(sn::row(a.prepared.data() + count, count)) : sn::output_view(),
          a.copies.front()};
}

sn::loss_options with_gradient(arrays<float>& a) {
  sn::loss_options o;
  o.dx = a.y;
  return o;
}

table<float> of_floats() {
  return {
    KERNEL("softmax_backward", sn::softmax_backward(forward_of(a, 1), a.other, a.y)),
        KERNEL("softmax_backward/channels",
               sn::softmax_backward(a.across(forward_of(a, 1)), a.across(a.other), a.across(a.y))),
        KERNEL("layer_norm_and_affine_backward",
               sn::affine_backward(a.by_sample(a.x), a.by_sample(a.other), a.by_sample(a.y),
                                   with_sums(a, a.p.rows));
               sn::layer_norm_backward(a.in_32_groups(a.x), a.in_32_groups(a.y),
                                       a.in_32_groups(a.y), 1e-5)),
        KERNEL("log_softmax_backward", sn::log_softmax_backward(a.x, a.other, a.y)),
        KERNEL("sparsemax_backward", sn::sparsemax_backward(forward_of(a, 2), a.other, a.y)),
        KERNEL("entmax_backward", sn::entmax_backward(forward_of(a, 1.5), a.other, a.y, 1.5)),
        KERNEL("ssmax_backward", sn::ssmax_backward(a.x, forward_of(a, 1), a.other, a.y, 0.43)),
        KERNEL("sigmoid_backward", sn::sigmoid_backward(forward_of(a, 1), a.other, a.y)),
        KERNEL("layer_norm_backward",
               sn::layer_norm_backward(a.x, a.other, a.y, 1e-5, with_sums(a, a.p.cols))),
        KERNEL("rms_norm_backward",
               sn::rms_norm_backward(a.x, a.other, a.y, 1e-5, with_sums(a, a.p.cols, false))),
        KERNEL("dyt_backward", sn::dyt_backward(a.x, a.other, a.y, 0.5, with_sums(a, a.p.cols))),
        KERNEL("group_norm_backward",
               sn::group_norm_backward(a.x, a.other, a.y, 32, 1e-5, with_sums(a, a.p.rows))),
        KERNEL("batch_norm_training",
               sn::batch_norm_training(a.x, a.y, {}, {}, 0.1, 1e-5, a.by_channel())),
        KERNEL("batch_norm_backward",
               sn::batch_norm_backward(a.x, a.other, a.y, 1e-5, with_sums(a, a.p.rows))),
        KERNEL("cross_entropy", sn::cross_entropy(a.x, a.targets, with_gradient(a))),
        KERNEL("sparsemax_loss", sn::sparsemax_loss(a.x, a.targets, with_gradient(a))),
        KERNEL("distillation_loss", sn::distillation_loss(a.x, a.other, 0, with_gradient(a))),
        KERNEL("siglip_loss", sn::siglip_loss(a.x, a.targets, -10, with_gradient(a))),
  };
}

#else

table<float> of_floats() { return {}; }

#endif

// scripts/race also builds this file against 0.2.0, which lacks these.
#if __has_include(<softnorm/training/route_backward.hpp>)

#define OUTPUT_OF(...) output_of(a, [&](sn::view<float> y) { __VA_ARGS__; })

sn::view<float> narrowed(sn::view<float> all, long cols) {
  return {all.data, {all.groups, all.rows, cols}};
}

void route_backward(arrays<float>& a, long k, const sn::routing_options& o) {
  const sn::view<float> weights = OUTPUT_OF(sn::route(a.x, narrowed(y, k), a.best(k), o));
  sn::route_backward(a.x, narrowed(weights, k), a.best(k), narrowed(a.other, k), a.y,
                     {o.score, o.normalize});
}

// One value a row, after those of `first(1)`.
sn::view<float> second_column(arrays<float>& a) {
  return {a.y.data + a.row_count, {a.p.groups, a.p.rows, 1}};
}

void by_distance_backward(arrays<float>& a) {
  const long width = 2 * std::max(a.p.rows, a.p.cols) - 1;
  a.prepared.resize(static_cast<std::size_t>(a.p.groups * width));
  sn::by_distance_backward(a.other, sn::rows(a.prepared.data(), a.p.groups, width), 0);
}

// Each has the parameters of its forward pass's case.
table<float> of_variants() {
  return {
    KERNEL("stablemax_backward",
           sn::stablemax_backward(a.x, OUTPUT_OF(sn::stablemax(a.x, y)), a.other, a.y)),
        KERNEL("power_softmax_backward",
               sn::power_softmax_backward(a.x, OUTPUT_OF(sn::power_softmax(a.x, y, 4, 1e-3)),
                                          a.other, a.y, 4)),
        KERNEL("softplus_attention_backward",
               sn::softplus_attention_backward(a.x, OUTPUT_OF(sn::softplus_attention(a.x, y, 2)),
                                               a.other, a.y, 2)),
        KERNEL("softplus_attention_reweight_backward",
               sn::softplus_attention_reweight_backward(
                   a.x, OUTPUT_OF(sn::softplus_attention_reweight(a.x, y, 15, 1)), a.other, a.y, 15,
                   1)),
        KERNEL("sa_softmax_backward", sn::sa_softmax_backward(a.x, a.other, a.y)),
        KERNEL("sa_softmax_normalized_backward",
               sn::sa_softmax_normalized_backward(a.x, a.other, a.y)),
        KERNEL("normalized_attention_backward",
               sn::normalized_attention_backward(a.x, a.other, a.y, 1)),
        KERNEL("soft_top_k_backward",
               sn::soft_top_k_backward(OUTPUT_OF(sn::soft_top_k(a.x, y, 5)), a.other, a.y)),
        KERNEL(
            "gumbel_activation_backward",
            sn::gumbel_activation_backward(OUTPUT_OF(sn::gumbel_activation(a.x, y)), a.other, a.y)),
        KERNEL("logsumexp_backward", sn::logsumexp_backward(a.x, narrowed(a.other, 1), a.y)),
        KERNEL("entropy_backward", sn::entropy_backward(a.x, narrowed(a.other, 1), a.y)),
        KERNEL("sinkhorn_backward",
               a.work.resize(static_cast<std::size_t>(5 * (a.p.rows + a.p.cols)));
               sn::sinkhorn_backward(a.x, a.other, a.y, a.work, 3)),
        KERNEL("route_backward", route_backward(a, 4, {})),
        KERNEL("route_backward/deepseek_v3",
               route_backward(a, 8, {sn::router_score::sigmoid, a.columns, 8, 4, true, 2.5})),
        KERNEL("kerple_log_backward",
               sn::kerple_log_backward(narrowed(a.other, a.odd().cols), a.first(1),
                                       second_column(a), 1.5, 0.5)),
        KERNEL("kerple_power_backward",
               sn::kerple_power_backward(narrowed(a.other, a.odd().cols), a.first(1),
                                         second_column(a), 0.5, 1.5)),
        KERNEL("by_distance_backward", by_distance_backward(a)),
  };
}

// One row of flags for all the rows, with three positives.
sn::view<std::uint8_t> positives_of(arrays<float>& a) {
  a.flags.resize(static_cast<std::size_t>(a.p.cols));
  a.flags.front() = a.flags[a.flags.size() / 2] = a.flags.back() = 1;
  return sn::row(a.flags.data(), a.p.cols);
}

void weighted_cross_entropy(arrays<float>& a) {
  sn::loss_options o = with_gradient(a);
  o.row_weight = sn::per_row(a.channels);
  sn::cross_entropy(a.x, a.targets, o);
}

table<float> of_variant_losses() {
  return {
      KERNEL("cross_entropy/row_weight", weighted_cross_entropy(a)),
      KERNEL("stablemax_loss", sn::stablemax_loss(a.x, a.targets, with_gradient(a))),
      KERNEL("stablemax_loss/no_gradient", sn::stablemax_loss(a.x, a.targets)),
      KERNEL("gumbel_loss", sn::gumbel_loss(a.x, a.targets, with_gradient(a))),
      KERNEL("gumbel_loss/no_gradient", sn::gumbel_loss(a.x, a.targets)),
      KERNEL("soft_top_k_loss", sn::soft_top_k_loss(a.x, positives_of(a), 5, with_gradient(a))),
      KERNEL("soft_top_k_loss/no_gradient", sn::soft_top_k_loss(a.x, positives_of(a), 5)),
  };
}

// The nth further array of x's shape, at a cache line.
sn::view<float> spare(arrays<float>& a, long nth) {
  a.spare.resize(static_cast<std::size_t>(3 * a.p.size() + 16), 1);
  const std::uintptr_t gap = (0 - reinterpret_cast<std::uintptr_t>(a.spare.data())) % 64;
  return {a.spare.data() + gap / sizeof(float) + nth * a.p.size(),
          {a.p.groups, a.p.rows, a.p.cols}};
}

// With dweight alone, or with dbias too, for each column.
sn::norm_gradient_options scaled(arrays<float>& a) { return with_sums(a, a.p.cols, false); }
sn::norm_gradient_options affine(arrays<float>& a) { return with_sums(a, a.p.cols); }

sn::norm_gradient_options by_channel(arrays<float>& a, bool has_v) {
  sn::norm_gradient_options o = with_sums(a, a.p.rows);
  has_v ? void(o.dv = sn::row(a.work.data(), a.p.rows)) : void(o.bias = a.by_channel().bias);
  return o;
}

sn::norm_gradient_options with_dalpha(arrays<float>& a) {
  const sn::norm_gradient_options sums = scaled(a);
  return {{}, 0, {}, {}, sums.work, false, sums.dweight};
}

// LayerNorm with a weight and a bias of groups x rows x cols, or their gradients.
void modulated(arrays<float>& a, long groups, long rows, long cols, bool backward) {
  const auto own = [&](long nth) { return sn::view(spare(a, nth).data, {groups, rows, cols}); };
  if (!backward) return sn::layer_norm(a.x, a.y, 1e-5, {own(0), 1, own(1)});
  sn::layer_norm_backward(a.x, a.other, a.y, 1e-5, {own(0), 1, own(1), own(2), scaled(a).work});
}

void gated(arrays<float>& a, sn::gating order, bool backward) {
  if (!backward) return sn::gated_rms_norm(a.x, a.other, a.y, order, 1e-5, a.scaled());
  sn::gated_rms_norm_backward(a.x, a.other, spare(a, 0), a.y, spare(a, 1), order, 1e-5, scaled(a));
}

// Each has the parameters of its forward pass's case, which is here if no other table has it.
table<float> of_norm_variants() {
  return {
      KERNEL("selu_backward", sn::selu_backward(a.x, a.other, a.y)),
      KERNEL("weight_standardization_backward",
             sn::weight_standardization_backward(a.x, a.other, a.y, 1e-4)),
      KERNEL("crms_norm_backward", sn::crms_norm_backward(a.x, a.other, a.y, 1e-5)),
      KERNEL(
          "partial_rms_norm_backward",
          sn::partial_rms_norm_backward(a.x, a.other, a.y, (a.p.cols + 15) / 16, 1e-5, scaled(a))),
      KERNEL("l1_layer_norm_backward",
             sn::l1_layer_norm_backward(a.x, a.other, a.y, 1.25, 1e-5, affine(a))),
      KERNEL("deep_norm_backward", sn::deep_norm_backward(a.x, a.other, spare(a, 0), a.y,
                                                          spare(a, 1), 2, 1e-5, affine(a))),
      KERNEL("ngpt_update_backward",
             sn::ngpt_update_backward(a.x, a.other, spare(a, 0), a.y, spare(a, 1), a.columns,
                                      with_dalpha(a))),
      KERNEL("gated_first", gated(a, sn::gating::before_norm, false)),
      KERNEL("gated_first_backward", gated(a, sn::gating::before_norm, true)),
      KERNEL("gated_last", gated(a, sn::gating::after_norm, false)),
      KERNEL("gated_last_backward", gated(a, sn::gating::after_norm, true)),
      KERNEL("ada_ln", modulated(a, a.p.groups, 1, a.p.cols, false)),
      KERNEL("ada_ln_backward", modulated(a, a.p.groups, 1, a.p.cols, true)),
      KERNEL("ada_in", modulated(a, a.p.groups, a.p.rows, 1, false)),
      KERNEL("ada_in_backward", modulated(a, a.p.groups, a.p.rows, 1, true)),
      KERNEL("spade", modulated(a, a.p.groups, a.p.rows, a.p.cols, false)),
      KERNEL("spade_backward", modulated(a, a.p.groups, a.p.rows, a.p.cols, true)),
      KERNEL("group_norm_silu_backward",
             sn::group_norm_silu_backward(a.x, a.other, a.y, 32, 1e-5, by_channel(a, false))),
      KERNEL("evonorm_s0_backward", sn::evonorm_s0_backward(a.x, a.other, a.y, a.p.rows, a.channels,
                                                            1e-5, by_channel(a, true))),
      KERNEL("evonorm_b0_backward", sn::evonorm_b0_backward(a.x, a.other, a.y, a.channels,
                                                            a.channels, 1e-5, by_channel(a, true))),
  };
}

// The input of a feature map that doubles its width.
sn::view<float> narrow_x(const arrays<float>& a) {
  sn::view<float> x = a.x;
  x.cols /= 2;
  return x;
}

void finish_backward(arrays<float>& a) {
  a.prepared.resize(static_cast<std::size_t>(2 * a.p.size()));
  const auto spare = [&](long nth) {
    return sn::view(a.prepared.data() + nth * a.p.size(), {a.p.groups, a.p.rows, a.p.cols});
  };
  sn::finish_linear_attention_backward(a.x, a.other, a.columns, a.other, a.y, spare(0), spare(1),
                                       sn::linear_rule::plus_eps, 1e-6);
}

table<float> of_linear_attention() {
  return {
      KERNEL("elu_plus_one_backward", sn::elu_plus_one_backward(a.x, a.other, a.y)),
      KERNEL("exp_features_backward",
             sn::exp_features_backward(a.x, a.other, a.y, {{}, 2, 1e-6, 0.125})),
      KERNEL("cosformer_features_backward",
             sn::cosformer_features_backward(narrow_x(a), a.other, a.first(a.p.cols / 2), 0,
                                             a.p.rows)),
      KERNEL("nalaformer_query_features_backward",
             sn::nalaformer_query_features_backward(narrow_x(a), a.other, a.first(a.p.cols / 2))),
      KERNEL("nalaformer_key_features_backward",
             sn::nalaformer_key_features_backward(narrow_x(a), a.other, a.first(a.p.cols / 2))),
      KERNEL("inline_weights_backward", sn::inline_weights_backward(a.x, a.other, a.y)),
      KERNEL("mala_weights_backward", sn::mala_weights_backward(a.x, a.other, a.y, 1e-6)),
      KERNEL("finish_linear_attention_backward", finish_backward(a)),
  };
}

#else

table<float> of_variants() { return {}; }
table<float> of_variant_losses() { return {}; }
table<float> of_norm_variants() { return {}; }
table<float> of_linear_attention() { return {}; }

#endif

}  // namespace

runner with_training_kernel(const std::string& kernel, const problem& p) {
  table<float> all = of_floats();
  all.merge(of_variants());
  all.merge(of_norm_variants());
  all.merge(of_variant_losses());
  all.merge(of_linear_attention());
  return p.type == storage::f32 ? look_up(all, kernel, p) : nullptr;
}

}  // namespace bench
