// Inverted softmax, which normalizes each gallery item over a bank of stored queries.
#pragma once

#include <softnorm/extended/extended_float.hpp>
#include <softnorm/pass/scan.hpp>
#include <softnorm/scores/score_call.hpp>

SOFTNORM_BEGIN_SHARED
namespace detail {
constexpr number usual_beta = 20;  // a constant for the reason in core/options.hpp
}  // namespace detail

/// What the inverted softmaxes keep of a bank of stored queries. B is the bank's similarities to
/// the gallery, bank queries x items. The arrays have a value for each item, and broadcast to x.
/// Neither may be y.
struct bank {
  /// The inverse temperature. Above 0, and 20 by default.
  any_real beta = detail::usual_beta;
  /// For each item, ln sum over the bank of e^(beta B). It is required.
  operand_view logsumexp{};
  /// Not 0 for the items that some bank query ranks first. Of `bool` or any integer type, or
  /// `bits`. Absent means that every row is inverted.
  operand_view active{};
};

SOFTNORM_END_SHARED

SOFTNORM_BEGIN_DETAIL

template <class T>
void check_bank(score_call<T>& call, const bank& stored_queries) {
  call.expect("beta", stored_queries.beta, positive<T>);
  call.needs("the bank's logsumexp", stored_queries.logsumexp);
  call.broadcasts("the bank's logsumexp", stored_queries.logsumexp);
  call.broadcasts("the bank's active set", stored_queries.active, contents::flags);
}

// e^(beta z - logsumexp) z^raw. The bound has room for a rounding of each of the three terms of the
// exponent, but not of beta too, so its low part corrects the result.
template <class T>
struct inverted_weight : stepwise {
  unsigned raw;  // the number of banks that do not invert, at most 2
  typename split_factor<T>::parts beta;

  template <class Step, class Row>
  SOFTNORM_INLINE auto operator()(Step step, const Row& scores, const Row& first,
                                  const Row& second) const {
    using V = decltype(scores.load(step));
    const V z = scores.load(step);
    if (!first.present()) return zero_where(is_excluded(z), raw == 1 ? z : z * z);
    const V logsumexp = second.present() ? first.load(step) + second.load(step) : first.load(step);
    const V exponent = fma(z * beta.power, beta.high, -logsumexp);
    const auto corrected = [&](const V& weight) SOFTNORM_LAMBDA {
      if (beta.low == 0) return weight;
      const V lost = z * beta.power * beta.low;
      return weight * (zero_unless(abs(lost) < T(0.5), lost) + T{1});
    };
    if (raw == 0) return zero_where(is_excluded(z), corrected(exp(exponent)));
    // Far out, z may bring the exponential back into range, so it comes in two halves.
    const auto extreme = abs(exponent) > T{80};
    const V part = exp(select(extreme, exponent * T(0.5), exponent));
    return zero_where(is_excluded(z) | (z == T{0}),
                      corrected(part) * z * select(extreme, part, vec<T>(1)));
  }
};

// The rows that a bank inverts: all, or those whose best item is in its active set.
template <class T>
row_set inverted_rows(const score_tile<T>& z, const bank& queries, const index* best) {
  if (!queries.active.present()) return z.shape.active;
  const source<T> active(z.shape, queries.active);
  row_set rows = 0;
  z.shape.each_row(
      [&](index row) { rows |= active.value(row, best[row]) != 0 ? row_bit(row) : 0; });
  return rows;
}

// The exponents of the banks that invert are added, since either factor alone may be out of range.
template <class T>
SOFTNORM_NOINLINE void write_inverted(const score_tile<T>& z, const tile_memory& y,
                                      const bank* first, const bank* second, unsigned banks) {
  const bank* a = first != nullptr ? first : second;
  const bank* b = first != nullptr ? second : nullptr;
  const auto beta_of = [](const bank* given) { return given != nullptr ? given->beta.value : 0; };
  const auto logsumexp_of = [&](const bank* given) {
    return source<T>(z.shape,
                     given != nullptr ? z.shape.memory_of(given->logsumexp) : tile_memory{});
  };
  const double half = beta_of(a) + beta_of(b) < infinity<double> ? 1 : 0.5;
  extended_float beta{beta_of(a) * half, 0, half == 1 ? 0 : 1};
  add_exactly(beta.value, beta.low, beta_of(b) * half);
  const inverted_weight<T> weight{
      {}, banks - (first != nullptr) - (second != nullptr), split_factor<T>::split(beta)};
  map(y, weight, z, logsumexp_of(a), logsumexp_of(b));
}

template <class T>
void run_inverted(score_call<T>& call, const bank& first, const bank* second) {
  check_bank(call, first);
  if (second != nullptr) check_bank(call, *second);
  call.for_each_tile([&](score_tile<T>& z, const tile_memory& y) {
    index best[vec<T>::size] = {};
    if (first.active.present() || (second != nullptr && second->active.present()))
      find_first<T>(z, z.max_of_live_rows(), best);
    const row_set by_first = inverted_rows(z, first, best);
    const row_set by_second = second != nullptr ? inverted_rows(z, *second, best) : 0;
    for (unsigned inverting = 0; inverting < 4; ++inverting) {  // a bit for each bank
      const bool a = (inverting & 1U) != 0;
      const bool b = (inverting & 2U) != 0;
      z.shape.with_only((a ? by_first : ~by_first) & (b ? by_second : ~by_second), [&] {
        write_inverted(z, y, a ? &first : nullptr, b ? second : nullptr, second != nullptr ? 2 : 1);
      });
    }
  });
}

struct inverted_softmax_kernel {
  static constexpr const char* name = "inverted_softmax";

  template <class T>
  static void run(const input& x, const output& y, const bank& queries, const score_options& o) {
    score_call<T> call(name, x, y, o);
    call.refuse("active", queries.active.present());
    run_inverted(call, queries, nullptr);
  }
};

struct dynamic_inverted_softmax_kernel {
  static constexpr const char* name = "dynamic_inverted_softmax";

  template <class T>
  static void run(const input& x, const output& y, const bank& queries, const score_options& o) {
    score_call<T> call(name, x, y, o);
    if (!queries.active.present()) fail(name, "the bank's active set is absent");
    run_inverted(call, queries, nullptr);
  }
};

struct dual_inverted_softmax_kernel {
  static constexpr const char* name = "dual_inverted_softmax";

  template <class T>
  static void run(const input& x, const output& y, const bank& queries, const bank& gallery,
                  const score_options& o) {
    score_call<T> call(name, x, y, o);
    run_inverted(call, queries, &gallery);
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = e^(beta z) / sum over the bank of e^(beta B), where B is a stored query's similarity to the
/// same item (Smith et al., 2017). It demotes the gallery items that are close to everything.
/// @use Retrieval with hubs
/// @param x The similarities, with a row for each query and a column for each gallery item.
/// @param queries The bank. It needs `logsumexp`, and may not have `active`.
/// @special A score that overflows counts as the largest finite one.
/// @error Within 4 + 2 (|beta z| + |logsumexp|) ULP.
/// @gradient None: it rescores a trained model's similarities.
template <class Array>
void inverted_softmax(const Array& x, const output_view& y, const bank& queries,
                      const score_options& o = {}) {
  detail::kernel_for<detail::inverted_softmax_kernel>(x)(x, y, queries, o);
}

/// y = e^(beta z) / sum over the bank of e^(beta B), as in `inverted_softmax`, for a row whose best
/// item is in the bank's active set. Any other row gets y = z (Bogolin et al., 2022).
/// @use Retrieval with hubs and a poor bank
/// @param x The similarities, with a row for each query and a column for each gallery item.
/// @param queries The bank. It needs both `logsumexp` and `active`.
/// @special A live NaN makes all the row's live outputs NaN. A score that overflows counts as the
///   largest finite one.
/// @error Within 4 + 2 (|beta z| + |logsumexp|) ULP, and exact in a row that gets z.
/// @gradient None: it rescores a trained model's similarities.
template <class Array>
void dynamic_inverted_softmax(const Array& x, const output_view& y, const bank& queries,
                              const score_options& o = {}) {
  detail::kernel_for<detail::dynamic_inverted_softmax_kernel>(x)(x, y, queries, o);
}

/// y = the product over two banks of e^(beta z) / sum over the bank of e^(beta B) (Wang et al.,
/// 2023). A bank with an active set acts as in `dynamic_inverted_softmax`: its factor is z in a row
/// whose best item is not active.
/// @use Retrieval with hubs, given a bank of gallery items too
/// @param x The similarities, with a row for each query and a column for each gallery item.
/// @param queries The bank of queries. It needs `logsumexp`, and may have `active`.
/// @param gallery The bank of gallery items. It needs `logsumexp`, and may have `active`.
/// @special If either bank has an active set, a live NaN makes all the row's live outputs NaN. A
///   score that overflows counts as the largest finite one.
/// @error Within 4 + 2 s ULP, where s is the sum of |beta z| + |logsumexp| over both banks.
/// @gradient None: it rescores a trained model's similarities.
template <class Array>
void dual_inverted_softmax(const Array& x, const output_view& y, const bank& queries,
                           const bank& gallery, const score_options& o = {}) {
  detail::kernel_for<detail::dual_inverted_softmax_kernel>(x)(x, y, queries, gallery, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(inverted_softmax_kernel)
SOFTNORM_EXPORT(dynamic_inverted_softmax_kernel)
SOFTNORM_EXPORT(dual_inverted_softmax_kernel)
