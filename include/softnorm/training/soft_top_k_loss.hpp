// A loss that asks for a row's positives among its soft top k.
#pragma once

#include <softnorm/softmax/soft_top_k.hpp>
#include <softnorm/training/loss_call.hpp>

SOFTNORM_BEGIN_DETAIL

// The gap below a row's k-th score. In a wide one every sigmoid's tail underflows, yet the loss
// still depends on where the threshold lies. Tails that far out are exponentials, so closing the
// gap multiplies them all alike, and brings the threshold nearer to both sides by the same `cut`.
template <class T>
struct score_gap {
  static constexpr T widest = 120;  // across half of which a tail is still a normal float

  vec<T> above;  // the k-th score
  vec<T> below;  // the next, or `above` if the gap stays
  vec<T> width;  // that it is closed to, or 0 if it stays
  vec<T> cut;

  SOFTNORM_INLINE score_gap for_row(index row) const {
    return {above.lane(row), below.lane(row), width.lane(row), cut.lane(row)};
  }

  // z less the k-th score, with the gap closed.
  SOFTNORM_INLINE vec<T> operator()(vec<T> z) const {
    return select(z < above, (z - below) - width, z - above);
  }
};

// For a k that is below the number of live scores.
template <class T>
SOFTNORM_NOINLINE score_gap<T> gap_after(const source<T>& z, const wide<T>& k) {
  vec<T> kth = T{0};
  z.shape.each_row([&](index row) { kth.set_lane(row, threshold_at_rank(z, row, k[row]).value); });
  const auto sides = [](vec<T> v, vec<T> edge) {
    return pair_of(select(v < edge, v, -infinity<T>), indicator(v >= edge));
  };
  const auto [next, reaching] = fold<both<maximum<T>, count<T>>>(compact(sides), z, kth);
  const vec<T> cut = (kth * T(0.5) - next * T(0.5)) - score_gap<T>::widest / 2;
  const mask<T> closes = (cut > T{0}) & lanes_of<T>((reaching == k).bits());
  return {kth, select(closes, next, kth), zero_unless(closes, vec<T>(score_gap<T>::widest)),
          zero_unless(closes, cut)};
}

// With d = z - t, a positive has the loss softplus(-d) and pulls on its own score by sigmoid(-d).
// The threshold t passes the sum of those pulls on to every score, by the slope of its sigmoid.
template <class T>
SOFTNORM_NOINLINE wide<T> soft_top_k_losses(loss_tile<T>& t, const source<T>& positives,
                                            const wide<T>& k) {
  const score_gap<T> gap = gap_after<T>(t.z, k);
  const auto closed = derive(gap, t.z);
  const vec<T> shift = shift_to_sum<T>(closed, k, T{0});

  const auto slope = [](vec<T> v, vec<T> by) {
    const vec<T> tail = logistic(-abs(v - by));
    return fma(-tail, tail, tail);
  };
  // -d at a positive, and -inf elsewhere.
  const auto miss = [](vec<T> v, mask<T> is_positive, vec<T> by, vec<T> cut) {
    return select(is_positive, (by - v) + select(v < T{0}, cut, -cut), -infinity<T>);
  };
  const auto terms = [=](vec<T> z, vec<T> flag, const score_gap<T>& at, vec<T> by) {
    const mask<T> is_positive = ~((flag == T{0}) | is_excluded(z));
    pair<vec<T>> own{T{0}, T{0}};
    if (any(is_positive)) {
      const vec<T> margin = miss(at(z), is_positive, by, at.cut);
      own = {softplus(margin), logistic(margin)};
    }
    return pair_of(own, pair_of(slope(at(z), by), indicator(is_positive)));
  };
  const auto rule = [=](vec<T> z, vec<T> flag, const score_gap<T>& at, const row_terms<T, 3>& by) {
    const mask<T> is_positive = ~(flag == T{0});
    const vec<T> pull =
        any(is_positive) ? logistic(miss(at(z), is_positive, by[0], at.cut)) : vec<T>(0);
    return fma(slope(at(z), by[0]), by[1], -pull) * by[2];
  };
  const auto [own, all] = fold<both<both<sum<T, 0>>, both<sum<T, 0>, count<T>>>>(
      compact(terms), t.z, positives, gap, shift);
  t.write(compact(rule), t.z, positives, gap,
          row_terms<T, 3>{
              {shift, (own.second / all.first).rounded(), (t.share / all.second).rounded()}});
  return own.first / all.second;
}

struct soft_top_k_loss_kernel {
  static constexpr const char* name = "soft_top_k_loss";

  template <class T>
  static void run(const input& x, const operand& positives, const row_value& k,
                  const loss_options& o, double& result) {
    loss_call<T> call(name, x, o);
    call.expect("k", k, counting);
    call.needs("positives", positives);
    call.broadcasts("positives", positives, contents::flags);
    const auto loss = [&](loss_tile<T>& t) {
      const wide<T> wanted = t.z.values_of(k);
      t.settle(t.shape.rows_where(wanted >= t.z.count_live()), 0);
      return soft_top_k_losses<T>(t, {t.shape, positives}, wanted);
    };
    result = call.run(loss, [&](loss_tile<T>& t) { return rows_without_positive(t, positives); });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// Returns the mean or the sum over the rows of the soft top-k loss (Gupta et al., 2024). A row's
/// loss is the mean over its positives of -ln y, with y = soft_top_k(z, k). The option `scale` is
/// the paper's sharpness.
/// @use Retrieval that is judged by its k best answers
/// @param positives A flag for each class, as `keep` has: integers or `bits`, where 0 marks a
///   negative. It has x's shape, and a dimension of size 1 broadcasts.
/// @param k A whole number, at least 1. Its authors take 5.
/// @special A row without a live positive is padding. If k is at least the number of live classes,
///   the loss and the gradient are 0. They are right where y itself underflows. A positive that is
///   further below the threshold than the largest finite value makes the loss +inf.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
double soft_top_k_loss(const Array& x, const operand_view& positives, const row_value& k,
                       const loss_options& o = {}) {
  double result = 0;
  detail::kernel_for<detail::soft_top_k_loss_kernel>(x)(x, positives, k, o, result);
  return result;
}

SOFTNORM_END

SOFTNORM_EXPORT(soft_top_k_loss_kernel)
