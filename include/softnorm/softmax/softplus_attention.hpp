// Length-scaled softplus attention, and its re-weighting.
#pragma once

#include <softnorm/row/contenders.hpp>

SOFTNORM_BEGIN_DETAIL

struct softplus_attention_kernel {
  static constexpr const char* name = "softplus_attention";

  template <class T>
  static void run(const input& x, const output& y, number head_dim, const score_options& o) {
    const score_call<T> call(name, x, y, o);
    call.expect("head_dim", head_dim, counting);
    call.each_row([&](score_row<T>& z, const target<T>& out) {
      const T top = z.peak();
      if (write_if_extreme<T>(z, out, top)) return;
      const double factor = std::log(head_dim.value) * std::log(z.count_live());
      // Far below 0 softplus is the exponential, whose terms could all underflow.
      if (factor * double{top} < -40) {
        write_normalized<T>(z, out, exact_tempered_exp<T>(top, {factor}));
        return;
      }
      // A common factor that keeps the sum finite, and each term that matters normal.
      const T unit = top > T(0x1p70) ? T(0x1p-64) : top > 1024 ? 1 : T(0x1p64);
      write_normalized<T>(z, out, [unit, by = static_cast<T>(factor)](vec<T> v) {
        const vec<T> a = v * by;
        vec<T> term = select(a > T{40}, v * (by * unit), softplus(a) * unit);
        if (any(a < T{-64})) {
          constexpr T e_to_minus_64 = T(1.603810890548637853e-28);
          term =
              select(a < T{-64}, exp_bounded(at_most(a + T{64}, 0)) * (unit * e_to_minus_64), term);
        }
        return zero_where(is_excluded(v), term);
      });
    });
  }
};

struct softplus_attention_reweight_kernel {
  static constexpr const char* name = "softplus_attention_reweight";

  template <class T>
  static void run(const input& x, const output& y, number power, const row_value& shift,
                  const score_options& o) {
    score_call<T> call(name, x, y, o);
    call.expect("power", power, {1, 1024, "an integer in [1, 1024]", true});
    call.expect("shift", shift, non_negative<T>);
    call.each_row([&](score_row<T>& z, const target<T>& out) {
      const T top = z.peak();
      if (write_if_extreme<T>(z, out, top)) return;
      const double least = z.value_of(shift) / z.count_live();
      const auto margin = margin_within<T>(-least);
      const T widest = margin(top).front();
      const auto term = [=, times = static_cast<unsigned>(power)](vec<T> v) {
        return widest > 0 ? integer_power(margin(v) / widest, times) : indicator(v == top);
      };
      write_normalized<T>(z, out, term);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = a / sum a with a = softplus(ln(head_dim) ln(n) z), for cosine scores z (Gao and Spratling,
/// 2025). Each y is within 16 + 4 ln n ULP, plus 4 |its argument| if that is negative. It is also
/// within 8 epsilon x the largest y, or 8 + 3 |the largest argument| if that is negative.
template <class Array>
void softplus_attention(const Array& x, const output_view& y, any_real head_dim,
                        const score_options& o = {}) {
  detail::kernel_for<detail::softplus_attention_kernel>(x)(x, y, head_dim, o);
}

/// Sharpens weights z: y = w / sum w with w = max(n z - shift, 0)^power. The paper has power 15,
/// and shift 1 except in the first three rows, where it is 0. If every w is 0, the largest z share
/// the mass. Within (4 + 4 power) epsilon x the largest y, for z well above shift / n.
template <class Array>
void softplus_attention_reweight(const Array& x, const output_view& y, any_real power,
                                 const row_value& shift, const score_options& o = {}) {
  detail::kernel_for<detail::softplus_attention_reweight_kernel>(x)(x, y, power, shift, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(softplus_attention_kernel)
SOFTNORM_EXPORT(softplus_attention_reweight_kernel)
