// Draws a token from a row of logits, with temperature and the usual filters.
#pragma once

#include <softnorm/sampling/distribution.hpp>
#include <softnorm/sampling/philox.hpp>

SOFTNORM_BEGIN_DETAIL

struct sample_kernel {
  static constexpr const char* name = "sample";

  // Uses `r` if it is not null, and `u` otherwise.
  template <class T>
  static void run(const input& x, rng* r, double u, const sampling_options& o, index& drawn) {
    if (x.groups != 1 || x.rows != 1) {
      fail(name, "x must be one row, but is %lld x %lld x %lld; use sample_rows",
           printable(x.groups), printable(x.rows), printable(x.cols));
    }
    const output result = row(&drawn, 1);
    drawing_call<T> call(name, x, result, o);
    call.checks().expect("u", u, uniform_draw);
    if (r != nullptr) u = uniform_of(row_steps(*r, x).at({}));
    call.each_row([&](const distribution<T>& logits, index row, place /*at*/) {
      return logits.invert(row, u).column;
    });
  }
};

struct sample_rows_kernel {
  static constexpr const char* name = "sample_rows";

  template <class T>
  static void run(const input& x, const output& indices, rng& r, const sampling_options& o) {
    const drawing_call<T> call(name, x, indices, o);
    const row_steps steps(r, x);
    call.each_row([&](const distribution<T>& logits, index row, place at) {
      return logits.invert(row, uniform_of(steps.at(at))).column;
    });
  }
};

struct sampling_probs_kernel {
  static constexpr const char* name = "sampling_probs";

  template <class T>
  static void run(const input& x, const output& y, const sampling_options& o) {
    const score_options scores = scores_for(o);
    score_call<T> call(name, x, y, scores);
    check_filters(call, o);
    call.for_each_tile(
        [&](score_tile<T>& z, const tile_memory& out) { distribution<T>(z, o).write(out); });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// Inverts the distribution function of one row, in index order, at a 53-bit uniform. Returns -1
/// if the row has a live NaN or nothing live. The row is never sorted, and each running mass is
/// within 8 epsilon of the exact one.
template <class Array>
std::int64_t sample(const Array& x, rng& r, const sampling_options& o = {}) {
  std::int64_t drawn = -1;
  detail::kernel_for<detail::sample_kernel>(x)(x, &r, 0, o, drawn);
  return drawn;
}

/// The same at the host's own uniform, in [0, 1).
template <class Array>
std::int64_t sample(const Array& x, any_real u, const sampling_options& o = {}) {
  std::int64_t drawn = -1;
  detail::kernel_for<detail::sample_kernel>(x)(x, nullptr, u, o, drawn);
  return drawn;
}

/// `sample` for each row of a batch.
template <class Array>
void sample_rows(const Array& x, const output_view& indices, rng& r,
                 const sampling_options& o = {}) {
  detail::kernel_for<detail::sample_rows_kernel>(x)(x, indices, r, o);
}

/// The distribution that `sample` draws from: exactly 0 where filtered out, and otherwise within
/// 8 ULP, plus 3 |ln y| at a temperature other than 1.
template <class Array>
void sampling_probs(const Array& x, const output_view& y, const sampling_options& o = {}) {
  detail::kernel_for<detail::sampling_probs_kernel>(x)(x, y, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(sample_kernel)
SOFTNORM_EXPORT(sample_rows_kernel)
SOFTNORM_EXPORT(sampling_probs_kernel)
