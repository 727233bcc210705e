// The defaults of the C interface's shared options, and their conversion.
// scripts/generate/interface writes this file from the C++ headers. Do not edit it.
#include <softnorm/dispatch/c_define.hpp>

SOFTNORM_EXPECT_LAST(softnorm_score_options, executor);

void softnorm_score_init(softnorm_score_options* o, size_t size) {
  const sn::score_options usual;
  const softnorm_score_options defaults{size, c::in_c(usual.scale),      usual.softcap,
                                        {},   c::in_c(usual.bias_scale), {},
                                        {},   c::in_c(usual.sink),       {},
                                        {}};
  c::copy_defaults(&defaults, sizeof defaults, o, size);
}

sn::score_options c::options(const char* name, const softnorm_score_options* given) {
  if (given == nullptr) return {};
  softnorm_score_options room;
  const softnorm_score_options& o =
      completed(name, "softnorm_score_defaults", given, room, &softnorm_score_init);
  return {c::value(name, "scale", o.scale),        o.softcap,
          c::operand(name, "bias", o.bias),        c::value(name, "bias_scale", o.bias_scale),
          c::operand(name, "keep", o.keep),        c::range(name, "range", o.range),
          c::value(name, "sink", o.sink),          c::array(name, "logsumexp", o.logsumexp),
          c::threads(name, "executor", o.executor)};
}

SOFTNORM_EXPECT_LAST(softnorm_sampling_options, min_keep);

void softnorm_sampling_init(softnorm_sampling_options* o, size_t size) {
  const sn::sampling_options usual;
  const softnorm_sampling_options defaults{size,
                                           usual.softcap,
                                           {},
                                           {},
                                           c::in_c(usual.temperature),
                                           c::in_c(usual.top_n_sigma),
                                           c::in_c(usual.top_k),
                                           c::in_c(usual.top_p),
                                           c::in_c(usual.min_p),
                                           {},
                                           static_cast<int32_t>(usual.temperature_last),
                                           static_cast<int32_t>(usual.min_p_first),
                                           {},
                                           c::in_c(usual.typical_p),
                                           c::in_c(usual.epsilon),
                                           c::in_c(usual.eta),
                                           c::in_c(usual.xtc_probability),
                                           c::in_c(usual.xtc_threshold),
                                           c::in_c(usual.min_keep)};
  c::copy_defaults(&defaults, sizeof defaults, o, size);
}

sn::sampling_options c::options(const char* name, const softnorm_sampling_options* given) {
  if (given == nullptr) return {};
  softnorm_sampling_options room;
  const softnorm_sampling_options& o =
      completed(name, "softnorm_sampling_defaults", given, room, &softnorm_sampling_init);
  return {o.softcap,
          c::operand(name, "bias", o.bias),
          c::operand(name, "keep", o.keep),
          c::value(name, "temperature", o.temperature),
          c::value(name, "top_n_sigma", o.top_n_sigma),
          c::value(name, "top_k", o.top_k),
          c::value(name, "top_p", o.top_p),
          c::value(name, "min_p", o.min_p),
          c::threads(name, "executor", o.executor),
          o.temperature_last != 0,
          o.min_p_first != 0,
          c::array(name, "logprob", o.logprob),
          c::value(name, "typical_p", o.typical_p),
          c::value(name, "epsilon", o.epsilon),
          c::value(name, "eta", o.eta),
          c::value(name, "xtc_probability", o.xtc_probability),
          c::value(name, "xtc_threshold", o.xtc_threshold),
          c::value(name, "min_keep", o.min_keep)};
}

SOFTNORM_EXPECT_LAST(softnorm_norm_options, executor);

void softnorm_norm_init(softnorm_norm_options* o, size_t size) {
  const sn::norm_options usual;
  const softnorm_norm_options defaults{size, {}, usual.weight_offset, {}, {}, {}, {}};
  c::copy_defaults(&defaults, sizeof defaults, o, size);
}

sn::norm_options c::options(const char* name, const softnorm_norm_options* given) {
  if (given == nullptr) return {};
  softnorm_norm_options room;
  const softnorm_norm_options& o =
      completed(name, "softnorm_norm_defaults", given, room, &softnorm_norm_init);
  return {c::operand(name, "weight", o.weight), o.weight_offset,
          c::operand(name, "bias", o.bias),     c::array(name, "mean", o.mean),
          c::array(name, "inv_std", o.inv_std), c::threads(name, "executor", o.executor)};
}
