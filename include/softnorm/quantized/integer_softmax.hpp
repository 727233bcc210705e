// I-BERT's softmax, in integer arithmetic alone.
#pragma once

#include <softnorm/core/options.hpp>
#include <softnorm/quantized/integer_rows.hpp>

SOFTNORM_BEGIN_SHARED

/// The options of `integer_softmax`.
struct integer_softmax_options {
  /// Positions outside it are excluded, and get 0. The default is the whole row.
  softnorm::range range = detail::whole_row;
  softnorm::executor executor = detail::this_thread;  ///< the threads to use
};

SOFTNORM_END_SHARED

SOFTNORM_BEGIN_DETAIL

// About 32767 e^(-scale d) for a distance d >= 0. With d = k ln 2 + r in steps of the scale, that
// is a quadratic in r, times 32767 / its max, over 2^k.
class integer_exp {
 public:
  explicit integer_exp(double scale) {
    constexpr double a = 0.35815147;
    ln2_ = static_cast<std::uint32_t>(-std::floor(-0.6931 / scale));
    b_ = static_cast<std::uint32_t>(0.96963238 / a / scale);
    c_ = static_cast<std::uint32_t>(1 / a / (scale * scale));
    while ((c_ << spare_bits_) < 0x80000000U) ++spare_bits_;
    // 32767 / c as a multiplier of 31 bits, rounded half up, over 2^exponent.
    const std::uint64_t row_max = c_ << spare_bits_;
    const unsigned exponent = (std::uint64_t{32767} << 47U) / row_max < 1U << 30U ? 48 : 47;
    multiplier_ =
        static_cast<std::uint32_t>(((std::uint64_t{32767} << (exponent + 1)) / row_max + 1) / 2);
    unit_ = 1U << (64 - exponent);
  }

  template <class Lanes>
  SOFTNORM_INLINE Lanes operator()(Lanes distance) const {
    // Long division by ln 2, which halves `unit` k times on its way.
    Lanes r = at_most(distance, 30 * ln2_);
    Lanes unit = unit_;
    unroll<5>([&](index step) SOFTNORM_LAMBDA {
      const int halvings = 16 >> step;
      const Lanes rest = r - ln2_ * static_cast<std::uint32_t>(halvings);
      const Lanes borrowed = 0U - (rest >> 31);
      r = rest ^ ((rest ^ r) & borrowed);
      unit = (unit >> halvings) ^ ((unit ^ (unit >> halvings)) & borrowed);
    });
    const Lanes quadratic = c_ - full_product<Lanes>(r, b_ - r).second;
    const auto [high, low] = full_product<Lanes>(quadratic << spare_bits_, multiplier_);
    // The last bit remembers the low half, which is all that rounding needs of it.
    const auto [whole, fraction] = full_product<Lanes>(high | at_most(low, 1U), unit);
    const Lanes nudged = fraction | (whole & 1U);  // so that only a tie to even is exactly a half
    return whole + ((nudged & (nudged - 1U)) >> 31);
  }

 private:
  std::uint32_t ln2_;
  std::uint32_t b_;
  std::uint32_t c_;
  int spare_bits_ = 0;  // above c
  std::uint32_t multiplier_;
  std::uint32_t unit_;
};

template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN void write_integer_softmax(const line& x, index count,
                                                              const integer_exp& exp,
                                                              const line& y) {
  using lanes = lanes32<T>;
  integer_row<T> row(x, count);
  lanes max = 0U;
  row.each_register([&](lanes& q, lanes live) { max = at_least(max, q & live); });
  max = fold_lanes(max, [](lanes a, lanes b) { return at_least(a, b); });

  lane_total<T> sum;
  row.each_register([&](lanes& q, lanes live) { sum.add(q = exp(max - q) & live); });

  const lanes factor = static_cast<std::uint32_t>((std::uint64_t{1} << 32U) / sum.result());
  const int dropped = y.type == element::u8 ? 24 : 16;
  row.write(y, {}, [&](lanes v, lanes /*none*/) {
    return full_product(row.is_held() ? v : exp(max - v), factor).second >> dropped;
  });
}

struct integer_softmax_kernel {
  static constexpr const char* name = "integer_softmax";

  template <class T>
  static void run(const input& x, const output& y, number scale, const integer_softmax_options& o) {
    integer_call call(name, x, y);
    if (y.type != element::u8 && y.type != element::u16)
      fail(name, "y is %s, but must be uint8_t or uint16_t", name_of(y.type));
    call.expect("scale", scale, {0x1p-15, 1, "from 2^-15 to 1, where the quadratic fits 32 bits"});
    if (is_given(o.range)) call.expect_range(o.range);
    const integer_exp exp(scale);
    call.for_each_row(o.executor, [&](place at) {
      const interval cols = columns_at(o.range, at, x.rows, x.cols);
      const line out = line_of(y, at);
      if (cols.size() > 0)
        write_integer_softmax<float_for<T>>(line_of(x, at).from(cols.begin), cols.size(), exp,
                                            out.from(cols.begin));
      clear_integers(out, {0, cols.begin});
      clear_integers(out, {cols.end, x.cols});
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// I-BERT's softmax in integer arithmetic alone (Kim et al., 2021): y is about softmax(scale x),
/// with a quadratic in place of the exponential. It rounds down, so a row sums to at most 1.
/// @use Matching an I-BERT model or accelerator
/// @param x The input, groups x rows x cols, of `int8_t`, `uint8_t`, `int16_t`, `uint16_t` or
///   `int32_t`. A row has at most 2^31 - 1 columns.
/// @param y The output, of x's shape: `uint8_t` in steps of 2^-8, or `uint16_t` in steps of 2^-16.
///   It may be x.
/// @param scale The value of one step of x. From 2^-15 to 1.
/// @special Positions outside the range get 0. A row of more than 131,076 columns is all 0 if the
///   sum of its 15-bit exponentials passes 2^32.
/// @error Exact: every backend gives the result of the integer formulas in docs/quantization.md.
/// @gradient None: it maps integers to integers.
template <class Array>
void integer_softmax(const Array& x, const output_view& y, any_real scale,
                     const integer_softmax_options& o = {}) {
  detail::entry_point<detail::integer_softmax_kernel, detail::float_for<Array>>()(x, y, scale, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(integer_softmax_kernel)
