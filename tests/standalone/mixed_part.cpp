// Compiled once for each kind of host, as the function PART, which has the attributes PART_TARGET.
// It calls each member of the types that files share. It uses no standard container, so any weak
// function that two copies share is ours or xsimd's.
#include <softnorm/softnorm.hpp>

#ifndef PART_TARGET
#define PART_TARGET
#endif

namespace sn = softnorm;

static bool is_near(double found, double wanted) {
  return found - wanted < 1e-3 && wanted - found < 1e-3;
}

PART_TARGET static bool softmax_is_right() {
  const float x[200] = {};
  sn::f16 half[200];
  const float scales[] = {1, 2};
  sn::score_options scores;
  scores.scale = sn::per_row(scales);
  scores.softcap = sn::bf16(30.0F);
  scores.range = sn::window(50);
  scores.executor = sn::executor(2, [](std::int64_t count, sn::task work) {
    while (count-- > 0) work(count);
  });
  sn::softmax(sn::rows(x, 2, 100), sn::rows(half, 2, 100), scores);
  return scores.softcap == 30 && scores.executor.workers() == 2 && half[149].bits == 0 &&
         half[150].bits == sn::f16(0.02F).bits && is_near(static_cast<float>(half[199]), 0.02);
}

PART_TARGET static bool norm_is_right() {
  const sn::f8_e4m3 codes[] = {sn::f8_e4m3(1.0F), sn::f8_e4m3(-7.0F)};
  const float weight[] = {2, 3};
  float y[2] = {};
  float inv_std[1] = {};
  sn::norm_options norm;
  norm.weight = sn::any_view(weight, sn::dtype::f32, {1, 1, 2});
  norm.weight_offset = 1;
  norm.inv_std = inv_std;
  norm.executor = sn::team_member(0, 1);
  sn::rms_norm(sn::quantized(codes, 2.0), sn::view<float>(y, {1, 1, 2}), 0, norm);
  return is_near(y[0], 0.6) && is_near(y[1], -5.6) && is_near(inv_std[0], 0.1) &&
         static_cast<float>(sn::f8_e5m2(3.0F)) == 3;
}

PART_TARGET static bool state_is_right() {
  const float x[3] = {};
  sn::softmax_state<float> state;
  state.observe(x);
  state.add_sink(0);
  return is_near(sn::merge(state, state).state.logsumexp(), 2.0794);  // ln 8
}

PART_TARGET static bool sampling_is_right() {
  const float x[] = {0, 100, 0};
  const sn::sampling_options sampling;
  [[maybe_unused]] sn::bank bank;
  sn::rng r(1);
  if (sn::sample(x, r, sampling) != 1 || r.step != 1) return false;
  try {
    sn::sample(x, 2.0, sampling);
  } catch (const sn::error&) {
    return true;
  }
  return false;
}

// Header-only, the kernel would treble the time of each of the many builds of this file.
PART_TARGET static bool attention_is_right() {
#ifdef SOFTNORM_DISPATCH
  const float v[] = {2, 4};
  const int starts[] = {0, 2};
  float out[2] = {};
  sn::attention_options o;
  o.scale = 0;
  o.batch = sn::packed(starts, starts);
  const auto tokens = sn::rows(v, 2, 1);
  sn::attention(tokens, tokens, tokens, sn::rows(out, 2, 1), sn::weighting::stablemax(), o);
  return is_near(out[0], 3) && is_near(out[1], 3);
#else
  return true;
#endif
}

extern "C" bool PART() {
  return attention_is_right() && softmax_is_right() && norm_is_right() && state_is_right() &&
         sampling_is_right();
}
