// I-BERT's LayerNorm, in integer arithmetic alone.
#pragma once

#include <softnorm/core/options.hpp>
#include <softnorm/quantized/integer_rows.hpp>

SOFTNORM_BEGIN_SHARED
namespace detail {
constexpr any_integer no_shift = 0;  // a constant for the reason in core/options.hpp
}  // namespace detail

/// The options of `integer_layer_norm`.
struct integer_norm_options {
  /// I-BERT's stored shift: x - mean loses this many low bits before it is squared. From 0 to 31,
  /// and 0 keeps them all.
  any_integer shift = detail::no_shift;
  /// Added to the result, and made by `integer_layer_norm_terms`. Of an integer type that `int32_t`
  /// holds. A dimension of size 1 broadcasts, and absent means 0.
  operand_view offsets{};
  softnorm::executor executor = detail::this_thread;  ///< the threads to use
};

SOFTNORM_END_SHARED

SOFTNORM_BEGIN_DETAIL

// floor(sqrt(value)), by Newton's method from above.
inline std::uint64_t integer_root(std::uint64_t value) {
  if (value == 0) return 0;
  std::uint64_t root = 1;
  for (std::uint64_t rest = value; rest != 0; rest >>= 2U) root *= 2;
  for (std::uint64_t next = 0; (next = (root + value / root) / 2) < root;) root = next;
  return root;
}

// To nearest even.
inline std::uint32_t rounded_mean(std::uint64_t sum, std::uint64_t count) {
  const std::uint64_t below = sum / count;
  return static_cast<std::uint32_t>(below + (2 * (sum % count) + (below & 1U) > count));
}

// q - mean has 33 bits, so it is a size and a sign.
template <class Lanes>
struct integer_deviation {
  Lanes size;
  Lanes negative;  // 1 or 0

  SOFTNORM_INLINE integer_deviation(Lanes q, Lanes mean)
      : size(at_least(q, mean) - at_most(q, mean)), negative(at_most(at_least(q, mean) - q, 1U)) {}

  // The size of floor(+-magnitude / 2^bits), with this sign.
  SOFTNORM_INLINE Lanes floored(Lanes magnitude, int bits) const {
    return ((magnitude - negative) >> bits) + negative;
  }
};

// a + b, saturated to int32_t. `a` and the result are signed, and `biased` is b + lane_bias.
template <class Lanes>
SOFTNORM_INLINE Lanes saturating_sum(Lanes a, Lanes biased) {
  const Lanes b = biased ^ lane_bias;
  const Lanes sum = a + b;
  const Lanes overflowed = 0U - (((a ^ sum) & (b ^ sum)) >> 31);
  return sum ^ ((sum ^ ((a >> 31) + (lane_bias - 1))) & overflowed);
}

template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN void write_integer_layer_norm(const line& x, index count,
                                                                 int shift, const line& offsets,
                                                                 const line& y) {
  using lanes = lanes32<T>;
  integer_row<T> row(x, count);
  lane_total<T> sum;
  row.each_register([&](lanes& q, lanes live) { sum.add(q & live); });
  const lanes mean = rounded_mean(sum.result(), static_cast<std::uint64_t>(count));

  pair<lane_total<T>> squares;
  row.each_register([&](lanes& q, lanes live) {
    const integer_deviation<lanes> v(q, mean);
    const lanes size = v.floored(v.size, shift) & live;
    const auto [high, low] = full_product(size, size);
    squares.first.add(high);
    squares.second.add(low);
  });
  // From 2^63 on the root is above 2^31, and the factor is 0 whatever the sum.
  const std::uint64_t sum_of_squares =
      (at_most<std::uint64_t>(squares.first.result(), 1U << 31U) << 32U) + squares.second.result();
  const std::uint64_t deviation = integer_root(sum_of_squares) << static_cast<unsigned>(shift);
  const auto factor = static_cast<std::uint32_t>(deviation == 0 ? 0 : lane_bias / deviation);

  row.write(y, offsets, [&](lanes q, lanes offset) {
    integer_deviation<lanes> v(q, mean);
    v.negative = v.negative & at_most(factor, 1U);
    const lanes size = v.floored(full_product<lanes>(v.size, factor).second, 1);
    return saturating_sum((size ^ (0U - v.negative)) + v.negative, offset);
  });
}

struct integer_layer_norm_kernel {
  static constexpr const char* name = "integer_layer_norm";

  template <class T>
  static void run(const input& x, const output& y, const integer_norm_options& o) {
    integer_call call(name, x, y);
    if (y.type != element::i32) fail(name, "y is %s, but must be int32_t", name_of(y.type));
    call.expect("shift", static_cast<double>(o.shift), {0, 31, "from 0 to 31"});
    if (o.offsets.present()) call.expect_lanes("offsets", o.offsets);
    call.broadcasts("offsets", o.offsets, contents::numbers);
    call.for_each_row(o.executor, [&](place at) {
      write_integer_layer_norm<float_for<T>>(line_of(x, at), x.cols, static_cast<int>(o.shift),
                                             line_of(o.offsets, at), line_of(y, at));
    });
  }
};

struct integer_layer_norm_terms_kernel {
  static constexpr const char* name = "integer_layer_norm_terms";

  template <class T>
  static void run(const input& weight, const input& bias, const output& offsets,
                  const output& scales) {
    checked_call call(name, "weight", weight);
    call.expect_shape("weight", weight, 1, 1, weight.cols);
    call.reads("bias", bias);
    call.writes("scales", scales);
    call.writes_each_row("offsets", offsets, weight.cols, contents::numbers);
    if (offsets.type != element::i32)
      fail(name, "offsets is %s, but must be int32_t", name_of(offsets.type));
    if (scales.type != element_of<T>)
      fail(name, "scales is %s, but must be %s", name_of(scales.type), name_of(element_of<T>));
    const double step = std::sqrt(static_cast<double>(weight.cols)) * 0x1p-30;
    const auto offset_at = [&](index col) {
      return std::floor(line_of(bias, {}).get(col) / line_of(weight, {}).get(col) / step);
    };
    for (index col = 0; col < weight.cols; ++col) {
      call.expect("|weight|", magnitude(line_of(weight, {}).get(col)),
                  {smallest_normal<T> / step, double{largest<T>},
                   "finite, and neither 0 nor so small that its scale underflows"},
                  "channel", col);
      call.expect("bias / weight", offset_at(col) * step,
                  {-0x1p31 * step, (0x1p31 - 1) * step,
                   "under 2 sqrt(n) in size, so that its offset fits int32_t"},
                  "channel", col);
    }
    for (index col = 0; col < weight.cols; ++col) {
      store_unaligned(line_of(offsets, {}).at(col), static_cast<std::int32_t>(offset_at(col)));
      line_of(scales, {}).set(col, step * line_of(weight, {}).get(col));
    }
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// I-BERT's LayerNorm in integer arithmetic alone (Kim et al., 2021): y is about (x - mean) /
/// deviation in steps of sqrt(n) / 2^30, plus the offsets, for rows of n columns. There is no eps,
/// and x's own scale does not matter. To apply the weight, multiply y by the scales from
/// `integer_layer_norm_terms`.
/// @use Matching an I-BERT model or accelerator
/// @param x The input, groups x rows x cols, of `int8_t`, `uint8_t`, `int16_t`, `uint16_t` or
///   `int32_t`. A row has at most 2^31 - 1 columns. Keep its values to I-BERT's 22 bits, since the
///   result gets coarse as the deviation grows.
/// @param y The output, `int32_t`, of x's shape. It may be x.
/// @special A constant row gives the offsets. Adding the offsets saturates.
/// @error Exact: every backend gives the result of the integer formulas in docs/quantization.md.
/// @gradient None: it maps integers to integers.
template <class Array>
void integer_layer_norm(const Array& x, const output_view& y, const integer_norm_options& o = {}) {
  detail::entry_point<detail::integer_layer_norm_kernel, detail::float_for<Array>>()(x, y, o);
}

/// Prepares a LayerNorm's weight and bias for `integer_layer_norm`, once and in floating point.
/// With n channels and G = sqrt(n) / 2^30, offsets = floor(bias / weight / G) and scales = G
/// weight. A channel's real result is its integer result times its scale.
/// @use Loading a layer for `integer_layer_norm`
/// @param weight One row of n values. Each is finite, and neither 0 nor so small that its scale
///   underflows.
/// @param bias Of the weight's shape. bias / weight must be under 2 sqrt(n) in size, so that the
///   offset fits `int32_t`.
/// @param offsets The output for the option `offsets`: n values of `int32_t`.
/// @param scales The output, of the weight's shape: `double` if the weight is, and otherwise
///   `float`.
/// @special A NaN or an infinity in the weight or the bias is an error.
/// @error The formulas are evaluated in `double`, and each scale is then rounded to its type.
/// @gradient None: it prepares a trained layer for inference.
template <class Array>
void integer_layer_norm_terms(const Array& weight, const input_view& bias,
                              const output_view& offsets, const output_view& scales) {
  detail::kernel_for<detail::integer_layer_norm_terms_kernel>(weight)(weight, bias, offsets,
                                                                      scales);
}

SOFTNORM_END

SOFTNORM_EXPORT(integer_layer_norm_kernel)
SOFTNORM_EXPORT(integer_layer_norm_terms_kernel)
