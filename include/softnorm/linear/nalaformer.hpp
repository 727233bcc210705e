// NaLaFormer's feature maps: powers of a row's positive part, and then of its negative part.
#pragma once

#include <softnorm/linear/doubling_call.hpp>
#include <softnorm/stats/moments.hpp>

SOFTNORM_BEGIN_DETAIL

struct zero_if_excluded {
  template <class V>
  SOFTNORM_INLINE V operator()(const V& z) const {
    return zero_where(is_excluded(z), z);
  }
};

// Splits values by their signs.
template <class T>
SOFTNORM_NOINLINE void write_by_sign(const tile_memory& positive, const tile_memory& negative,
                                     source<T>& values) {
  buffer<T, scratch_size<T>> room;
  values.materialize(room.for_rows(values.shape));
  const auto part = [](const auto& v, vec<T> sign) { return abs(at_least(v * sign, T{0})); };
  map(positive, part, values, vec<T>(1));
  map(negative, part, values, vec<T>(-1));
}

struct nalaformer_query_features_kernel {
  static constexpr const char* name = "nalaformer_query_features";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    const auto feature = [](vec<T> v, vec<T> scale, vec<T> factor, vec<T> exponent) {
      const vec<T> size = abs(zero_if_excluded{}(v)) * scale * factor;
      return zero_where(is_excluded(v), with_sign(exp(log(size) * exponent), v));
    };
    doubling_call<T>(name, x, y, o)
        .for_each_tile([&](score_tile<T>& z, const tile_memory& first, const tile_memory& second) {
          const moments<T> m = moments_of<false, T>(derive(zero_if_excluded{}, z), 0);
          const wide<T> norm = sqrt(m.variance) * std::sqrt(static_cast<double>(x.cols));
          const standardizer<T> unit = m.dividing_by(norm);
          const wide<T> level = (norm / m.about.scale).through([](auto v) { return tanh(v); });
          auto powers =
              derive(feature, z, unit.about.scale, unit.factor, ((level + 0.5) * 3.0).rounded());
          write_by_sign<T>(first, second, powers);
        });
  }
};

struct nalaformer_key_features_kernel {
  static constexpr const char* name = "nalaformer_key_features";

  template <class T>
  static void run(const input& x, const output& y, const score_options& o) {
    const auto feature = [](const auto& v, vec<T> sign) {
      const auto part = abs(at_least(zero_if_excluded{}(v)*sign, T{0}));
      return part * part * part;
    };
    doubling_call<T>(name, x, y, o)
        .for_each_tile([&](score_tile<T>& z, const tile_memory& first, const tile_memory& second) {
          map(first, feature, z, vec<T>(1));
          map(second, feature, z, vec<T>(-1));
        });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// y = [max(u, 0)^P, max(-u, 0)^P], twice as wide as x, with u = z / |z| and P = 1.5 + 3 tanh |z|
/// (Meng et al., 2025). A row of zeros gives zeros, and +inf makes the row NaN. Within
/// 32 + 8 |ln y| ULP.
template <class Array>
void nalaformer_query_features(const Array& x, const output_view& y, const score_options& o = {}) {
  detail::kernel_for<detail::nalaformer_query_features_kernel>(x)(x, y, o);
}

/// y = [max(z, 0)^3, max(-z, 0)^3], twice as wide as x. Within 2 ULP.
template <class Array>
void nalaformer_key_features(const Array& x, const output_view& y, const score_options& o = {}) {
  detail::kernel_for<detail::nalaformer_key_features_kernel>(x)(x, y, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(nalaformer_query_features_kernel)
SOFTNORM_EXPORT(nalaformer_key_features_kernel)
