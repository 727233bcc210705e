// Arithmetic sampling: sequences that are each a fair draw, and spread out as a set.
#pragma once

#include <softnorm/sampling/drawing_call.hpp>
#include <softnorm/sampling/philox.hpp>

SOFTNORM_BEGIN_DETAIL

inline void expect_doubles(const char* kernel, const tensor& codes) {
  if (codes.type != element::f64)
    fail(kernel, "codes is %s, but must be double", name_of(codes.type));
}

struct arithmetic_codes_kernel {
  static constexpr const char* name = "arithmetic_codes";

  template <class T>
  static void run(const output& codes, rng& r) {
    expect_doubles(name, codes);
    const checked_call call(name, "codes", codes, true);
    const row_steps steps(r, codes);
    if (codes.cols == 0) return;
    const auto code = [apart = static_cast<T>(codes.cols + 1)](vec<T> number, vec<T> u) {
      const vec<T> sum = number / apart + u;
      return select(sum < T{1}, sum, sum - T{1});
    };
    for_each_tile<T>({codes, &codes}, this_thread, [&](tile<T>& shape) {
      const wide<T> uniforms =
          shape.by_row([&](index row) { return uniform_of(steps.at(shape.at(row))); });
      map_columns(shape, 1, code, uniforms.rounded());
    });
  }
};

// A token of probability p stretches the code by 1 / p, which leaves gaps of about 2^-53 / p
// between the values that the new code can have. Noise that spans several gaps, seeded by the old
// code, fills them, so the code never runs out of digits. Reflecting it at 0 and 1 keeps it
// uniform.
inline double next_code(double code, const draw& drawn) {
  if (drawn.probability >= 1) return drawn.rest;
  const double width = 0x1p-50 / at_least(drawn.probability, 0x1p-51);
  const double noise = uniform_of(rng(bit_cast<std::int64_t>(code)), stream::code_digits) - 0.5;
  const double moved = magnitude(scalar_fma(noise, width, drawn.rest));
  return at_most(at_most(moved, 2 - moved), uniform_draw.high);
}

struct arithmetic_sample_kernel {
  static constexpr const char* name = "arithmetic_sample";

  template <class T>
  static void run(const input& x, const output& indices, const output& codes,
                  const sampling_options& o) {
    const score_options scores = scores_for(o);
    drawing_call<T> call(name, x, indices, o, scores);
    refuse_team(name, o.executor, "checks every code before it changes one");
    expect_doubles(name, codes);
    const tensor uniforms = call.writes_each_row("codes", codes, 1, contents::numbers);
    call.expect_each("codes", uniforms, uniform_draw);
    const auto code_at = [&](place at) { return line_of(uniforms, at).get(0); };
    const auto advance = [&](place at, const draw& drawn) {
      report(uniforms, at, next_code(code_at(at), drawn));
    };
    const typename drawing_call<T>::recorder after_each = advance;
    call.each_row(code_at, &after_each);
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// Fills each row of N codes with (i / (N + 1) + u) mod 1 for i = 1 to N, where u is one uniform
/// draw for the row (Vilnis et al., 2023). Each code is uniform in [0, 1), and together they are
/// evenly spaced.
/// @use The starting codes of `arithmetic_sample`
/// @param codes The output, of `double`, with a column for each sequence to decode.
/// @param r The random number generator, which takes one step for each row.
/// @special A row with no columns still takes its step.
/// @error Neighbouring codes are 1 / (N + 1) apart, mod 1, to within 1e-15.
/// @gradient None: it has no input.
template <class Array>
void arithmetic_codes(Array&& codes, rng& r) {
  detail::kernel_for<detail::arithmetic_codes_kernel>(codes)(codes, r);
}

/// One step of arithmetic sampling (Vilnis et al., 2023). Each row draws a token as `sample` does,
/// with its code as the uniform. The code is then replaced by its position within that token's
/// share of [0, 1), ready for the next step. The digits that a token of probability p uses up are
/// replaced by pseudorandom ones, made from the old code, so the draws stay fair for any number of
/// steps. The executor cannot be a `team_member`.
/// @use Several diverse sequences, each a fair draw
/// @param indices The output, one token for each row, of an integer type.
/// @param codes One `double` in [0, 1) for each row, read and then overwritten. `arithmetic_codes`
///   makes the first ones.
/// @special A row that gives -1 keeps its code, and so does a row at temperature 0. With the token
///   -1, `logprob` is NaN for a live NaN, and -inf for nothing live.
/// @error Each cumulative probability is within 8 epsilon of the exact one. `logprob` is within
///   (8 + 4 |logprob|) epsilon. The new code is within 16 epsilon / p.
/// @gradient None: it draws tokens.
template <class Array>
void arithmetic_sample(const Array& x, const output_view& indices, const output_view& codes,
                       const sampling_options& o = {}) {
  detail::kernel_for<detail::arithmetic_sample_kernel>(x)(x, indices, codes, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(arithmetic_codes_kernel)
SOFTNORM_EXPORT(arithmetic_sample_kernel)
