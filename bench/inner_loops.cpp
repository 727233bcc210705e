// The passes of a few kernels, each as the engine's loop over whole steps of one row, for
// bench/estimate.py to count. It is compiled to assembly and never run.
#include <softnorm/softnorm.hpp>

namespace softnorm::detail {

using lanes = vec<float>;
using in_row = plain_row_codec<float>;

template <class Reducer, bool Writes, class Function, class... More>
SOFTNORM_INLINE void pass(index count, void* partial, const Function& f, float* y, float* x,
                          const More&... more) {
  run_steps<float, Writes, Reducer>(lookahead{}, 0,
                                    *static_cast<typename Reducer::partial*>(partial),
                                    four_registers{0}, count, f, in_row(y), in_row(x), more...);
}

#define PASS(name, Reducer, writes, f, ...)                                                      \
  extern "C" SOFTNORM_FLATTEN void name(index n, void* partial, float* y, float* x,              \
                                        [[maybe_unused]] float* w, [[maybe_unused]] float own) { \
    pass<Reducer, writes>(n, partial, f, y, __VA_ARGS__);                                        \
  }

using squares = power_sums<float, false>;
using sums_and_squares = power_sums<float, true>;
using log_terms = both<maximum<float>, top_and_rest<float>>;

PASS(
    softmax_terms, no_reduction, true, [](const auto& v) { return unshifted_exp(v); }, x)
PASS(softmax_sum, sum<float>, false, unchanged, x)
// What `normalizer` does with a sum that is no float, as most are.
PASS(
    softmax_quotients, no_reduction, true,
    [own](const auto& v) { return zero_where(v < own, v) * 1.5F; }, x)
PASS(log_softmax_sums, log_terms, false, (scores_and_terms<float>{{}, {own}}), x)
PASS(
    log_softmax_write, no_reduction, true, [own](const auto& v) { return (v - own) - 1.5F; }, x)
PASS(
    sigmoid_write, no_reduction, true, [](const auto& v) { return logistic(v); }, x)
PASS(
    dyt_write, no_reduction, true, [own](const auto& v) { return tanh(v * own); }, x)
PASS(rms_norm_squares, squares, false, unchanged, x)
PASS(
    rms_norm_write, no_reduction, true,
    [own](const auto& v, const auto& by) { return v * own * by; }, x, in_row(w))

}  // namespace softnorm::detail
