// The step after linear attention's matrix products.
#pragma once

#include <softnorm/call/bind.hpp>
#include <softnorm/call/checks.hpp>
#include <softnorm/core/options.hpp>
#include <softnorm/driver/tiling.hpp>
#include <softnorm/extended/unbounded.hpp>
#include <softnorm/pass/map_fold.hpp>

SOFTNORM_BEGIN_SHARED

/// What `finish_linear_attention` makes of a query's row. N is scale x, and Z is scale times the
/// dot product of the query's features and `key_sum`.
enum class linear_rule : std::uint8_t {
  plus_eps,      ///< N / (Z + eps), the usual rule
  at_least_eps,  ///< N / max(Z, eps), as in cosFormer
  performer,     ///< N / Z, with 2 eps added to Z if |Z| <= eps, as in Performer
  mala,          ///< N + N / (Z + eps) - Z mean_value, as in MALA
  in_line        ///< N + (1 - Z) mean_value, as in InLine
};

/// The options of `finish_linear_attention`.
struct linear_attention_options {
  row_value scale = detail::one;  ///< multiplies both N and Z, such as 1 / (keys sqrt(d))
  /// The mean of the values' rows, which broadcasts to x. The rules `mala` and `in_line` need it,
  /// and the others refuse it.
  operand_view mean_value{};
  softnorm::executor executor = detail::this_thread;  ///< the threads to use
};

SOFTNORM_END_SHARED

SOFTNORM_BEGIN_DETAIL

// The rows of a tile, but as wide as the features.
template <class T>
SOFTNORM_INLINE tile<T> feature_tile(const tile<T>& rows, const tensor& features) {
  tile<T> shape(rows.height(), features.cols);
  static_cast<tile_place&>(shape) = rows;
  return shape;
}

// scale times the dot product of each of a tile's rows of two arrays, and NaN if either overflows.
template <class T>
SOFTNORM_NOINLINE wide<T> dot_products(const tile<T>& rows, const tensor& a, const tensor& b,
                                       vec<T> scale) {
  tile<T> shape = feature_tile(rows, a);
  const wide<T> dot = fold<sum<T>>(times, source<T>(shape, a), source<T>(shape, b));
  return select(at_least(abs(dot * scale), abs(dot)) <= double{largest<T>}, dot * scale,
                not_a_number<double>);
}

// The dot product of one row, which may overflow. It is NaN unless both arrays are finite there.
template <class T>
SOFTNORM_COLD unbounded<double> unbounded_dot_product(const tile<T>& rows, index row,
                                                      const tensor& a, const tensor& b) {
  tile<T> shape = feature_tile(rows, a);
  const source<T> first(shape, a);
  const source<T> second(shape, b);
  const auto product = [](index /*row*/, T p, T q) { return unbounded<T>(p) * q; };
  const unbounded_row<T> terms(product, first, second, row);
  double dot = not_a_number<double>;
  if (terms.are_numbers())
    terms.with_shifted(terms.shift_with(), [&](const source<T>& all) { dot = sum_of(all)[row]; });
  return {dot, -terms.shift_with()};
}

// Writes the active rows by the rule, for a Z that T need not hold.
template <class T>
SOFTNORM_COLD void finish_beyond_range(const source<T>& products, const source<T>& mean,
                                       linear_rule rule, double scale, unbounded<double> z,
                                       double eps) {
  unbounded<double> divisor = z + eps;
  if (rule == linear_rule::at_least_eps) divisor = z.rounded() < eps ? eps : z;
  if (rule == linear_rule::performer) divisor = magnitude(z.rounded()) <= eps ? divisor + eps : z;
  const auto finish = [&](T x, T mean_value) {
    const unbounded<double> n = unbounded<double>(x) * scale;
    unbounded<double> y = rule == linear_rule::in_line ? double{mean_value}
                          : divisor.is_zero()          ? n * 0.0
                                                       : n / divisor;
    if (mean.present()) y = n + y - z * double{mean_value};
    return static_cast<T>(y.rounded());
  };
  map(products.shape.y, compact([](vec<T> y) { return y; }),
      derive_each<T>(finish, products, mean.present() ? mean : products));
}

template <class T>
wide<T> guarded_divisor(linear_rule rule, const wide<T>& dot, double eps) {
  const wide<T> divisor = rule == linear_rule::at_least_eps ? at_least(dot, eps)
                          : rule == linear_rule::performer
                              ? select(abs(dot) <= eps, dot + eps + eps, dot)
                              : dot + eps;
  return select(wide<T>(divisor.rounded()) == 0.0, infinity<double>, divisor);
}

template <class T>
void check_finish(checked_call& call, const tensor& features, const tensor& key_sum,
                  linear_rule rule, double eps, const row_value& scale, const tensor& mean_value) {
  call.expect_shape("features", features, call.x().groups, call.x().rows, features.cols);
  call.uses("features", features, false);
  call.expect_rows_of("key_sum", key_sum, features.cols);
  call.uses("key_sum", key_sum, false);
  call.expect("rule", static_cast<double>(rule), {0, 4, "a linear_rule"});
  call.expect("eps", eps, non_negative<T>);
  call.expect("scale", scale, any_finite<T>);
  const bool blends = rule == linear_rule::mala || rule == linear_rule::in_line;
  call.refuse("mean_value", mean_value.present() && !blends);
  if (blends && !mean_value.present()) fail(call.kernel(), "this rule needs mean_value");
  call.broadcasts("mean_value", mean_value);
}

struct finish_linear_attention_kernel {
  static constexpr const char* name = "finish_linear_attention";

  template <class T>
  static void run(const input& x, const input& features, const input& key_sum, const output& y,
                  linear_rule rule, number eps, const linear_attention_options& o) {
    checked_call call(name, "x", x, false, contents::values);
    check_finish<T>(call, features, key_sum, rule, eps, o.scale, o.mean_value);
    call.writes("y", y);
    if (x.cols == 0) return;

    const auto quotient = [](const auto& v, vec<T> scale, vec<T> by) { return v * scale / by; };
    const auto mala = [](const auto& v, const auto& mean, vec<T> scale, vec<T> by, vec<T> share) {
      return fma(mean, share, v * scale + v * scale / by);
    };
    const auto in_line = [](const auto& v, const auto& mean, vec<T> scale, vec<T> share) {
      return fma(mean, share, v * scale);
    };
    for_each_tile<T>({x, &y}, o.executor, [&](tile<T>& shape) {
      const source<T> products(shape, shape.x);
      const source<T> mean(shape, o.mean_value);
      const vec<T> scale = rounded_for(o.scale, shape, x.rows);
      const wide<T> dot = dot_products(shape, features, key_sum, scale);
      const row_set beyond = shape.rows_where(~(abs(dot) + 2 * eps <= double{largest<T>}));
      shape.each_row(beyond, [&](index row) {
        const double own = scale.lane(row);
        const unbounded<double> z = unbounded_dot_product(shape, row, features, key_sum) * own;
        shape.with_only(row_bit(row),
                        [&] { finish_beyond_range(products, mean, rule, own, z, eps); });
        shape.drop(row_bit(row));
      });
      if (rule == linear_rule::in_line)
        return map(shape.y, in_line, products, mean, scale, (wide<T>(1) - dot).rounded());
      const vec<T> divisor = guarded_divisor(rule, dot, eps).rounded();
      rule == linear_rule::mala ? map(shape.y, mala, products, mean, scale, divisor, -dot.rounded())
                                : map(shape.y, dual(quotient), products, scale, divisor);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = N / (Z + eps), or another `linear_rule`, with N = scale x and Z = scale features . key_sum
/// for each query. It turns the matrix products of linear attention, with a feature map f, into its
/// output.
/// @use After linear attention's matrix products
/// @param x The products f(q) S, where S = sum f(k)^T v: groups x queries x the values' width.
/// @param features The rows f(q), groups x queries x any width.
/// @param key_sum The sum of f(k), as wide as `features`. It is one row for a group, or under a
///   causal mask a running sum with a row for each query. A dimension of size 1 broadcasts.
/// @param y The output, of x's shape. It may be x.
/// @param rule The formula. `mala` and `in_line` need the option `mean_value`, and the others
///   refuse it.
/// @param eps At least 0. `in_line` does not use it.
/// @special A term whose divisor is 0 is left out, so a padded query's quotient is 0 at eps = 0
///   too. Z may lie beyond the compute type's range. A NaN or an infinity in `features` or
///   `key_sum` makes the row NaN.
/// @error Z is within 3 epsilon x the sum of its terms' magnitudes, and the rest adds 4 ULP to each
///   term of the rule.
template <class Array>
void finish_linear_attention(const Array& x, const input_view& features, const input_view& key_sum,
                             const output_view& y, linear_rule rule, any_real eps,
                             const linear_attention_options& o = {}) {
  detail::kernel_for<detail::finish_linear_attention_kernel>(x)(x, features, key_sum, y, rule, eps,
                                                                o);
}

SOFTNORM_END

SOFTNORM_EXPORT(finish_linear_attention_kernel)
