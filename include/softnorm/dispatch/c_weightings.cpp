// The C interface's weightings.
#include <softnorm/c/library.hpp>

namespace {

namespace sn = softnorm;
using sn::weighting;

template <auto Make>
weighting converted([[maybe_unused]] const char* kernel,
                    [[maybe_unused]] const softnorm_weighting& given) {
  using parameter = sn::detail::number_or_row_value;
  if constexpr (std::is_invocable_v<decltype(Make)>) {
    return Make();
  } else {
    const auto value = [&](const softnorm_value& own) {
      return sn::detail::c::value(kernel, "the weighting's parameter", own);
    };
    if constexpr (std::is_invocable_v<decltype(Make), parameter>) {
      return Make(parameter{value(given.first)});
    } else {
      return Make(parameter{value(given.first)}, parameter{value(given.second)});
    }
  }
}

template <auto Make>
softnorm_weighting made_by(softnorm_value first = {}, softnorm_value second = {}) {
  static constexpr softnorm_weighting_kind kind{&converted<Make>};
  return {&kind, first, second, nullptr, nullptr};
}

weighting calling_back(const char* kernel, const softnorm_weighting& given) {
  if (given.weigh == nullptr) sn::detail::fail(kernel, "the custom weighting is a null pointer");
  return weighting::custom(
      [weigh = given.weigh, context = given.context](auto z, sn::attention_place at) {
        softnorm_array scores = softnorm_view(
            z.data, sizeof *z.data == 8 ? SOFTNORM_F64 : SOFTNORM_F32, z.groups, z.rows, z.cols);
        scores.group_stride = z.group_stride;
        scores.row_stride = z.row_stride;
        const softnorm_attention_place place{at.sequence, at.head, at.query, at.queries};
        weigh(context, &scores, &place);
      });
}

}  // namespace

softnorm_weighting softnorm_weighting_custom(softnorm_weigh weigh, void* context) {
  static constexpr softnorm_weighting_kind kind{&calling_back};
  return {&kind, {}, {}, weigh, context};
}

softnorm_weighting softnorm_weighting_softmax() { return made_by<&weighting::softmax<>>(); }
softnorm_weighting softnorm_weighting_sigmoid() { return made_by<&weighting::sigmoid<>>(); }
softnorm_weighting softnorm_weighting_softmax_online() {
  return made_by<&weighting::softmax_online<>>();
}
softnorm_weighting softnorm_weighting_softmax_three_pass() {
  return made_by<&weighting::softmax_three_pass<>>();
}
softnorm_weighting softnorm_weighting_softmax_three_pass_recompute() {
  return made_by<&weighting::softmax_three_pass_recompute<>>();
}
softnorm_weighting softnorm_weighting_softmax_two_pass() {
  return made_by<&weighting::softmax_two_pass<>>();
}
softnorm_weighting softnorm_weighting_softmax_unified_max(softnorm_value phi) {
  return made_by<&weighting::softmax_unified_max<>>(phi);
}
softnorm_weighting softnorm_weighting_ssmax(softnorm_value s) {
  return made_by<&weighting::ssmax<>>(s);
}
softnorm_weighting softnorm_weighting_ssmax_biased(softnorm_value s, softnorm_value b) {
  return made_by<&weighting::ssmax_biased<>>(s, b);
}
softnorm_weighting softnorm_weighting_sparse_softmax(softnorm_value k) {
  return made_by<&weighting::sparse_softmax<>>(k);
}
softnorm_weighting softnorm_weighting_sigmoid_attention() {
  return made_by<&weighting::sigmoid_attention<>>();
}
softnorm_weighting softnorm_weighting_relu_attention() {
  return made_by<&weighting::relu_attention<>>();
}
softnorm_weighting softnorm_weighting_reluformer(softnorm_value gamma) {
  return made_by<&weighting::reluformer<>>(gamma);
}
softnorm_weighting softnorm_weighting_softplus_attention(double head_dim) {
  return made_by<&weighting::softplus_attention<>>(softnorm_number(head_dim));
}
softnorm_weighting softnorm_weighting_softplus_attention_reweight(double power,
                                                                  softnorm_value shift) {
  return made_by<&weighting::softplus_attention_reweight<>>(softnorm_number(power), shift);
}
softnorm_weighting softnorm_weighting_stablemax() { return made_by<&weighting::stablemax<>>(); }
softnorm_weighting softnorm_weighting_power_softmax(double power, double eps) {
  return made_by<&weighting::power_softmax<>>(softnorm_number(power), softnorm_number(eps));
}
softnorm_weighting softnorm_weighting_sa_softmax() { return made_by<&weighting::sa_softmax<>>(); }
softnorm_weighting softnorm_weighting_sa_softmax_normalized() {
  return made_by<&weighting::sa_softmax_normalized<>>();
}
softnorm_weighting softnorm_weighting_normalized_attention(softnorm_value gain,
                                                           softnorm_value shift) {
  return made_by<&weighting::normalized_attention<>>(gain, shift);
}
softnorm_weighting softnorm_weighting_adaptive_temperature_softmax() {
  return made_by<&weighting::adaptive_temperature_softmax<>>();
}
softnorm_weighting softnorm_weighting_sparsemax() { return made_by<&weighting::sparsemax<>>(); }
softnorm_weighting softnorm_weighting_entmax(softnorm_value alpha) {
  return made_by<&weighting::entmax<>>(alpha);
}
softnorm_weighting softnorm_weighting_soft_top_k(softnorm_value k) {
  return made_by<&weighting::soft_top_k<>>(k);
}
softnorm_weighting softnorm_weighting_gumbel_activation() {
  return made_by<&weighting::gumbel_activation<>>();
}
softnorm_weighting softnorm_weighting_binary_softmax(softnorm_value ratio) {
  return made_by<&weighting::binary_softmax<>>(ratio);
}
