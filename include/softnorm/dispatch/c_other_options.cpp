// The defaults of the C interface's other options, and their conversion.
// scripts/generate/interface writes this file from the C++ headers. Do not edit it.
#include <softnorm/dispatch/c_define.hpp>

SOFTNORM_EXPECT_LAST(softnorm_attention_options, dsecond_parameter);

void softnorm_attention_init(softnorm_attention_options* o, size_t size) {
  const sn::attention_options usual;
  const softnorm_attention_options defaults{size,
                                            c::in_c(usual.scale),
                                            usual.softcap,
                                            {},
                                            c::in_c(usual.bias_scale),
                                            {},
                                            {},
                                            c::in_c(usual.sink),
                                            {},
                                            c::in_c(usual.alibi),
                                            {},
                                            {},
                                            {},
                                            static_cast<int32_t>(usual.accumulate),
                                            {},
                                            {},
                                            {},
                                            {},
                                            {}};
  c::copy_defaults(&defaults, sizeof defaults, o, size);
}

sn::attention_options c::options(const char* name, const softnorm_attention_options* given) {
  if (given == nullptr) return {};
  softnorm_attention_options room;
  const softnorm_attention_options& o =
      completed(name, "softnorm_attention_defaults", given, room, &softnorm_attention_init);
  return {c::value(name, "scale", o.scale),
          o.softcap,
          c::operand(name, "bias", o.bias),
          c::value(name, "bias_scale", o.bias_scale),
          c::operand(name, "keep", o.keep),
          c::range(name, "range", o.range),
          c::value(name, "sink", o.sink),
          c::array(name, "logsumexp", o.logsumexp),
          c::value(name, "alibi", o.alibi),
          c::sequences(name, "batch", o.batch),
          c::array(name, "work", o.work),
          c::threads(name, "executor", o.executor),
          o.accumulate != 0,
          c::array(name, "dbias", o.dbias),
          c::array(name, "dscale", o.dscale),
          c::array(name, "dsink", o.dsink),
          c::array(name, "dparameter", o.dparameter),
          c::array(name, "dsecond_parameter", o.dsecond_parameter)};
}

SOFTNORM_EXPECT_LAST(softnorm_exp_map, gain);

void softnorm_exp_map_init(softnorm_exp_map* o, size_t size) {
  const sn::exp_map usual;
  const softnorm_exp_map defaults{size, c::in_c(usual.top), c::in_c(usual.offset), usual.eps,
                                  c::in_c(usual.gain)};
  c::copy_defaults(&defaults, sizeof defaults, o, size);
}

sn::exp_map c::options(const char* name, const softnorm_exp_map* given) {
  if (given == nullptr) return {};
  softnorm_exp_map room;
  const softnorm_exp_map& o =
      completed(name, "softnorm_exp_map_defaults", given, room, &softnorm_exp_map_init);
  return {c::value(name, "top", o.top), c::value(name, "offset", o.offset), o.eps,
          c::value(name, "gain", o.gain)};
}

SOFTNORM_EXPECT_LAST(softnorm_linear_attention_options, executor);

void softnorm_linear_attention_init(softnorm_linear_attention_options* o, size_t size) {
  const sn::linear_attention_options usual;
  const softnorm_linear_attention_options defaults{size, c::in_c(usual.scale), {}, {}};
  c::copy_defaults(&defaults, sizeof defaults, o, size);
}

sn::linear_attention_options c::options(const char* name,
                                        const softnorm_linear_attention_options* given) {
  if (given == nullptr) return {};
  softnorm_linear_attention_options room;
  const softnorm_linear_attention_options& o = completed(
      name, "softnorm_linear_attention_defaults", given, room, &softnorm_linear_attention_init);
  return {c::value(name, "scale", o.scale), c::operand(name, "mean_value", o.mean_value),
          c::threads(name, "executor", o.executor)};
}

SOFTNORM_EXPECT_LAST(softnorm_integer_norm_options, executor);

void softnorm_integer_norm_init(softnorm_integer_norm_options* o, size_t size) {
  const sn::integer_norm_options usual;
  const softnorm_integer_norm_options defaults{size, usual.shift, {}, {}};
  c::copy_defaults(&defaults, sizeof defaults, o, size);
}

sn::integer_norm_options c::options(const char* name, const softnorm_integer_norm_options* given) {
  if (given == nullptr) return {};
  softnorm_integer_norm_options room;
  const softnorm_integer_norm_options& o =
      completed(name, "softnorm_integer_norm_defaults", given, room, &softnorm_integer_norm_init);
  return {o.shift, c::operand(name, "offsets", o.offsets),
          c::threads(name, "executor", o.executor)};
}

SOFTNORM_EXPECT_LAST(softnorm_integer_softmax_options, executor);

void softnorm_integer_softmax_init(softnorm_integer_softmax_options* o, size_t size) {
  const softnorm_integer_softmax_options defaults{size, {}, {}};
  c::copy_defaults(&defaults, sizeof defaults, o, size);
}

sn::integer_softmax_options c::options(const char* name,
                                       const softnorm_integer_softmax_options* given) {
  if (given == nullptr) return {};
  softnorm_integer_softmax_options room;
  const softnorm_integer_softmax_options& o = completed(
      name, "softnorm_integer_softmax_defaults", given, room, &softnorm_integer_softmax_init);
  return {c::range(name, "range", o.range), c::threads(name, "executor", o.executor)};
}

SOFTNORM_EXPECT_LAST(softnorm_penalty_options, executor);

void softnorm_penalty_init(softnorm_penalty_options* o, size_t size) {
  const sn::penalty_options usual;
  const softnorm_penalty_options defaults{
      size, c::in_c(usual.repetition), c::in_c(usual.frequency), c::in_c(usual.presence), {}};
  c::copy_defaults(&defaults, sizeof defaults, o, size);
}

sn::penalty_options c::options(const char* name, const softnorm_penalty_options* given) {
  if (given == nullptr) return {};
  softnorm_penalty_options room;
  const softnorm_penalty_options& o =
      completed(name, "softnorm_penalty_defaults", given, room, &softnorm_penalty_init);
  return {c::value(name, "repetition", o.repetition), c::value(name, "frequency", o.frequency),
          c::value(name, "presence", o.presence), c::threads(name, "executor", o.executor)};
}

SOFTNORM_EXPECT_LAST(softnorm_bank, active);

void softnorm_bank_init(softnorm_bank* o, size_t size) {
  const sn::bank usual;
  const softnorm_bank defaults{size, usual.beta, {}, {}};
  c::copy_defaults(&defaults, sizeof defaults, o, size);
}

sn::bank c::options(const char* name, const softnorm_bank* given) {
  if (given == nullptr) return {};
  softnorm_bank room;
  const softnorm_bank& o =
      completed(name, "softnorm_bank_defaults", given, room, &softnorm_bank_init);
  return {o.beta, c::operand(name, "logsumexp", o.logsumexp), c::operand(name, "active", o.active)};
}

SOFTNORM_EXPECT_LAST(softnorm_routing_options, executor);

void softnorm_routing_init(softnorm_routing_options* o, size_t size) {
  const sn::routing_options usual;
  const softnorm_routing_options defaults{size,
                                          static_cast<softnorm_router_score>(usual.score),
                                          {},
                                          usual.groups,
                                          usual.top_groups,
                                          static_cast<int32_t>(usual.normalize),
                                          c::in_c(usual.scale),
                                          {}};
  c::copy_defaults(&defaults, sizeof defaults, o, size);
}

sn::routing_options c::options(const char* name, const softnorm_routing_options* given) {
  if (given == nullptr) return {};
  softnorm_routing_options room;
  const softnorm_routing_options& o =
      completed(name, "softnorm_routing_defaults", given, room, &softnorm_routing_init);
  return {c::choice<sn::router_score>(name, "score", o.score, 3),
          c::operand(name, "selection_bias", o.selection_bias),
          o.groups,
          o.top_groups,
          o.normalize != 0,
          c::value(name, "scale", o.scale),
          c::threads(name, "executor", o.executor)};
}

SOFTNORM_EXPECT_LAST(softnorm_linear_attention_gradient_options, executor);

void softnorm_linear_attention_gradient_init(softnorm_linear_attention_gradient_options* o,
                                             size_t size) {
  const sn::linear_attention_gradient_options usual;
  const softnorm_linear_attention_gradient_options defaults{
      size, c::in_c(usual.scale), {}, {}, static_cast<int32_t>(usual.accumulate), {}};
  c::copy_defaults(&defaults, sizeof defaults, o, size);
}

sn::linear_attention_gradient_options c::options(
    const char* name, const softnorm_linear_attention_gradient_options* given) {
  if (given == nullptr) return {};
  softnorm_linear_attention_gradient_options room;
  const softnorm_linear_attention_gradient_options& o =
      completed(name, "softnorm_linear_attention_gradient_defaults", given, room,
                &softnorm_linear_attention_gradient_init);
  return {c::value(name, "scale", o.scale), c::operand(name, "mean_value", o.mean_value),
          c::array(name, "dmean_value", o.dmean_value), o.accumulate != 0,
          c::threads(name, "executor", o.executor)};
}

SOFTNORM_EXPECT_LAST(softnorm_gradient_options, doffset);

void softnorm_gradient_init(softnorm_gradient_options* o, size_t size) {
  const sn::gradient_options usual;
  const softnorm_gradient_options defaults{size,
                                           c::in_c(usual.scale),
                                           {},
                                           static_cast<int32_t>(usual.accumulate),
                                           usual.softcap,
                                           {},
                                           {},
                                           c::in_c(usual.bias_scale),
                                           {},
                                           c::in_c(usual.sink),
                                           c::in_c(usual.logsumexp),
                                           {},
                                           {},
                                           {},
                                           {},
                                           {},
                                           {},
                                           {},
                                           {},
                                           {}};
  c::copy_defaults(&defaults, sizeof defaults, o, size);
}

sn::gradient_options c::options(const char* name, const softnorm_gradient_options* given) {
  if (given == nullptr) return {};
  softnorm_gradient_options room;
  const softnorm_gradient_options& o =
      completed(name, "softnorm_gradient_defaults", given, room, &softnorm_gradient_init);
  return {c::value(name, "scale", o.scale),
          c::range(name, "range", o.range),
          o.accumulate != 0,
          o.softcap,
          c::operand(name, "x", o.x),
          c::operand(name, "bias", o.bias),
          c::value(name, "bias_scale", o.bias_scale),
          c::operand(name, "keep", o.keep),
          c::value(name, "sink", o.sink),
          c::value(name, "logsumexp", o.logsumexp),
          c::array(name, "dsink", o.dsink),
          c::array(name, "dalpha", o.dalpha),
          c::array(name, "ds", o.ds),
          c::array(name, "db", o.db),
          c::threads(name, "executor", o.executor),
          c::array(name, "dgain", o.dgain),
          c::array(name, "dshift", o.dshift),
          c::array(name, "dtop", o.dtop),
          c::array(name, "doffset", o.doffset)};
}

SOFTNORM_EXPECT_LAST(softnorm_norm_gradient_options, dvariance);

void softnorm_norm_gradient_init(softnorm_norm_gradient_options* o, size_t size) {
  const sn::norm_gradient_options usual;
  const softnorm_norm_gradient_options defaults{size,
                                                {},
                                                usual.weight_offset,
                                                {},
                                                {},
                                                {},
                                                static_cast<int32_t>(usual.accumulate),
                                                {},
                                                {},
                                                {},
                                                {},
                                                {},
                                                {}};
  c::copy_defaults(&defaults, sizeof defaults, o, size);
}

sn::norm_gradient_options c::options(const char* name,
                                     const softnorm_norm_gradient_options* given) {
  if (given == nullptr) return {};
  softnorm_norm_gradient_options room;
  const softnorm_norm_gradient_options& o =
      completed(name, "softnorm_norm_gradient_defaults", given, room, &softnorm_norm_gradient_init);
  return {c::operand(name, "weight", o.weight),
          o.weight_offset,
          c::array(name, "dweight", o.dweight),
          c::array(name, "dbias", o.dbias),
          c::array(name, "work", o.work),
          o.accumulate != 0,
          c::array(name, "dalpha", o.dalpha),
          c::array(name, "dshift", o.dshift),
          c::threads(name, "executor", o.executor),
          c::operand(name, "bias", o.bias),
          c::array(name, "dv", o.dv),
          c::array(name, "dvariance", o.dvariance)};
}

SOFTNORM_EXPECT_LAST(softnorm_loss_options, row_weight);

void softnorm_loss_init(softnorm_loss_options* o, size_t size) {
  const sn::loss_options usual;
  const softnorm_loss_options defaults{size,
                                       c::in_c(usual.scale),
                                       usual.softcap,
                                       {},
                                       {},
                                       usual.label_smoothing,
                                       usual.z_loss,
                                       usual.ignore_index,
                                       static_cast<softnorm_reduction>(usual.reduction),
                                       {},
                                       {},
                                       c::in_c(usual.target_logit),
                                       c::in_c(usual.target_slope),
                                       c::in_c(usual.logsumexp),
                                       usual.first_class,
                                       {},
                                       c::in_c(usual.row_weight)};
  c::copy_defaults(&defaults, sizeof defaults, o, size);
}

sn::loss_options c::options(const char* name, const softnorm_loss_options* given) {
  if (given == nullptr) return {};
  softnorm_loss_options room;
  const softnorm_loss_options& o =
      completed(name, "softnorm_loss_defaults", given, room, &softnorm_loss_init);
  return {c::value(name, "scale", o.scale),
          o.softcap,
          c::operand(name, "keep", o.keep),
          c::operand(name, "class_weight", o.class_weight),
          o.label_smoothing,
          o.z_loss,
          o.ignore_index,
          c::choice<sn::reduction>(name, "reduction", o.reduction, 2),
          c::array(name, "losses", o.losses),
          c::array(name, "dx", o.dx),
          c::value(name, "target_logit", o.target_logit),
          c::value(name, "target_slope", o.target_slope),
          c::value(name, "logsumexp", o.logsumexp),
          o.first_class,
          c::threads(name, "executor", o.executor),
          c::value(name, "row_weight", o.row_weight)};
}

SOFTNORM_EXPECT_LAST(softnorm_table_gradient_options, executor);

void softnorm_table_gradient_init(softnorm_table_gradient_options* o, size_t size) {
  const sn::table_gradient_options usual;
  const softnorm_table_gradient_options defaults{size, static_cast<int32_t>(usual.accumulate), {}};
  c::copy_defaults(&defaults, sizeof defaults, o, size);
}

sn::table_gradient_options c::options(const char* name,
                                      const softnorm_table_gradient_options* given) {
  if (given == nullptr) return {};
  softnorm_table_gradient_options room;
  const softnorm_table_gradient_options& o = completed(name, "softnorm_table_gradient_defaults",
                                                       given, room, &softnorm_table_gradient_init);
  return {o.accumulate != 0, c::threads(name, "executor", o.executor)};
}

SOFTNORM_EXPECT_LAST(softnorm_routing_gradient_options, executor);

void softnorm_routing_gradient_init(softnorm_routing_gradient_options* o, size_t size) {
  const sn::routing_gradient_options usual;
  const softnorm_routing_gradient_options defaults{size,
                                                   static_cast<softnorm_router_score>(usual.score),
                                                   static_cast<int32_t>(usual.normalize),
                                                   static_cast<int32_t>(usual.accumulate),
                                                   {}};
  c::copy_defaults(&defaults, sizeof defaults, o, size);
}

sn::routing_gradient_options c::options(const char* name,
                                        const softnorm_routing_gradient_options* given) {
  if (given == nullptr) return {};
  softnorm_routing_gradient_options room;
  const softnorm_routing_gradient_options& o = completed(
      name, "softnorm_routing_gradient_defaults", given, room, &softnorm_routing_gradient_init);
  return {c::choice<sn::router_score>(name, "score", o.score, 3), o.normalize != 0,
          o.accumulate != 0, c::threads(name, "executor", o.executor)};
}
