// Compiled once for each set of flags, as the function PART. It uses no standard container, so any
// weak function that two copies share is ours or xsimd's.
#include <softnorm/softnorm.hpp>

namespace sn = softnorm;

bool PART() {
  float x[200] = {};
  sn::f16 half[200];
  int best[2];
  const float scales[] = {1, 2};
  sn::score_options scores;
  scores.scale = sn::per_row(scales);
  scores.range = sn::window(50);
  scores.executor = sn::executor(2, [](std::int64_t count, sn::task work) {
    while (count-- > 0) work(count);
  });
  sn::softmax(sn::rows(x, 2, 100), sn::rows(half, 2, 100), scores);

  sn::norm_options norm;
  norm.bias = half;
  sn::layer_norm(x, x, 1e-5, norm);
  sn::rng r(1);
  sn::gumbel_top_k(x, best, r);
  const sn::sampling_options sampling;
  [[maybe_unused]] sn::bank bank;
  sn::softmax_state<float> state;
  state.observe(x);
  state.add_sink(sn::bf16(1.0F));
  try {
    sn::sample(x, 2.0, sampling);
  } catch (const sn::error&) {
    return x[199] == static_cast<float>(sn::f16(0.02F)) &&
           sn::merge(state, state).state.logsumexp() > 5;
  }
  return false;
}
