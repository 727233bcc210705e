// The kernels of a model server and of linear attention, in each type.
#include "arrays.hpp"

namespace bench {
namespace {

// scripts/race also builds this against commits that have none of them.
#if __has_include(<softnorm/softmax/route.hpp>)

// What these return is made by the first call, which is not timed.
template <class T>
sn::operand_view packed_keep(arrays<T>& a) {
  if (a.words.empty()) a.words = packed_mask(a.p);
  return sn::bits(a.words, a.p.cols);
}

template <class T>
const std::vector<int>& history(arrays<T>& a, long length) {
  if (a.history.empty()) a.history = token_list(length, a.p.cols);
  return a.history;
}

// A tenth as many tokens as the vocabulary has, from all over it.
template <class T>
const std::vector<int>& scattered_history(arrays<T>& a) {
  for (auto i = static_cast<long>(a.history.size()); i < a.p.cols / 10; ++i)
    a.history.push_back(static_cast<int>(i * i % 1000003 * 7919 % a.p.cols));
  return a.history;
}

// Probabilities, of which the first row has none for token 0.
template <class T>
sn::view<T> targets(arrays<T>& a) {
  if (a.prepared.empty()) {
    a.prepared.resize(static_cast<std::size_t>(a.p.size()));
    sn::softmax(a.x, sn::rows(a.prepared.data(), a.p.rows, a.p.cols));
    sn::softmax(a.other, a.other);
    a.prepared[0] = T(0.0F);
  }
  return sn::rows(a.prepared.data(), a.p.rows, a.p.cols);
}

template <class T>
sn::view<T> left_half(sn::view<T> whole) {
  whole.cols /= 2;
  return whole;
}

template <class T>
sn::routing_options deepseek_v3(const arrays<T>& a) {
  return {sn::router_score::sigmoid, a.columns, 8, 4, true, 2.5};
}

// As a decoder calls it. On one row over and over, a CPU would learn every branch.
template <class T>
void route_row_by_row(arrays<T>& a) {
  for (long r = 0; r < a.p.rows; ++r) {
    sn::route(sn::row(a.x.data + r * a.p.cols, a.p.cols), sn::row(a.y.data + 8 * r, 8),
              sn::row(a.indices.data() + 8 * r, 8), deepseek_v3(a));
  }
}

// The passes of gated_rms_norm as two calls, to set its time against.
template <class T>
void sigmoid_and_rms_norm(arrays<T>& a) {
  sn::sigmoid(a.other, a.y);
  sn::rms_norm(a.x, a.y, 1e-5, a.scaled());
}

template <class T>
table<T> of_any_shape() {
  constexpr auto before = sn::gating::before_norm;
  constexpr auto after = sn::gating::after_norm;
  return {
      KERNEL("top_k", sn::top_k(a.x, a.first(5), a.best(5))),
      KERNEL("log_softmax_top_k", sn::log_softmax_top_k(a.x, a.first(5), a.best(5))),
      KERNEL("route", sn::route(a.x, a.first(4), a.best(4))),
      KERNEL("entropy", sn::entropy(a.x, a.first(1))),
      KERNEL("soft_top_k", sn::soft_top_k(a.x, a.y, 5)),
      KERNEL("gated_rms_norm/before",
             sn::gated_rms_norm(a.x, a.other, a.y, before, 1e-5, a.scaled())),
      KERNEL("gated_rms_norm/after",
             sn::gated_rms_norm(a.x, a.other, a.y, after, 1e-5, a.scaled())),
      KERNEL("group_norm_silu",
             sn::group_norm_silu(a.x, a.y, a.p.rows % 32 == 0 ? 32 : 1, 1e-5, a.by_channel())),
      KERNEL("elu_plus_one", sn::elu_plus_one(a.x, a.y)),
      KERNEL("exp_features", sn::exp_features(a.x, a.y, {{}, 2, 1e-6, 0.125})),
      KERNEL("cosformer_features", sn::cosformer_features(left_half(a.x), a.y, 0, a.p.rows)),
      KERNEL("nalaformer_query_features", sn::nalaformer_query_features(left_half(a.x), a.y)),
      KERNEL("nalaformer_key_features", sn::nalaformer_key_features(left_half(a.x), a.y)),
      KERNEL("finish_linear_attention",
             sn::finish_linear_attention(a.x, a.other, a.columns, a.y, sn::linear_rule::plus_eps,
                                         1e-6)),
      KERNEL("mala_weights", sn::mala_weights(a.x, a.y, 1e-6)),
      KERNEL("inline_weights", sn::inline_weights(a.x, a.y)),
  };
}

// Calls that only make sense on the shapes that their cases give them.
template <class T>
table<T> for_one_shape() {
  return {
      KERNEL("route/deepseek_v3", sn::route(a.x, a.first(8), a.best(8), deepseek_v3(a))),
      KERNEL("route/row_by_row", route_row_by_row(a)),
      KERNEL("sample/packed_top_k_and_p",
             a.indices[0] =
                 static_cast<int>(sn::sample(a.x, a.rng, {0, {}, packed_keep(a), 1, 0, 50, 0.95}))),
      KERNEL("sample_rows/own_draws",
             sn::sample_rows(a.x, a.best(1), a.codes, {0, {}, {}, 0.8, 0, 40, 0.95})),
      KERNEL("penalize/short", sn::penalize(a.y, history(a, 64), {1.1, 0.1, 0.1})),
      KERNEL("penalize/long", sn::penalize(a.y, history(a, 131072), {1.1, 0.1, 0.1})),
      KERNEL("penalize/tenth", sn::penalize(a.y, scattered_history(a), {1.1, 0.1, 0.1})),
      KERNEL("top_k/256", sn::top_k(a.x, a.first(256), a.best(256))),
      KERNEL("top_k/257", sn::top_k(a.x, a.first(257), a.best(257))),
      KERNEL("add_at", sn::add_at(a.y, history(a, 300), sn::row(a.other.data, 300))),
      KERNEL("speculative_sample",
             sn::speculative_sample(targets(a), sn::rows(a.other.data, a.p.rows - 1, a.p.cols),
                                    sn::row(a.targets.data(), a.p.rows - 1), a.rng)),
      KERNEL("sigmoid_and_rms_norm", sigmoid_and_rms_norm(a)),
  };
}

#else

template <class T>
table<T> of_any_shape() {
  return {};
}

template <class T>
table<T> for_one_shape() {
  return {};
}

#endif

#if __has_include(<softnorm/sampling/filters.hpp>)

template <class T>
void draw_with(arrays<T>& a, sn::row_value sn::sampling_options::*filter, double setting) {
  sn::sampling_options o;
  o.*filter = setting;
  sn::sample_rows(a.x, a.best(1), a.rng, o);
}

template <class T>
table<T> of_further_filters() {
  return {KERNEL("sample_rows/typical", draw_with(a, &sn::sampling_options::typical_p, 0.9)),
          KERNEL("sample_rows/eta", draw_with(a, &sn::sampling_options::eta, 3e-4)),
          KERNEL("sample_rows/xtc", draw_with(a, &sn::sampling_options::xtc_probability, 0.5))};
}

#else

template <class T>
table<T> of_further_filters() {
  return {};
}

#endif

template <class T>
runner look_up_as(const std::string& kernel, const problem& p) {
  table<T> all = of_any_shape<T>();
  all.merge(for_one_shape<T>());
  all.merge(of_further_filters<T>());
  return look_up(all, kernel, p);
}

}  // namespace

std::vector<std::string> serving_kernel_names() {
  std::vector<std::string> names;
  for (const auto& entry : of_any_shape<float>()) names.push_back(entry.first);
  return names;
}

runner with_serving_kernel(const std::string& kernel, const problem& p) {
  if (p.type == storage::f64) return look_up_as<double>(kernel, p);
  if (p.type == storage::bf16) return look_up_as<sn::bf16>(kernel, p);
  return p.type == storage::f16 ? look_up_as<sn::f16>(kernel, p) : look_up_as<float>(kernel, p);
}

}  // namespace bench
