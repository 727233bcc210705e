// The step of a normalized transformer, along the unit sphere.
#pragma once

#include <softnorm/norm/l2_normalize.hpp>

SOFTNORM_BEGIN_DETAIL

// Scales a row to unit length.
template <class T>
struct unit_scaling {
  vec<T> scale;
  vec<T> factor;

  static SOFTNORM_NOINLINE unit_scaling of(const source<T>& x) {
    const moments<T> m = moments_of<false>(x, 0);
    const standardizer<T> s = m.dividing_by(euclidean_norm(m, x.shape));
    return {s.about.scale, s.factor};
  }

  SOFTNORM_INLINE unit_scaling for_row(index row) const {
    return {scale.lane(row), factor.lane(row)};
  }
  SOFTNORM_INLINE vec<T> operator()(vec<T> v) const { return v * scale * factor; }
};

struct ngpt_update_kernel {
  static constexpr const char* name = "ngpt_update";

  template <class T>
  static void run(const input& x, const input& block, const output& y, const input& alpha,
                  const norm_options& o) {
    norm_call<T> call(name, x, y, o);
    call.reads("block", block);
    call.broadcasts("alpha", alpha);
    call.for_each_tile([&](norm_tile<T>& t) {
      using unit = unit_scaling<T>;
      const source<T> proposed = t.of(block);
      const source<T> rates = t.of(alpha);
      // A step of up to twice the rate may overflow, and only its direction counts.
      const vec<T> fastest = fold<maximum<T>>([](vec<T> rate) { return abs(rate); }, rates);
      const auto step = [](vec<T> h, vec<T> b, vec<T> rate, const unit& from, const unit& to,
                           vec<T> shrink) {
        return fma(abs(rate) * shrink, to(b) - from(h), from(h) * shrink);
      };
      auto moved = derive(step, t.x, proposed, rates, unit::of(t.x), unit::of(proposed),
                          select(fastest > largest<T> / 4, T(0.25), vec<T>(1)));
      t.derived_once(moved);
      write_unit_length(t, moved, 0);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// N(a + |alpha| (b - a)), where N scales to unit length, a = N(x) and b = N(block) (Loshchilov et
/// al., 2024). `alpha` broadcasts as a weight does. Within 16 epsilon x t, where t is (|a| + |b|)
/// max(1, |alpha|) / the last norm. If the step so nearly cancels that t's own norm is above 8,
/// which takes an |alpha| above 3/8, add 4 epsilon x that norm x |y|.
template <class Array>
void ngpt_update(const Array& x, const input_view& block, const output_view& y,
                 const input_view& alpha, const norm_options& o = {}) {
  detail::kernel_for<detail::ngpt_update_kernel>(x)(x, block, y, alpha, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(ngpt_update_kernel)
