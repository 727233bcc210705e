// Softmax, by the fastest algorithm for the length of the row.
#pragma once

#include <softnorm/softmax/online.hpp>
#include <softnorm/softmax/three_pass.hpp>

SOFTNORM_BEGIN_DETAIL

// The shift by the max is a power of two here, so leaving it out gives the same quotients, as long
// as the sum shows that no term overflowed and none that matters underflowed. False, with x intact,
// if it does not.
template <class T>
SOFTNORM_INLINE bool try_without_max(const score_call<T>& call, const score_tile<T>& z,
                                     const tile_memory& y) {
  const tile_memory room = call.overwrites_input() ? z.shape.scratch : room_for_terms(y, z.shape);
  const wide<T> whole = map_fold<sum<T>>(room, unshifted_exp<T>{}, z);
  if (z.shape.rows_where(~((whole >= 4.0) & (whole < 0x1p100))) != 0) return false;
  write_quotients(y, source<T>(z.shape, room), whole);
  return true;
}

struct softmax_kernel {
  static constexpr const char* name = "softmax";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    const score_call<T> call(name, x, y, o, accepts::sink_and_logsumexp);
    const bool needs_max = is_given(o.sink) || call.wants_logsumexp();
    call.for_each_tile([&](score_tile<T>& z, const tile_memory& out) {
      tile<T>& shape = z.shape;
      z.let_scores_overflow();
      // Scores that have to be made come with their max.
      if (z.needs == in_place && shape.span.size() <= unshifted_row && !needs_max &&
          !shape.detoured) {
        if (try_without_max(call, z, out)) return;
        shape.detoured = true;
      }
      if (shape.span.size() >= online_row<T>) return write_online_softmax(call, z, out);
      write_softmax(call, z, z, out, z.centre());
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = e^z / sum e^z along each row. Scores of +inf share the mass; a row with nothing live is 0.
/// Within 8 ULP of the exact softmax of z, and 1 ULP for a half type.
template <class Array>
void softmax(const Array& x, const output_view& y, const score_options& o = {}) {
  detail::kernel_for<detail::softmax_kernel>(x)(x, y, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(softmax_kernel)
