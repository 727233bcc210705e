// `score_tile` for a direct tile, whose scores are at most scaled. It declines any special row.
#pragma once

#include <softnorm/stats/scores.hpp>

SOFTNORM_BEGIN_DETAIL

// True if the options are valid, and ask for no more than a positive scale and perhaps a range.
template <class T>
SOFTNORM_INLINE bool only_scales(const score_options& o) {
  const double scale = o.scale.detail_constant;
  return is_constant(o.scale) && scale >= smallest_normal<T> && scale <= largest<T> &&
         o.softcap == 0 && !o.bias.present() && equals(o.bias_scale, 1) && !o.keep.present() &&
         !is_given(o.sink) && !o.logsumexp.present();
}

template <class T>
struct scaling {
  T scale;
  int scales = opaque(int{scale != 1});  // or GCC compares the floats again in every step

  template <class V>
  SOFTNORM_INLINE V operator()(const V& x) const {
    return SOFTNORM_UNLIKELY(scales != 0) ? x * scale : x;
  }
};

template <class T, class Rows = direct_rows<T>>
class direct_scores : public direct_source<T, Rows> {
 public:
  using direct_source<T, Rows>::shape;

  static constexpr bool lies_across = std::is_same_v<Rows, across_rows<T>>;

  SOFTNORM_INLINE direct_scores(direct_tile<T>& rows, T scale, T* scratch)
      : direct_source<T, Rows>(rows, Rows(rows.x)), scale_(scale), scratch_(scratch) {}

  SOFTNORM_INLINE T common_scale() const { return scale_; }
  SOFTNORM_INLINE direct_source<T, Rows> unscaled() const { return {shape, Rows(shape.x)}; }
  SOFTNORM_INLINE Rows scratch() const {
    return lies_across ? direct_rows<T>{scratch_, vec<T>::size} : shape.rows_in(scratch_);
  }

  // For an x that lies across and is read twice. Its columns may share a set of the cache.
  SOFTNORM_INLINE void gather() {
    map(scratch(), unchanged, unscaled());
    shape.x = {scratch_, vec<T>::size};
  }

  // Call it once, before any pass reads the scores.
  SOFTNORM_INLINE vec<T> row_max() {
    vec<T> found = scale_ != 1 ? map_fold<maximum<T>>(scratch(), scaling<T>{scale_}, unscaled())
                               : fold<maximum<T>>(unchanged, *this);
    if (scale_ != 1) static_cast<direct_rows<T>&>(*this) = scratch();
    if (shape.rows_where(~(abs(found) < overflow_safe_limit<T>)) != 0) shape.decline();
    return found;
  }

 private:
  T scale_;
  T* scratch_;
};

template <class T, class Work>
SOFTNORM_INLINE void run_on_scores(direct_tile<T>& rows, const score_options& o, T* scratch,
                                   const Work& work) {
  direct_scores<T> z(rows, static_cast<T>(o.scale.detail_constant), scratch);
  work(z, rows.y);
}

// Calls work(z, y) for the tiles of a run, and returns the rows that were done.
template <class T, class Work>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN index run_direct(const direct_tile<T>& run,
                                                    const score_options& o, const Work& work) {
  buffer<T, scratch_size<T>> scratch;
  return each_direct_tile(run, [&](direct_tile<T>& rows) SOFTNORM_LAMBDA {
    run_on_scores(rows, o, scratch.values, work);
  });
}

// The same for rows that lie side by side.
template <class T, class Work>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN index run_across(const direct_tile<T>& run,
                                                    const score_options& o, const Work& work) {
  across_room<T> scratch;
  return each_across_tile(run, [&](direct_tile<T>& rows) SOFTNORM_LAMBDA {
    direct_scores<T, across_rows<T>> z(rows, static_cast<T>(o.scale.detail_constant),
                                       scratch.values);
    work(z, across_rows<T>(rows.y));
  });
}

// Does a call on one short row, which needs a few comparisons and no table of its arguments. False
// if it is any other call, or has declined.
template <class T, class Work>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN bool run_small_call(const tensor& x, const tensor& y,
                                                       const score_options& o, const Work& work) {
  if (!is_small_call<T>(x, y, o.executor) || !only_scales<T>(o) || is_given(o.range)) return false;
  buffer<T, scratch_size<T>> scratch;
  direct_tile<T> row = tile_of_small_call<T>(x, y);
  run_on_scores(row, o, scratch.values, work);
  return !row.declined;
}

SOFTNORM_END
