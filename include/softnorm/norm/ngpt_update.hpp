// The step of a normalized transformer, along the unit sphere.
#pragma once

#include <softnorm/moments/unit_scaling.hpp>
#include <softnorm/norm/norm_call.hpp>

SOFTNORM_BEGIN_DETAIL

// a + |alpha| (b - a)
struct ngpt_step {
  template <class T>
  SOFTNORM_INLINE vec<T> operator()(vec<T> h, vec<T> b, vec<T> rate, const unit_scaling<T>& from,
                                    const unit_scaling<T>& to) const {
    return fma(abs(rate), to(b) - from(h), from(h));
  }
};

// A quarter of a + |alpha| (b - a), in pairs of doubles. The whole might overflow.
template <class T>
struct precise_step {
  precise_unit_scaling<T> from;
  precise_unit_scaling<T> to;

  SOFTNORM_INLINE precise_step for_row(index row) const {
    return {from.for_row(row), to.for_row(row)};
  }

  SOFTNORM_NOINLINE SOFTNORM_FLATTEN precise<T> operator()(vec<T> h, vec<T> b, vec<T> alpha) const {
    const precise<T> start = from({h});
    const wide<T> rate = abs(alpha);
    const wide<T> lent = select(rate > 0x1p900, wide<T>(0x1p40), 1);  // for Dekker's product
    const precise<T> way = sum_or_zero(-start, to({b})).scaled(lent * 0.25);
    return sum_or_zero(start.scaled(0.25), way * precise<T>{rate / lent});
  }

 private:
  // What is left below 2^-96 of the terms is their roundings, which the last norm would blow up.
  static SOFTNORM_INLINE precise<T> sum_or_zero(const precise<T>& a, const precise<T>& b) {
    const precise<T> sum = a + b;
    const wide_mask<T> cancelled = abs(sum.high) < abs(a.high) * 0x1p-96;
    return {select(cancelled, 0, sum.high), select(cancelled, 0, sum.low)};
  }
};

template <class T>
SOFTNORM_COLD void write_precise_step(const norm_tile<T>& t, const source<T>& block,
                                      const source<T>& rates) {
  using unit = precise_unit_scaling<T>;
  const auto rounded = [](vec<T> h, vec<T> b, vec<T> rate, const precise_step<T>& step) {
    return step(h, b, rate).high.rounded();
  };
  const auto square = [](vec<T> h, vec<T> b, vec<T> rate, const precise_step<T>& step,
                         const unit& last) { return last(step(h, b, rate)).squared(); };
  const auto result = [](vec<T> h, vec<T> b, vec<T> rate, const precise_step<T>& step,
                         const unit& last) { return last(step(h, b, rate)).high.rounded(); };
  const precise_step<T> step{unit::of(t.x), unit::of(block)};
  unit last(unit_scaling<T>::of(derive(compact(rounded), t.x, block, rates, step)));
  last.refine(fold<precise_sum<T>>(compact(square), t.x, block, rates, step, last));
  t.write(compact(result), t.x, block, rates, step, last);
}

// With rates up to A >= 1 and a last norm N, the roundings in T come to at most
// A (10 + (9 A - 3.5) / N) of the 32 half epsilons that the bound allows.
template <class T>
SOFTNORM_INLINE wide_mask<T> needs_precise_step(vec<T> fastest, const wide<T>& norm) {
  const wide<T> most = at_least(fastest, 1);
  return ~(norm * (wide<T>(32) - most * 10) > most * (most * 9 - 3.5));
}

struct ngpt_update_kernel {
  static constexpr const char* name = "ngpt_update";

  template <class T>
  static void run(const input& x, const input& block, const output& y, const input& alpha,
                  const norm_options& o) {
    norm_call<T> call(name, x, y, o);
    call.reads("block", block);
    call.needs("alpha", alpha);
    call.broadcasts("alpha", alpha);
    call.for_each_tile([&](norm_tile<T>& t) {
      using unit = unit_scaling<T>;
      const source<T> proposed = t.of(block);
      const source<T> rates = t.of(alpha);
      const vec<T> fastest = fold<maximum<T>>([](vec<T> rate) { return abs(rate); }, rates);
      auto moved = derive(ngpt_step{}, t.x, proposed, rates, unit::of(t.x), unit::of(proposed));
      const moments<T> m = moments_of<false>(t.derived_once(moved), 0);
      const wide<T> norm = euclidean_norm(m, t.shape);
      const row_set delicate =
          t.shape.rows_where(needs_precise_step(fastest, norm / m.about.scale));
      t.shape.with_only(~delicate,
                        [&] { t.template write_divided<false, usually::bare>(moved, m, norm); });
      t.shape.with_only(delicate, [&] { write_precise_step(t, proposed, rates); });
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = N(a + |alpha| (b - a)), where N scales a row to unit length, a = N(x) and b = N(block)
/// (Loshchilov et al., 2024). A row whose step nearly cancels, or with any |alpha| above about 1.5,
/// is computed in pairs of doubles and takes 20 to 30 times as long.
/// @use nGPT's residual update
/// @param x The hidden state, groups x rows x cols.
/// @param block The output of the attention or MLP block, of x's shape.
/// @param alpha The learned rates, usually one for each column. A dimension of size 1 broadcasts.
/// @special N of a row of zeros is zeros. An element of the step that cancels wholly is 0. In
///   `double`, an element of a or b may underflow before a large alpha would have brought it back.
/// @error Before the weight and bias, within 16 epsilon x (|a| + |b|) / L, where L is the length
///   that the last N divides by, or 1 ULP if a large alpha makes that less. This holds until an
///   element of the step cancels 40 bits.
template <class Array>
void ngpt_update(const Array& x, const input_view& block, const output_view& y,
                 const input_view& alpha, const norm_options& o = {}) {
  detail::kernel_for<detail::ngpt_update_kernel>(x)(x, block, y, alpha, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(ngpt_update_kernel)
