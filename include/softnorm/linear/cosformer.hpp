// cosFormer's feature map, whose products fall with the distance between two positions.
#pragma once

#include <softnorm/linear/doubling_call.hpp>

SOFTNORM_BEGIN_DETAIL

// sin(share pi / 2) for a share in [0, 1]. The first term that the series leaves out is below
// 2^-59.
template <class T>
wide<T> sine_of_quarter_turns(const wide<T>& share) {
  const wide<T> angle = share * 0x1.921fb54442d18p0;
  wide<T> series = 1.0;
  unroll<10>([&](index nth) SOFTNORM_LAMBDA {
    const auto n = static_cast<double>(20 - 2 * nth);
    series = fma(series, angle * angle * (-1 / (n * (n + 1))), wide<T>(1));
  });
  return at_most(angle * series, 1);
}

// The angle t of each row, which grows with its token's position.
class token_angles {
 public:
  SOFTNORM_NOINLINE token_angles(checked_call& call, const row_value& offset,
                                 const row_value& length)
      : offset_(offset), length_(length), rows_(call.x().rows) {
    call.expect("offset", offset, natural);
    call.expect("length", length, counting);
    for (index number = 0; number < call.row_count() && call.x().cols > 0; ++number) {
      const place at = place_of(number, rows_);
      if (position(at) <= value_at(length, at, rows_)) continue;
      fail(call.kernel(), "row %lld is token number %.0f, but length is %.0f", printable(at.row),
           position(at), value_at(length, at, rows_));
    }
  }

  template <class T>
  SOFTNORM_NOINLINE pair<vec<T>> sine_and_cosine(const tile<T>& shape) const {
    const wide<T> passed = shape.by_row([&](index row) { return position(shape.at(row)); });
    const wide<T> all = values_for(length_, shape, rows_);
    return {sine_of_quarter_turns(passed / all).rounded(),
            sine_of_quarter_turns((all - passed) / all).rounded()};
  }

 private:
  double position(place at) const {
    return value_at(offset_, at, rows_) + static_cast<double>(at.row + 1);
  }

  const row_value& offset_;
  const row_value& length_;
  index rows_;
};

struct cosformer_features_kernel {
  static constexpr const char* name = "cosformer_features";

  template <class T>
  static void run(const input& x, const output& y, const row_value& offset, const row_value& length,
                  const score_options& o) {
    doubling_call<T> call(name, x, y, o);
    const token_angles angles(call, offset, length);
    const auto feature = [](const auto& v, vec<T> by) { return at_least(v, T{0}) * by; };
    call.for_each_tile([&](score_tile<T>& z, const tile_memory& sines, const tile_memory& cosines) {
      const auto [sine, cosine] = angles.sine_and_cosine(z.shape);
      map(sines, dual(feature), z, sine);
      map(cosines, dual(feature), z, cosine);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = [max(z, 0) sin t, max(z, 0) cos t], the two halves side by side (Qin et al., 2022). Row i of
/// a group has t = (pi / 2) (offset + i + 1) / length.
/// @use Linear attention that favours near tokens
/// @param y The output, groups x rows x (2 cols). It may not overlap x.
/// @param offset The number of tokens before the group's first row. A whole number, at least 0.
/// @param length The longest sequence. A whole number, at least offset + i + 1 for each row i.
/// @refuses range
/// @special A score that overflows counts as the largest finite one.
/// @error Within 8 ULP.
template <class Array>
void cosformer_features(const Array& x, const output_view& y, const row_value& offset,
                        const row_value& length, const score_options& o = {}) {
  detail::kernel_for<detail::cosformer_features_kernel>(x)(x, y, offset, length, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(cosformer_features_kernel)
