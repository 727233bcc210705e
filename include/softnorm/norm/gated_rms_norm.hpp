// RMS normalization with a SiLU gate, as in state-space and linear-attention layers.
#pragma once

#include <softnorm/math/sigmoidal.hpp>
#include <softnorm/norm/beyond_range.hpp>
#include <softnorm/norm/norm_call.hpp>

SOFTNORM_BEGIN_SHARED

/// Where `gated_rms_norm` applies its gate.
enum class gating : std::uint8_t {
  before_norm,  ///< the norm of x silu(gate), as in Mamba-2
  after_norm    ///< the norm, with its weight and bias, times silu(gate), as in Qwen3-Next
};

SOFTNORM_END_SHARED

SOFTNORM_BEGIN_DETAIL

inline constexpr domain any_gating{0, 1, "a gating"};

struct times_silu {
  static constexpr loop_form form = loop_form::dual;
  template <class V>
  SOFTNORM_INLINE V operator()(const V& x, const V& gate) const {
    return x * silu(gate);
  }
};

template <class T>
void gate_then_normalize(const norm_tile<T>& t, const source<T>& gate, double eps) {
  auto product = derive(times_silu{}, t.x, gate);
  const moments<T> m = moments_of<false>(t.derived_once(product), eps);
  const auto write = [&] { t.template standardize<false>(product, m, eps); };
  if (m.about.is_identity) return write();
  // A product has overflowed, or all are so small beside eps that their underflow could show.
  const row_set doubtful =
      t.shape.rows_where(~(m.root(eps) / m.about.scale >= std::sqrt(least_variance<T>)));
  const auto open = derive(compact([](vec<T> g) { return silu(g); }), gate);
  const auto term = [](index /*row*/, T x, T by) { return unbounded<T>(x) * by; };
  normalize_beyond_range<false>(t, doubtful, term, t.x, open, eps, write);
}

template <class Function>
struct times_gate : stepwise {
  static constexpr loop_form form = loop_form::dual;
  Function f;

  template <class Step, class Row, class... Arguments>
  SOFTNORM_INLINE auto operator()(Step step, const Row& gate, const Arguments&... arguments) const {
    const auto open = silu(gate.load(step));
    return f(step, arguments...) * open;
  }
};

template <class T>
void normalize_then_gate(norm_tile<T>& t, const source<T>& gate, double eps,
                         const norm_options& o) {
  const moments<T> m = moments_of<false>(t.held(t.x), eps);
  const standardizer<T> s = m.dividing_by(m.root(eps));
  const times_gate<decltype(t.weighted(times))> gated{{}, t.weighted(times)};
  map(t.shape.y, gated, gate, t.of(o.weight), t.of(o.bias), deviations<T>(t.x, s.about), s.factor);
  t.report(m, [&] { return m.inv_std(eps); });
}

struct gated_rms_norm_kernel {
  static constexpr const char* name = "gated_rms_norm";

  template <class T>
  static void run(const input& x, const input& gate, const output& y, gating order, number eps,
                  const norm_options& o) {
    norm_call<T> call(name, x, y, o, reports::inv_std);
    call.reads("gate", gate);
    call.expect("order", static_cast<double>(order), any_gating);
    call.expect("eps", eps, non_negative<T>);
    call.for_each_tile([&](norm_tile<T>& t) {
      order == gating::before_norm ? gate_then_normalize(t, t.of(gate), eps)
                                   : normalize_then_gate(t, t.of(gate), eps, o);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// `rms_norm` with a SiLU gate (Dao and Gu, 2024): y = rms_norm(x silu(gate)) or y = rms_norm(x)
/// silu(gate), where silu(g) = g sigmoid(g). Each step is rounded to the compute type, but
/// x silu(gate) may lie beyond its range.
/// @use Mamba-2, Qwen3-Next
/// @param gate The gate before its SiLU, of x's shape.
/// @param order Whether the gate acts before the norm, or after its weight and bias.
/// @also inv_std
/// @special silu(g) is 0 where sigmoid(g) is below the smallest normal number. With `after_norm`, a
///   value that its weight made infinite is NaN where silu(gate) is 0.
/// @error Within 24 ULP before the weight and bias.
template <class Array>
void gated_rms_norm(const Array& x, const input_view& gate, const output_view& y, gating order,
                    any_real eps, const norm_options& o = {}) {
  detail::kernel_for<detail::gated_rms_norm_kernel>(x)(x, gate, y, order, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(gated_rms_norm_kernel)
