// Softmax about a constant that is known beforehand, in place of the top.
#pragma once

#include <softnorm/softmax/three_pass.hpp>

SOFTNORM_BEGIN_DETAIL

struct softmax_unified_max_kernel {
  static constexpr const char* name = "softmax_unified_max";

  template <class T>
  static void run(const input& x, const output& y, const row_value& phi, const score_options& o) {
    score_call<T> call(name, x, y, o, accepts::sink_and_logsumexp);
    call.expect("phi", phi, any_finite<T>);
    call.each_row([&](score_row<T>& z, const target<T>& out) {
      const auto reference = static_cast<T>(z.value_of(phi));
      z.prepare();
      const auto found = fold<both<sum<T>, greatest<T>>>(
          [exp = shifted_exp<T>(reference)](vec<T> v) {
            return pair<vec<T>>{exp(v), v};
          },
          z);
      // Outside this window terms would overflow, or underflow while they still matter.
      const T rise = found.second - reference;
      if (rise >= -20 && rise <= 40 && magnitude(reference) < moderate<T> &&
          z.sink - reference <= 40) {
        return write_softmax(call, z, out, {found.second, reference, found.first});
      }
      softmax_by_reloading<T>(call, z, z, out, z.centre());
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// `softmax` as e^(z - phi) / sum e^(z - phi) (FlashDecoding++; Hong et al., 2023). A row whose top
/// is not within [phi - 20, phi + 40] is done again about its top, so any phi gives 8 ULP.
template <class Array>
void softmax_unified_max(const Array& x, const output_view& y, const row_value& phi,
                         const score_options& o = {}) {
  detail::kernel_for<detail::softmax_unified_max_kernel>(x)(x, y, phi, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(softmax_unified_max_kernel)
