// Draws from softmax(z) by adding Gumbel noise.
#pragma once

#include <softnorm/row/exponentials.hpp>
#include <softnorm/sampling/gumbel_noise.hpp>

SOFTNORM_BEGIN_DETAIL

// Writes the columns of the k largest of z + noise, or -1 for each if `top` is not finite.
template <class T>
void write_gumbel_best(const score_row<T>& z, T top, const rng& r, index k, const line& indices) {
  if (!is_finite(top)) return clear_indices(indices, 0, k);
  const auto noise = gumbel_row<T>(r, z.size, nullptr);
  write_best_columns<T>(perturb<T>(z, top, noise), z.first_col, k, indices);
}

struct gumbel_softmax_kernel {
  static constexpr const char* name = "gumbel_softmax";

  template <class T>
  static void run(const input& x, const output& y, const row_value& tau, rng& r,
                  const score_options& o) {
    score_call<T> call(name, x, y, o);
    call.expect("tau", tau, positive<T>);
    const row_steps steps(r, x);
    call.each_row([&](score_row<T>& z, const target<T>& out) {
      const T top = z.centre();
      if (write_if_degenerate<T>(z, out, top)) return;
      const auto noise = gumbel_row<T>(steps.at(z.at), z.size, z.threads);
      auto perturbed = perturb<T>(z, top, noise);
      if (z.room() != nullptr) perturbed.hold(z.room());
      const wide_factor factor =
          quotient(2, z.has_infinite_origin() ? lesser(z.value_of(tau), 0x1p64) : z.value_of(tau));
      write_normalized<T>(perturbed, out, tempered_exp<T>(peak_of(perturbed), factor));
    });
  }
};

struct gumbel_softmax_hard_kernel {
  static constexpr const char* name = "gumbel_softmax_hard";

  template <class T>
  static void run(const input& x, const output& y, rng& r, const score_options& o) {
    const score_call<T> call(name, x, y, o);
    const row_steps steps(r, x);
    call.each_row([&](score_row<T>& z, const target<T>& out) {
      const T top = z.centre();
      if (write_if_degenerate<T>(z, out, top)) return;
      index column = 0;
      write_gumbel_best(z, top, steps.at(z.at), 1,
                        {reinterpret_cast<char*>(&column), 1, element::i64});
      out.fill(0);
      out.values().set(column - z.first_col, 1);
    });
  }
};

struct gumbel_top_k_kernel {
  static constexpr const char* name = "gumbel_top_k";

  template <class T>
  static void run(const input& x, const output& indices, rng& r, const score_options& o) {
    score_call<T> call(name, x, o);
    const tensor best = call.writes_best("indices", indices, contents::indices);
    const row_steps steps(r, x);
    call.each_row([&](score_row<T>& z, const target<T>& /*none*/) {
      write_gumbel_best(z, z.centre(), steps.at(z.at), best.cols, line_of(best, z.at));
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = softmax((z + noise) / tau), a relaxed draw (Jang et al., 2017; Maddison et al., 2017).
/// Within 8 + 4 |ln y| + 128 / tau ULP of that with exact noise.
template <class Array>
void gumbel_softmax(const Array& x, const output_view& y, const row_value& tau, rng& r,
                    const score_options& o = {}) {
  detail::kernel_for<detail::gumbel_softmax_kernel>(x)(x, y, tau, r, o);
}

/// Exactly 1 at the largest of z + noise, and 0 elsewhere.
template <class Array>
void gumbel_softmax_hard(const Array& x, const output_view& y, rng& r,
                         const score_options& o = {}) {
  detail::kernel_for<detail::gumbel_softmax_hard_kernel>(x)(x, y, r, o);
}

/// k draws from softmax(z) without replacement, in order (Kool et al., 2019). k is the width of
/// `indices`. Slots past the live scores, and all those of a row with a NaN, get -1.
template <class Array>
void gumbel_top_k(const Array& x, const output_view& indices, rng& r, const score_options& o = {}) {
  detail::kernel_for<detail::gumbel_top_k_kernel>(x)(x, indices, r, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(gumbel_softmax_kernel)
SOFTNORM_EXPORT(gumbel_softmax_hard_kernel)
SOFTNORM_EXPORT(gumbel_top_k_kernel)
