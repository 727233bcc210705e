// RMSNorm with its statistic taken from the start of the row.
#pragma once

#include <softnorm/norm/norm_call.hpp>

SOFTNORM_BEGIN_DETAIL

// Checks the parameter `count`, and returns it.
inline index expect_measured_count(const checked_call& call, double count) {
  const auto cols = static_cast<double>(call.x().cols);
  call.expect(
      "count", count,
      {1, is_empty(call.x()) ? DBL_MAX : cols, "an integer from 1 to the row's length", true});
  return static_cast<index>(at_most(count, cols));
}

// The moments of the first `count` columns, and their root in the scale of those.
template <class T>
SOFTNORM_INLINE pair<moments<T>, wide<T>> measure_start(const source<T>& x, index count,
                                                        double eps) {
  tile<T> start = x.shape;
  start.open(x.shape.height(), {0, count});
  moments<T> m = moments_of<false>(source<T>(start, static_cast<const tile_memory&>(x)), eps);
  wide<T> root = m.root(eps);
  if (!m.about.is_identity) {
    // The rest of the row may be far larger, so it is scaled only if the factor needs that.
    const wide<T> scale = m.about.scale;
    const wide_mask<T> needless = (scale > 1.0) & (root / scale > double{smallest_normal<T>});
    root = select(needless, root / scale, root);
    m.unscale(needless);
  }
  return {m, root};
}

template <class T>
void write_partial_rms_norm(norm_tile<T>& t, index count, double eps) {
  const auto [m, root] = measure_start(t.held(t.x), count, eps);
  if (!m.about.is_identity) {
    const row_set zero_root = t.shape.rows_where(root == 0.0);
    t.shape.with_only(zero_root, [&] {
      t.write(compact([](vec<T> v) { return zero_unless(either_nan(v, v), v); }), t.x);
    });
    t.shape.drop(zero_root);
  }
  t.template write_and_report<false, usually::weighted>(t.x, m, root);
}

struct partial_rms_norm_kernel {
  static constexpr const char* name = "partial_rms_norm";

  template <class T>
  static void run(const input& x, const output& y, number count, number eps,
                  const norm_options& o) {
    const norm_call<T> call(name, x, y, o, reports::inv_std);
    call.expect("eps", eps, non_negative<T>);
    const index measured = expect_measured_count(call, count);
    call.for_each_tile([=](norm_tile<T>& t) { write_partial_rms_norm(t, measured, eps); });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = x / sqrt(m + eps), where m is the mean of x^2 over the first `count` columns
/// (Zhang and Sennrich, 2019). The whole row is divided.
/// @use Models trained with pRMSNorm
/// @param count A whole number from 1 to the row's length.
/// @also inv_std
/// @special A NaN or an infinity past the first `count` columns affects only its own output. If m +
///   eps is 0, every value but a NaN gives 0 before the bias.
/// @error Within 8 ULP before the weight and bias. In `float`, an m + eps between 0 and 1e-75 may
///   count as larger than it is.
template <class Array>
void partial_rms_norm(const Array& x, const output_view& y, any_real count, any_real eps,
                      const norm_options& o = {}) {
  detail::kernel_for<detail::partial_rms_norm_kernel>(x)(x, y, count, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(partial_rms_norm_kernel)
