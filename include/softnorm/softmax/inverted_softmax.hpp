// Inverted softmax, which normalizes each gallery item over a bank of stored queries.
#pragma once

#include <softnorm/row/factor.hpp>
#include <softnorm/row/score_call.hpp>

namespace softnorm {
namespace detail {
inline constexpr number usual_beta = 20;  // a constant for the reason in core/options.hpp
}  // namespace detail

/// What is kept of a bank's similarities B to the gallery, which are bank queries x items.
struct bank {
  any_real beta = detail::usual_beta;  ///< the inverse temperature
  operand_view logsumexp{};            ///< for each item, ln sum over the bank of e^(beta B)
  operand_view active{};  ///< of any integer type: the items that a bank query ranks first
};

}  // namespace softnorm

SOFTNORM_BEGIN_DETAIL

template <class T>
void check_bank(score_call<T>& call, const bank& stored_queries) {
  call.expect("beta", stored_queries.beta, positive<T>);
  if (!stored_queries.logsumexp.present()) fail(call.kernel(), "the bank's logsumexp is absent");
  call.broadcasts("the bank's logsumexp", stored_queries.logsumexp);
  call.broadcasts("the bank's active set", stored_queries.active, contents::flags);
}

// beta z - logsumexp. The bound has room for one rounding of that size, which the product takes;
// what beta and the sums lose goes to `lost`.
template <class T>
struct bank_exponent {
  T power;
  T high;
  T low;

  explicit bank_exponent(double beta) {
    const scaled_difference<T> parts(0, {beta});
    power = parts.power;
    high = static_cast<T>(parts.rest);
    low = static_cast<T>(parts.rest - double{high});
  }

  SOFTNORM_INLINE void add_to(vec<T>& sum, vec<T>& lost, vec<T> z, vec<T> logsumexp) const {
    vec<T> own = z * power * high;
    lost = fma(z * power, low, lost);
    add_exactly(own, lost, -logsumexp);
    add_exactly(sum, lost, own);
  }
};

template <class T>
void run_inverted(score_call<T>& call, const bank& first, const bank* second) {
  check_bank(call, first);
  if (second != nullptr) check_bank(call, *second);
  const bank& other = second != nullptr ? *second : first;
  const bank_exponent<T> of_first(first.beta);
  const bank_exponent<T> of_second(other.beta);
  call.each_row([&](score_row<T>& z, const target<T>& y) {
    index best = 0;
    if (first.active.present() || other.active.present()) {
      const T top = z.peak();
      if (write_if_degenerate<T>(z, y, top)) return;
      best = find_nth<T>(z, top, 1);
    }
    const auto inverts = [&](const bank& b) {
      return !b.active.present() || z.slice(b.active).get(best) != 0;
    };
    const bool by_first = inverts(first);
    const bool by_second = second != nullptr && inverts(other);
    const unsigned raw = (by_first ? 0U : 1U) + (by_second || second == nullptr ? 0U : 1U);
    // The exponents are added, since either factor alone may be out of range.
    const auto weight = [=](vec<T> v, vec<T> log_a, vec<T> log_b) {
      vec<T> power = T{0};
      vec<T> lost = T{0};
      if (by_first) of_first.add_to(power, lost, v, log_a);
      if (by_second) of_second.add_to(power, lost, v, log_b);
      // Far out, z may bring the exponential back into range, so it comes in two halves.
      const mask<T> halved = abs(power) > T{80};
      const vec<T> part = exp(select(halved, power * T(0.5), power));
      vec<T> product = part * (zero_unless(abs(lost) < T(0.5), lost) + T{1});
      if (raw != 0) product = product * integer_power(v, raw);
      product = product * select(halved, part, T{1});
      return zero_where(raw == 0 ? is_excluded(v) : is_excluded(v) | (v == T{0}), product);
    };
    map(y, weight, z, stored<T>(z.slice(first.logsumexp), z.size),
        stored<T>(z.slice(other.logsumexp), z.size));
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

/// y = e^(beta z) / sum over the bank of e^(beta B), which demotes the gallery items that are close
/// to everything (Smith et al., 2017). Within 4 + 2 (|beta z| + |logsumexp|) ULP.
template <class Array>
void inverted_softmax(const Array& x, const output_view& y, const bank& queries,
                      const score_options& o = {}) {
  detail::kernel_for<detail::inverted_softmax_kernel>(x)(x, y, queries, o);
}

/// `inverted_softmax` for a row whose best item is in the bank's active set, and z itself for any
/// other (Bogolin et al., 2022).
template <class Array>
void dynamic_inverted_softmax(const Array& x, const output_view& y, const bank& queries,
                              const score_options& o = {}) {
  detail::kernel_for<detail::dynamic_inverted_softmax_kernel>(x)(x, y, queries, o);
}

/// The product of the results for two banks (Wang et al., 2023). One with an active set is dynamic.
/// The bound is the same, with the sizes of both banks added.
template <class Array>
void dual_inverted_softmax(const Array& x, const output_view& y, const bank& queries,
                           const bank& gallery, const score_options& o = {}) {
  detail::kernel_for<detail::dual_inverted_softmax_kernel>(x)(x, y, queries, gallery, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(inverted_softmax_kernel)
SOFTNORM_EXPORT(dynamic_inverted_softmax_kernel)
SOFTNORM_EXPORT(dual_inverted_softmax_kernel)
