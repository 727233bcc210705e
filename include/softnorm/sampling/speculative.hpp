// Speculative sampling: a cheap model drafts tokens, and what is kept of them is a fair draw.
#pragma once

#include <softnorm/call/bind.hpp>
#include <softnorm/call/checks.hpp>
#include <softnorm/pass/scan.hpp>
#include <softnorm/sampling/draw.hpp>
#include <softnorm/sampling/philox.hpp>

SOFTNORM_BEGIN_SHARED

/// What `speculative_sample` returns.
struct speculation {
  std::int64_t accepted;  ///< how many of the draft's first tokens to keep, from 0 to all
  std::int64_t token;     ///< the token that follows those, or -1 if none could be drawn
};

SOFTNORM_END_SHARED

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
          sum_of<T>(single_row<T>(weights, 0, {begin, at_most(span.end, begin + length)}))[0];
  });
}

// A request's draft tokens, and the probabilities that they were drawn from.
class draft_tokens {
 public:
  draft_tokens(checked_call& call, const tensor& tokens, const tensor& q) : q_(q) {
    const index room = call.x().rows - 1;
    if (q.present()) call.uses("q", q, false);
    if (!is_empty(q)) call.expect_shape("q", q, 1, room, q.cols);
    call.uses("draft", tokens, false, contents::numbers);
    tokens_ = call.shaped("draft", tokens, 1, room, 1);
    for (; length_ < room && !is_padding(token(length_), call.x().cols); ++length_)
      call.expect("draft", token(length_), {0, DBL_MAX, "integers", true}, "row", length_);
  }

  index length() const { return length_; }
  double token(index position) const { return line_of(tokens_, {0, position}).get(0); }

  // The probability with which the drafter chose its token. Without a q it was certain.
  double probability(index position) const {
    return is_empty(q_) ? 1 : probability_in(q_, position);
  }

  // What a row of `rows` has for its draft token, which is 0 if it is too narrow.
  double probability_in(const tensor& rows, index position) const {
    if (token(position) >= static_cast<double>(rows.cols)) return 0;
    return line_of(rows, {0, position}).get(static_cast<index>(token(position)));
  }

  // A draw from what is left of p, a tile of one row, once that row's draft token is rejected.
  template <class T>
  draw replacement(const source<T>& p, double uniform) const {
    tile<T>& row = p.shape;
    if (!is_empty(q_) && q_.cols >= row.width)
      return draw_from_excess(p, source<T>(row, q_), uniform);
    const auto widened = generate(row, [&](const patch<T>& area, const tile_memory& to) {
      const interval cols = area.cols[0];
      T* const values = to.row_as<T>(0);
      fill_array(values + cols.begin, cols.size(), T{0});
      if (is_empty(q_)) {
        const double certain = token(row.first.row);
        if (certain >= static_cast<double>(cols.begin) && certain < static_cast<double>(cols.end))
          values[static_cast<index>(certain)] = 1;
      } else if (cols.begin < q_.cols) {
        source<T>(row, q_).read(area.part(0, 1, {cols.begin, at_most(cols.end, q_.cols)}), to);
      }
    });
    return draw_from_excess<T>(p, widened, uniform);
  }

 private:
  // Negative, or what -1 wraps to in an unsigned type, unless the vocabulary has that token.
  bool is_padding(double value, index vocabulary) const {
    if (value < 0) return true;
    if (tokens_.type < element::u8 || tokens_.type > element::u64) return false;
    const std::uint64_t wrapped = ~std::uint64_t{0} >> (64 - 8 * size_of(tokens_.type));
    return value == static_cast<double>(wrapped) &&
           value >= static_cast<double>(at_least(vocabulary, q_.cols));
  }

  const tensor& q_;
  tensor tokens_;
  index length_ = 0;
};

struct speculative_sample_kernel {
  static constexpr const char* name = "speculative_sample";

  template <class T>
  static void run(const input& p, const input& q, const input& tokens, rng& r,
                  speculation& result) {
    checked_call call(name, "p", p);
    call.expect_shape("p", p, 1, at_least<index>(p.rows, 1), p.cols);
    const draft_tokens draft(call, tokens, q);

    // Each position reads only its own step, so a caller may also number the steps by position.
    const auto uniform_at = [first = r](index position, stream from) {
      rng own = first;
      own.step += static_cast<std::uint64_t>(position);
      return uniform_of(own, from);
    };
    r.step += static_cast<std::uint64_t>(draft.length()) + 1;
    const auto stands = [&](index position) {
      const double proposed = draft.probability(position);
      return proposed > 0 && uniform_at(position, stream::draft_tests) <
                                 draft.probability_in(p, position) / proposed;
    };
    tile<T> row(1, p.cols);
    index& accepted = row.first.row;  // so the tile ends on the row to draw from
    while (accepted < draft.length() && stands(accepted)) ++accepted;

    const double uniform = uniform_at(accepted, stream::after_draft);
    const source<T> target(row, p);
    draw drawn{-1, 0, 0};
    if (accepted < draft.length()) drawn = draft.replacement(target, uniform);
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
/// all are accepted, the next row of p gives one more token.
/// @use Speculative decoding
/// @param p The target model's probabilities, m + 1 rows x the vocabulary. m may be 0. It cannot be
///   an 8-bit view.
/// @param q The probabilities that the draft was drawn from, m rows of any width. `{}` or an empty
///   array means that each token was certain, as from n-grams. It cannot be an 8-bit view.
/// @param draft The m draft tokens, each a whole number. A negative one ends the draft early, and
///   so does an unsigned type's largest value if the vocabulary lacks it.
/// @param r The random number generator, which may have the drafter's seed. It takes a step for
///   each token before the draft's end, and one more, however many are accepted.
/// @special A probability past the width of p or q is 0. A token is rejected if q(d) is 0, or if
///   p(d) or q(d) is NaN. If max(p - q, 0) is all 0, the draw is from p. The token is -1 if the row
///   to draw from has no mass, a NaN or +inf.
/// @error Each cumulative probability of the draw is within 4 epsilon of the exact one.
/// @gradient None: it draws tokens.
template <class Array>
speculation speculative_sample(const Array& p, const input_view& q, const input_view& draft,
                               rng& r) {
  speculation result{0, -1};
  detail::kernel_for<detail::speculative_sample_kernel>(p)(p, q, draft, r, result);
  return result;
}

SOFTNORM_END

SOFTNORM_EXPORT(speculative_sample_kernel)
