// Draws a token from a row of logits, with temperature and the usual filters.
#pragma once

#include <softnorm/sampling/drawing_call.hpp>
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
    const score_options scores = scores_for(o);
    const drawing_call<T> call(name, x, result, o, scores);
    call.expect("u", u, uniform_draw);
    refuse_team(name, o.executor, "returns one result");
    if (r != nullptr) u = uniform_of(row_steps(*r, x).at({}));
    call.each_row([u](place /*at*/) { return u; });
  }
};

struct sample_rows_kernel {
  static constexpr const char* name = "sample_rows";

  // Uses `shared` if it is not null, and otherwise each row's seed and step or its uniform.
  template <class T>
  static void run(const input& x, const output& indices, rng* shared, const tensor& own,
                  const tensor& own_steps, const sampling_options& o) {
    const score_options scores = scores_for(o);
    drawing_call<T> call(name, x, indices, o, scores);
    if (shared != nullptr) {
      const row_steps steps = steps_for(call, *shared);
      return call.each_row([&](place at) { return uniform_of(steps.at(at)); });
    }
    call.uses("draws", own, false, contents::numbers);
    const tensor values = call.shaped("draws", own, x.groups, x.rows, 1);
    if (!own_steps.present()) {
      call.expect_each("draws", values, uniform_draw);
      return call.each_row([&](place at) { return line_of(values, at).get(0); });
    }
    const tensor steps = call.writes_each_row("draws", own_steps, 1, contents::numbers);
    refuse_team(name, o.executor, "advances an rng");
    call.each_row([&](place at) {
      return uniform_of(
          rng(*plain_row<std::uint64_t>(values, at), (*plain_row<std::uint64_t>(steps, at))++));
    });
  }
};

template <class Draws>
using if_generators = require<outlives<Draws> && std::is_same_v<value_of<Draws>, rng>>;

template <class Draws>
using if_numbers = require<element_of<value_of<const Draws>> != element::none>;

template <class Draws>
inline constexpr bool are_uniforms = detected<if_numbers, bare<Draws>> || is_erased<const Draws&>;

struct sampling_probs_kernel {
  static constexpr const char* name = "sampling_probs";

  template <class T>
  static void run(const input& x, const output& y, const sampling_options& o) {
    const score_options scores = scores_for(o);
    score_call<T> call(name, x, y, scores);
    const sampling_filters filters(call, o);
    call.refuse("logprob", o.logprob.present());
    call.for_each_tile(
        [&](score_tile<T>& z, const tile_memory& out) { distribution<T>(z, filters).write(out); });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// Draws a token from one row of logits, after the options' temperature and filters, and returns
/// its index. It takes a 53-bit uniform from `r`, and returns the first token at which the
/// cumulative probability, in index order, exceeds it. The row is never sorted. The executor cannot
/// be a `team_member`.
/// @use The next token
/// @param x The logits. It must be one row.
/// @special With the token -1, `logprob` is NaN for a live NaN, and -inf for nothing live.
/// @error Each cumulative probability is within 8 epsilon of the exact one. `logprob` is within
///   (8 + 4 |logprob|) epsilon.
/// @gradient None: it draws tokens.
template <class Array>
std::int64_t sample(const Array& x, rng& r, const sampling_options& o = {}) {
  std::int64_t drawn = -1;
  detail::kernel_for<detail::sample_kernel>(x)(x, &r, 0, o, drawn);
  return drawn;
}

/// Draws a token from one row of logits with the caller's own uniform. It returns the first token
/// at which the cumulative probability, in index order and after the options' temperature and
/// filters, exceeds `u`. The executor cannot be a `team_member`.
/// @use The next token, with your own random numbers
/// @param x The logits. It must be one row.
/// @param u In [0, 1).
/// @special With the token -1, `logprob` is NaN for a live NaN, and -inf for nothing live.
/// @error Each cumulative probability is within 8 epsilon of the exact one. `logprob` is within
///   (8 + 4 |logprob|) epsilon.
template <class Array>
std::int64_t sample(const Array& x, any_real u, const sampling_options& o = {}) {
  std::int64_t drawn = -1;
  detail::kernel_for<detail::sample_kernel>(x)(x, nullptr, u, o, drawn);
  return drawn;
}

/// Draws a token from each row of logits, as `sample` does. The rows take successive steps of `r`,
/// so a batch equals its rows sampled in turn. The executor cannot be a `team_member`.
/// @use The next tokens of a batch
/// @param indices The output, one token for each row, of an integer type.
/// @special With the token -1, `logprob` is NaN for a live NaN, and -inf for nothing live.
/// @error Each cumulative probability is within 8 epsilon of the exact one. `logprob` is within
///   (8 + 4 |logprob|) epsilon.
/// @gradient None: it draws tokens.
template <class Array>
void sample_rows(const Array& x, const output_view& indices, rng& r,
                 const sampling_options& o = {}) {
  detail::kernel_for<detail::sample_rows_kernel>(x)(x, indices, &r, {}, {}, o);
}

/// Draws a token from each row of logits, as `sample` does, with a generator for each row. A
/// request thus draws the same tokens in any batch. The executor cannot be a `team_member`.
/// @use A batch in which each request has its own seed
/// @param indices The output, one token for each row, of an integer type.
/// @param draws An array with an `rng` for each row, neither const nor a temporary. Each takes one
///   step.
/// @special With the token -1, `logprob` is NaN for a live NaN, and -inf for nothing live.
/// @error Each cumulative probability is within 8 epsilon of the exact one. `logprob` is within
///   (8 + 4 |logprob|) epsilon.
template <class Array, class Generators, detail::if_generators<Generators> = 0>
void sample_rows(const Array& x, const output_view& indices, Generators&& draws,
                 const sampling_options& o = {}) {
  const view<rng> each = detail::view_of(draws);
  detail::kernel_for<detail::sample_rows_kernel>(x)(
      x, indices, nullptr, detail::field_of<std::uint64_t>(each, offsetof(rng, seed)),
      detail::field_of<std::uint64_t>(each, offsetof(rng, step)), o);
}

/// Draws a token from each row of logits, as `sample` does, with the caller's own uniform for each
/// row. This is the only form that accepts a `team_member` as its executor.
/// @use A batch, with your own random numbers
/// @param indices The output, one token for each row, of an integer type.
/// @param draws An array with a number in [0, 1) for each row.
/// @special With the token -1, `logprob` is NaN for a live NaN, and -inf for nothing live.
/// @error Each cumulative probability is within 8 epsilon of the exact one. `logprob` is within
///   (8 + 4 |logprob|) epsilon.
template <class Array, class Uniforms, detail::require<detail::are_uniforms<Uniforms>> = 0>
void sample_rows(const Array& x, const output_view& indices, const Uniforms& draws,
                 const sampling_options& o = {}) {
  detail::kernel_for<detail::sample_rows_kernel>(x)(x, indices, nullptr, input_view(draws), {}, o);
}

// clang-format off
template <class Array, class Draws, detail::require<!detail::detected<detail::if_generators, Draws> && !detail::are_uniforms<Draws> && !std::is_convertible_v<Draws, rng&>> = 0>
SOFTNORM_MISTAKE(void sample_rows(const Array&, const output_view&, Draws&&, const sampling_options& = {}), "draws is a named sn::rng, a named array of them that is not const, or an array of doubles; for a pointer, write sn::row(p, n)");
// clang-format on

/// Writes the distribution that `sample` draws from: softmax(z / temperature) over the tokens that
/// pass the filters, and 0 for the rest.
/// @use The probabilities for speculative decoding
/// @param y The output, of x's shape. It may be x.
/// @refuses logprob
/// @special A live NaN makes the row's live outputs NaN, and a row with nothing live is all 0. At
///   temperature 0 the first largest logit gets 1. With XTC it is the mixture of its two outcomes.
/// @error Exactly 0 where filtered out. Otherwise within 8 ULP, plus 3 |ln y| ULP at a temperature
///   other than 1.
/// @gradient None: it is a step of decoding.
template <class Array>
void sampling_probs(const Array& x, const output_view& y, const sampling_options& o = {}) {
  detail::kernel_for<detail::sampling_probs_kernel>(x)(x, y, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(sample_kernel)
SOFTNORM_EXPORT(sample_rows_kernel)
SOFTNORM_EXPORT(sampling_probs_kernel)
