// One row of scores z, made from x and the options. Only the row's range is in it, and an
// excluded position reads as -inf, which a live one never does.
#pragma once

#include <softnorm/core/options.hpp>
#include <softnorm/math/sigmoidal.hpp>
#include <softnorm/row/passes.hpp>
#include <softnorm/row/unbounded.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
SOFTNORM_INLINE mask<T> is_excluded(vec<T> z) {
  return z == -infinity<T>;
}

// Below this size a row's top is so far from the ends of T's range that no score which overflowed
// can matter, and needs no second look.
template <class T>
inline constexpr T moderate = largest<T> / T(0x1p32);

template <class T>
class score_row final : public source<T> {
 public:
  place at;
  index first_col;
  T sink;  // -inf if there is none

  score_row(const tensor& x, const score_options& o, place where, interval cols,
            const executor* split)
      : source<T>(cols.size(), split),
        at(where),
        first_col(cols.begin),
        sink(is_given(o.sink) ? static_cast<T>(value_at(o.sink, where, x.rows)) : -infinity<T>),
        rows_(x.rows),
        x_(slice(x)),
        bias_(slice(o.bias)),
        keep_(slice(o.keep)),
        scale_(static_cast<T>(value_of(o.scale))),
        cap_(o.softcap > 0 ? greater(static_cast<T>(o.softcap), smallest_normal<T>) : 0),
        bias_scale_(static_cast<T>(value_of(o.bias_scale))) {
    restage();
  }

  double value_of(const row_value& parameter) const { return value_at(parameter, at, rows_); }

  // This row's part of an array of x's shape.
  line slice(const tensor& array) const { return line_of(array, at).from(first_col); }

  // Where the scores may wait between passes, if they are not x itself.
  void offer(T* room) { room_ = room; }

  T* room() const { return room_; }

  // Call before the first of several passes.
  void prepare() {
    if (room_ != nullptr) this->hold(room_);
  }

  // One more step, after the bias: z *= factor. A product that overflows becomes infinite.
  void multiply_finally(T factor) {
    let_scores_overflow();
    multiply(factor);
  }

  void multiply(T factor) {
    gain_ *= factor;
    restage();
  }

  // Lets a score beyond T's range be infinite, where it would otherwise be the last finite value.
  void let_scores_overflow() { limit_ = infinity<T>; }

  double count_live() {
    prepare();
    return static_cast<double>(this->size) -
           sum_of([](vec<T> z) { return indicator(is_excluded(z)); }, *this);
  }

  // The largest score: NaN if one is, and -inf if nothing is live.
  T peak() {
    prepare();
    return peak_of(*this);
  }

  // The same, for an operator that ignores a common shift, which this may apply: the result is
  // never +inf, and scores that overflowed keep their distances from it.
  T centre() {
    const T top = peak();
    return recentre(top) ? peak() : top;
  }

  // The second half of centre(), given the largest score. True if the scores have changed.
  SOFTNORM_INLINE bool recentre(T top) {
    if (magnitude(top) < moderate<T> && sink < infinity<T>) return false;
    return recentre_extreme();
  }

  // What centre() took from each score.
  double origin() const { return origin_.to_double(); }
  const unbounded<T>& exact_origin() const { return origin_; }

  bool has_infinite_origin() const { return !origin_.finite(); }

  // True if equal values of this size may stand for different scores.
  bool may_blur(T value) const {
    return shifted_ || (has_arithmetic() && magnitude(value) == largest<T>);
  }

  bool exceeds(index position, index other) const {
    return (exact(position) - exact(other)).positive();
  }

 private:
  bool has_bias() const { return bias_.type != element::none; }
  bool has_keep() const { return keep_.type != element::none; }
  bool has_arithmetic() const { return scale_ != 1 || cap_ != 0 || has_bias() || gain_ != 1; }

  void restage() {
    const bool plain = !has_arithmetic() && !has_keep() && !shifted_;
    this->direct = plain ? x_.as_array<T>(this->size) : nullptr;
  }

  bool excludes(index position) const {
    return x_.get(position) == -infinity<double> || (has_keep() && keep_.get(position) == 0) ||
           (has_bias() && bias_.get(position) == -infinity<double>);
  }

  // The definition of a live score, which the vector paths below match wherever they are finite.
  SOFTNORM_COLD unbounded<T> exact(index position) const {
    unbounded<T> z = unbounded<T>(static_cast<T>(x_.get(position))) * scale_;
    if (cap_ != 0) {
      // The cap still tells scores apart up to 32 times the largest T.
      const T plain = z.within(infinity<T>);
      const T ratio =
          is_finite(plain) ? plain / cap_ : (z * T(0x1p-5)).within(infinity<T>) / cap_ * 32;
      z = capped(plain, ratio).front();
    }
    if (has_bias()) z = z + unbounded<T>(static_cast<T>(bias_.get(position))) * bias_scale_;
    z = z * gain_;
    // A negative factor can make -inf of +inf, which would read as excluded.
    return z.is_negative_infinity() ? -largest<T> : z;
  }

  // A tiny z / cap is its own tanh, and may have underflowed.
  SOFTNORM_INLINE vec<T> capped(vec<T> z, vec<T> ratio) const {
    return select(abs(ratio) < T(0x1p-60), z, tanh(ratio) * cap_);
  }

  SOFTNORM_COLD bool recentre_extreme() {
    const T wanted_limit = limit_;
    if (limit_ != largest<T>) {
      limit_ = largest<T>;
      restage();
    }
    const T top = peak();
    if (is_nan(top) || (top == -infinity<T> && sink < infinity<T>)) return wanted_limit != limit_;

    // A top short of the last finite value is exact, and so is all that lies near it.
    const bool saturated = has_arithmetic() && magnitude(top) == largest<T> && any_overflow();
    const bool infinite = greater(top, sink) == infinity<T>;
    if (!infinite && !saturated && wanted_limit == limit_) return false;
    if (!infinite && !has_arithmetic()) return true;

    origin_ = sink;
    for (index position = 0; position < this->size; ++position) {
      if (!excludes(position) && (exact(position) - origin_).positive()) origin_ = exact(position);
    }
    if (sink > -infinity<T>) sink = (unbounded<T>(sink) - origin_).within(largest<T>);
    shifted_ = true;
    limit_ = wanted_limit;
    restage();
    return true;
  }

  // Tells scores that overflowed from masks that were the lowest float all along.
  bool any_overflow() {
    const T* held = this->direct;
    const auto count_infinite = [this](T limit) {
      limit_ = limit;
      return sum_of([](vec<T> z) { return indicator(abs(z) == infinity<T>); }, *this);
    };
    this->direct = nullptr;
    const double unlimited = count_infinite(infinity<T>);
    const double limited = count_infinite(largest<T>);
    this->direct = held;
    return unlimited != limited;
  }

  void stage(index begin, index count, T* to) const override {
    if (shifted_) {
      fill_array(to, count, not_a_number<T>);
      return mend(begin, count, to);
    }
    if (!has_arithmetic() && !has_keep()) return read_line(x_.from(begin), count, to);

    scratch_block<T> x_block;
    scratch_block<T> bias_block;
    scratch_block<T> keep_block;
    const T* x = borrow_line(x_.from(begin), count, x_block.data());
    const T* bias = has_bias() ? borrow_line(bias_.from(begin), count, bias_block.data()) : x;
    if (cap_ == 0 && gain_ == 1 && !has_keep() && stage_if_finite(x, bias, count, to)) return;
    const T* keep = has_keep() ? borrow_line(keep_.from(begin), count, keep_block.data()) : x;
    stage_with_care(x, bias, keep, count, to);
    if (is_nan(peak_of(stored<T>(to, count)))) mend(begin, count, to);
  }

  // The common case: a scale and perhaps a bias, with nothing excluded and nothing infinite.
  SOFTNORM_FLATTEN bool stage_if_finite(const T* x, const T* bias, index count, T* to) const {
    const auto scores = [scale = vec<T>(scale_), factor = vec<T>(bias_scale_), biased = has_bias()](
                            vec<T> v, vec<T> b) {
      return biased ? v * scale + b * factor : v * scale;
    };
    return is_finite(reduce_arrays<sum<T>>(count, writer<T>{to}, scores, x, bias).result().high);
  }

  // Leaves NaN wherever a step before the last was not finite.
  SOFTNORM_FLATTEN void stage_with_care(const T* x, const T* bias, const T* keep, index count,
                                        T* to) const {
    const bool only_scale = cap_ == 0 && !has_bias() && gain_ == 1;
    const auto scores = [&](vec<T> v, vec<T> b, vec<T> kept) {
      mask<T> excluded = is_excluded(v);
      if (has_keep()) excluded = excluded | (kept == T{0});
      vec<T> z = v * scale_;
      if (cap_ != 0) z = select(abs(z) <= largest<T>, capped(z, z / cap_), not_a_number<T>);
      if (has_bias()) {
        excluded = excluded | is_excluded(b);
        z = z + b * bias_scale_;
      }
      const mask<T> sound = abs(only_scale ? v : z) <= largest<T>;
      z = at_most(at_least(z * gain_, -limit_), limit_);
      return select(excluded, -infinity<T>, select(sound, z, not_a_number<T>));
    };
    run_compact_loop(count, to, scores, x, bias, keep);
  }

  SOFTNORM_COLD void mend(index begin, index count, T* to) const {
    for (index i = 0; i < count; ++i) {
      if (!is_nan(load_unaligned<T>(to + i))) continue;
      const index position = begin + i;
      store_unaligned(
          to + i, excludes(position) ? -infinity<T> : (exact(position) - origin_).within(limit_));
    }
  }

  index rows_;
  line x_;
  line bias_;
  line keep_;
  T scale_;
  T cap_;
  T bias_scale_;
  T gain_ = 1;
  T limit_ = largest<T>;
  bool shifted_ = false;
  unbounded<T> origin_;
  T* room_ = nullptr;
};

// If `top` says that a row has a NaN or nothing live, writes what such a row gets, and is true.
template <class T>
bool write_if_degenerate(const source<T>& z, const target<T>& y, T top, T excluded = 0) {
  if (top > -infinity<T>) return false;
  if (top == -infinity<T>) {
    y.fill(excluded);
  } else {
    map(
        y, [=](vec<T> v) { return select(is_excluded(v), excluded, not_a_number<T>); }, z);
  }
  return true;
}

SOFTNORM_END
