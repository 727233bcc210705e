// What the backward passes share whose norm divides a row by its spread. In all of them h is the
// normalized row, t is dy through the weight, and dx = (t - level - h tilt) / spread.
#pragma once

#include <softnorm/training/norm_gradient_call.hpp>

SOFTNORM_BEGIN_DETAIL

// What a rule takes: h's factor and shift, and -tilt and -level over the spread.
template <class T>
SOFTNORM_INLINE row_terms<T, 4> rule_terms(const standardizer<T>& s, const wide<T>& level,
                                           const wide<T>& tilt) {
  const wide<T> by = -wide<T>(s.factor);
  return {{s.factor, s.shift, (tilt * by).rounded(), (level * by).rounded() + T{0}}};
}

// A rule gives h and dx / scale, from t and the deviation d.
struct standardized_rule {
  template <class V, class T>
  SOFTNORM_INLINE pair<V> operator()(const V& t, const V& d, const row_terms<T, 4>& by) const {
    const V h = fma(d, by[0], by[1]);
    return {h, fma(t, by[0], fma(h, by[2], by[3]))};
  }
};

// Writes dx, and adds to dweight and dbias. Any `more` are further arguments of the rule.
template <class Rule, class T, class... More>
SOFTNORM_NOINLINE void write_by_rule(const norm_gradient_tile<T>& t, const standardizer<T>& s,
                                     const row_terms<T, 4>& by, const More&... more) {
  if (s.about.is_identity && t.try_in_one_pass({t.shape, tile_memory{}}, Rule{}, by, more...))
    return;
  const deviations<T> d(t.x, s.about);
  t.add_to_columns(d, {{s.factor, s.shift}});
  const auto only_dx = [](const auto&... given) { return Rule{}(given...).second; };
  t.write(s.about.scale, in_form<loop_form_of<Rule>, bare<decltype(only_dx)>>{only_dx}, d, by,
          more...);
}

// The sums of t and of t d. Only centred rows need the first.
template <class T, bool Centred>
using gradient_sums = std::conditional_t<Centred, both<sum<T>>, sum<T>>;

template <bool Centred>
struct gradient_terms {
  template <class V>
  SOFTNORM_INLINE auto operator()(const V& t, const V& d) const {
    if constexpr (Centred) {
      return pair_of(t, t * d);
    } else {
      return t * d;
    }
  }
};

template <bool Centred, class T>
SOFTNORM_NOINLINE pair<wide<T>> gradient_sums_about(const scale_and_pivot<T>& about,
                                                    const norm_gradient_tile<T>& t,
                                                    const source<T>& x) {
  return with_sum(t.template fold<gradient_sums<T, Centred>>(gradient_terms<Centred>{},
                                                             deviations<T>(x, about)));
}

// The moments of a tile's values and their `gradient_sums`, which one pass finds.
template <bool Centred, class T>
class measured_gradient {
 public:
  moments<T> m;

  SOFTNORM_NOINLINE measured_gradient(const norm_gradient_tile<T>& t, const source<T>& values,
                                      double eps)
      : t_(t), values_(values) {
    const auto terms = [](const auto& g, const auto& v) {
      return pair_of(v, gradient_terms<Centred>{}(g, v));
    };
    const auto found =
        t.template fold<both<power_sums<T, Centred>, gradient_sums<T, Centred>>>(terms, values);
    m = moments_from<Centred>(with_sum(found.first), values, eps);
    sums_ = with_sum(found.second);
  }

  // The sums of t and of t h, where h = s(the values).
  SOFTNORM_INLINE pair<wide<T>> sums_along(const standardizer<T>& s) const {
    const pair<wide<T>> sums =
        s.about.is_identity ? sums_ : gradient_sums_about<Centred>(s.about, t_, values_);
    return {sums.first, sums.second * s.factor + sums.first * s.shift};
  }

  // Those of LayerNorm and RMSNorm, whose level and tilt are the means of t and of t h.
  SOFTNORM_INLINE row_terms<T, 4> terms_of_means(const standardizer<T>& s) const {
    const pair<wide<T>> sums = sums_along(s);
    const wide<T> share = 1 / static_cast<double>(at_least<index>(t_.shape.width, 1));
    return rule_terms(s, sums.first * share, sums.second * share);
  }

 private:
  const norm_gradient_tile<T>& t_;
  const source<T>& values_;
  pair<wide<T>> sums_;  // about 0
};

// m.root(eps) for an eps that differs by row, as it does when some rows were scaled to fit.
template <class T>
SOFTNORM_NOINLINE wide<T> root_when_scaled(const moments<T>& m, const wide<T>& eps) {
  return root_of_sum<T>(m.variance, eps * m.about.scale * m.about.scale);
}

// For a norm that divides by the length of the row, less its mean if `Centred`, or by `least`.
template <bool Centred, class T>
void write_gradient_of_unit_row(norm_gradient_tile<T>& t, double least) {
  measured_gradient<Centred, T> found(t, norm_tile<T>::held(t.x), 0);
  wide<T> length = euclidean_norm(found.m, t.shape);
  const wide_mask<T> is_short = found.m.raise_to(least, length);
  const standardizer<T> s = found.m.dividing_by(length);
  const pair<wide<T>> sums = found.sums_along(s);
  write_by_rule<standardized_rule>(
      t, s,
      rule_terms(s, mean_of(sums.first, count_in(t.shape)), select(is_short, 0, sums.second)));
}

SOFTNORM_END
