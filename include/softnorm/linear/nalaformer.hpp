// NaLaFormer's feature maps: powers of a row's positive part, and then of its negative part.
#pragma once

#include <softnorm/linear/doubling_call.hpp>
#include <softnorm/moments/unit_scaling.hpp>

SOFTNORM_BEGIN_DETAIL

// max(sign v, +0)
struct signed_part {
  template <class V>
  SOFTNORM_INLINE V operator()(const V& v, vec<scalar_of<V>> sign) const {
    return abs(at_least(v * sign, scalar_of<V>{0}));
  }
};

// Splits values by their signs.
template <class T>
SOFTNORM_NOINLINE void write_by_sign(const tile_memory& positive, const tile_memory& negative,
                                     source<T>& values) {
  buffer<T, scratch_size<T>> room;
  values.materialize(room.for_rows(values.shape));
  map(positive, signed_part{}, values, vec<T>(1));
  map(negative, signed_part{}, values, vec<T>(-1));
}

// What a query's map takes from its norm.
template <class T>
struct query_shape {
  unit_scaling<T> unit;
  wide<T> norm;
  wide<T> exponent;

  static SOFTNORM_NOINLINE query_shape of(const source<T>& z) {
    const moments<T> m = moments_of<false, T>(derive(zero_if_excluded{}, z), 0);
    const wide<T> length = euclidean_norm(m, z.shape) / m.about.scale;
    const wide<T> level = length.through([](auto v) { return tanh(v); });
    return {unit_scaling<T>::of(m, z.shape), length, (level + 0.5) * 3.0};
  }
};

struct nalaformer_query_features_kernel {
  static constexpr const char* name = "nalaformer_query_features";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    const auto feature = [](vec<T> v, const unit_scaling<T>& unit, vec<T> exponent) {
      const vec<T> size = unit(abs(zero_if_excluded{}(v)));
      return zero_where(is_excluded(v), with_sign(exp(log(size) * exponent), v));
    };
    doubling_call<T>(name, x, y, o)
        .for_each_tile([&](score_tile<T>& z, const tile_memory& first, const tile_memory& second) {
          const query_shape<T> query = query_shape<T>::of(z);
          auto powers = derive(feature, z, query.unit, query.exponent.rounded());
          write_by_sign<T>(first, second, powers);
        });
  }
};

struct nalaformer_key_features_kernel {
  static constexpr const char* name = "nalaformer_key_features";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    const auto feature = [](const auto& v, vec<T> sign) {
      const auto part = signed_part{}(zero_if_excluded{}(v), sign);
      return part * part * part;
    };
    doubling_call<T>(name, x, y, o)
        .for_each_tile([&](score_tile<T>& z, const tile_memory& first, const tile_memory& second) {
          map(first, dual(feature), z, vec<T>(1));
          map(second, dual(feature), z, vec<T>(-1));
        });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = [max(u, 0)^P, max(-u, 0)^P], the two halves side by side (Meng et al., 2025). u = z / norm
/// and P = 1.5 + 3 tanh(norm), with the Euclidean norm of the live scores.
/// @use NaLaFormer's queries: a longer one gets sharper weights
/// @param y The output, groups x rows x (2 cols). It may not overlap x.
/// @refuses range
/// @special A row of zeros gives zeros. A score of +inf makes the live outputs NaN. A score that
///   overflows counts as the largest finite one.
/// @error Within 32 + 8 |ln y| ULP.
template <class Array>
void nalaformer_query_features(const Array& x, const output_view& y, const score_options& o = {}) {
  detail::kernel_for<detail::nalaformer_query_features_kernel>(x)(x, y, o);
}

/// y = [max(z, 0)^3, max(-z, 0)^3], the two halves side by side (Meng et al., 2025).
/// @use NaLaFormer's keys
/// @param y The output, groups x rows x (2 cols). It may not overlap x.
/// @refuses range
/// @special A score that overflows counts as the largest finite one.
/// @error Within 2 ULP.
template <class Array>
void nalaformer_key_features(const Array& x, const output_view& y, const score_options& o = {}) {
  detail::kernel_for<detail::nalaformer_key_features_kernel>(x)(x, y, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(nalaformer_query_features_kernel)
SOFTNORM_EXPORT(nalaformer_key_features_kernel)
