// Speculative sampling: a cheap model drafts tokens, and what is kept of them is a fair draw.
#pragma once

#include <softnorm/call/bind.hpp>
#include <softnorm/call/checks.hpp>
#include <softnorm/engine/scan.hpp>
#include <softnorm/sampling/draw.hpp>
#include <softnorm/sampling/philox.hpp>

namespace softnorm {

/// What `speculative_sample` returns.
struct speculation {
  std::int64_t accepted;  ///< how many of the draft's first tokens to keep, from 0 to all
  std::int64_t token;     ///< the token that follows those, or -1 if none could be drawn
};

}  // namespace softnorm

SOFTNORM_BEGIN_DETAIL

template <class T>
struct excess : stepwise {
  template <class Step, class Row>
  SOFTNORM_INLINE auto operator()(Step step, const Row& target, const Row& draft) const {
    const auto v = target.load(step);
    return at_least(draft.present() ? v - draft.load(step) : v, T{0});
  }
};

// A draw in proportion to max(p - q, 0), from a tile of one row. q may be absent.
template <class T>
SOFTNORM_NOINLINE draw draw_from_excess(const source<T>& p, const source<T>& q, double uniform) {
  const auto weights = derive(excess<T>{}, p, q);
  return draw_by_parts<T>(p.shape.span, uniform, [&](interval span, index length, double* masses) {
    if (length == 1) {
      T block[draw_parts];
      const T* values = weights.fetch(0, span, block);
      for (index i = 0; i < span.size(); ++i) masses[i] = values[i];
      return;
    }
    for (index begin = span.begin; begin < span.end; begin += length)
      *masses++ =
          sum_of<T>(single_row<T>(weights, 0, {begin, lesser(span.end, begin + length)}))[0];
  });
}

struct speculative_sample_kernel {
  static constexpr const char* name = "speculative_sample";

  template <class T>
  static void run(const input& p, const input& q, const input& draft, rng& r, speculation& result) {
    checked_call call(name, "p", p);
    call.expect_shape("p", p, 1, greater<index>(p.rows, 1), p.cols);
    const index drafted = p.rows - 1;
    call.uses("q", q, false);
    if (drafted > 0 || !is_empty(q)) call.expect_shape("q", q, 1, drafted, p.cols);
    const tensor tokens = call.expect_columns("draft", draft, 1, drafted);

    const row_steps steps(r, p);
    const auto stands = [&](place at) {
      const auto token = static_cast<index>(line_of(tokens, at).get(0));
      const double proposed = line_of(q, at).get(token);
      return proposed > 0 && uniform_of(steps.at(at)) < line_of(p, at).get(token) / proposed;
    };
    tile<T> row(1, p.cols);
    index& accepted = row.first.row;  // so the tile ends on the row to draw from
    while (accepted < drafted && stands(row.first)) ++accepted;

    const double uniform = uniform_of(steps.at({0, drafted}));
    const source<T> target(row, p);
    draw drawn{-1, 0, 0};
    if (accepted < drafted) drawn = draw_from_excess(target, source<T>(row, q), uniform);
    if (drawn.column < 0 && drawn.probability == 0)
      drawn = draw_from_excess(target, source<T>(row, tile_memory{}), uniform);
    result = {accepted, drawn.column};
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// Verifies m draft tokens, and returns how many are accepted and the token that follows them
/// (Leviathan et al., 2023; Chen et al., 2023). Draft token d is accepted if a uniform is below
/// p(d) / q(d). The first that is rejected is replaced by a draw in proportion to max(p - q, 0). If
/// all are accepted, the last row of p gives one more token.
/// @use Speculative decoding
/// @param p The target model's probabilities, m + 1 rows x the vocabulary. m may be 0. It cannot be
///   an 8-bit view.
/// @param q The probabilities that the draft was drawn from, m rows x the vocabulary. It cannot be
///   an 8-bit view.
/// @param draft The m draft tokens, each a whole number from 0 to the vocabulary's size - 1.
/// @param r The random number generator, which takes m + 1 steps however many tokens are accepted.
/// @special A token is rejected if q(d) is 0, or if p(d) or q(d) is NaN. If max(p - q, 0) is all 0,
///   the draw is from p. The token is -1 if the row to draw from has no mass, a NaN or +inf.
/// @error Each cumulative probability of the draw is within 4 epsilon of the exact one.
template <class Array>
speculation speculative_sample(const Array& p, const input_view& q, const input_view& draft,
                               rng& r) {
  speculation result{0, -1};
  detail::kernel_for<detail::speculative_sample_kernel>(p)(p, q, draft, r, result);
  return result;
}

SOFTNORM_END

SOFTNORM_EXPORT(speculative_sample_kernel)
