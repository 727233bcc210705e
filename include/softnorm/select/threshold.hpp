// Rows with everything below a threshold excluded, and perhaps everything above a ceiling.
#pragma once

#include <softnorm/pass/scan.hpp>

SOFTNORM_BEGIN_DETAIL

// Keeps the values above `value`, and those equal to it up to the column `last`.
template <class T>
struct threshold {
  T value = -infinity<T>;
  index last = INT64_MAX;

  bool keeps(T other, index col) const {
    return (other > value) | ((other == value) & (col <= last));
  }
};

// The one that keeps more.
template <class T>
threshold<T> lower_of(threshold<T> a, threshold<T> b) {
  return a.keeps(b.value, b.last) ? a : b;
}

template <class T>
class thresholded : public source<T> {
 public:
  explicit thresholded(const source<T>& all) : source<T>(all.shape, &make), all_(all) {
    this->lies_in(all);
  }

  bool is_cut(index row) const {
    return thresholds_[row].value > -infinity<T> || has_row(capped_, row);
  }
  const threshold<T>& of_row(index row) const { return thresholds_[row]; }

  // use(source, a bound above which its values in `cols` are kept), which spares cutting them
  // first.
  template <class Use>
  SOFTNORM_INLINE auto with_bound(index row, interval cols, const Use& use) const {
    const threshold<T> own = thresholds_[row];
    if (has_row(capped_, row)) return use(*this, -infinity<T>);
    if (own.last < cols.begin) return use(all_, own.value);
    return own.last >= cols.end - 1 ? use(all_, next_below(own.value)) : use(*this, -infinity<T>);
  }

  void raise(index row, threshold<T> to) {
    SOFTNORM_ASSERT(!is_nan(to.value));
    threshold<T>& own = thresholds_[row];
    if (to.value < own.value || (to.value == own.value && to.last >= own.last)) return;
    own = to;
    this->must_be_made();
  }

  // Keeps the values below the ceiling's, and those equal to it up to its column `last`. It takes
  // the place of any ceiling that the row had.
  void cap(index row, threshold<T> ceiling) {
    ceilings_[row] = {ceiling.value, ceiling.last};
    capped_ |= row_bit(row);
    this->must_be_made();
  }

 private:
  static SOFTNORM_INLINE index end_of_ties(index last, interval cols) {
    return clamp(last, cols.begin - 1, cols.end - 1) + 1;
  }

  SOFTNORM_NOINLINE SOFTNORM_FLATTEN static void cut_above(row_pointer<T> values, interval cols,
                                                           pair<T, index> ceiling) {
    const index ties_end = end_of_ties(ceiling.second, cols);
    vec<T> bound = ceiling.first;
    const interval parts[] = {{cols.begin, ties_end}, {ties_end, cols.end}};
    for (const interval part : parts) {
      run_loop<T, false>(part, [&](auto step) SOFTNORM_LAMBDA {
        const vec<T> z = values.load(step);
        values.store(step, select(z > bound, -infinity<T>, z));
      });
      bound = next_below(ceiling.first);
    }
  }

  SOFTNORM_FLATTEN static void make(const source<T>& self, const patch<T>& area,
                                    const tile_memory& to) {
    const auto& kept = static_cast<const thresholded&>(self);
    const bool direct = kept.all_.is_plain();
    if (!direct) kept.all_.read(area, to);
    for (index row = area.first_row; row < area.last_row; ++row) {
      const row_pointer<T> in(direct ? static_cast<const tile_memory&>(kept.all_) : to, row);
      const row_pointer<T> out(to, row);
      const threshold<T> own = kept.thresholds_[row];
      const interval cols = area.cols[row];
      const index ties_end = end_of_ties(own.last, cols);
      vec<T> bound = next_below(own.value);
      const interval parts[] = {{cols.begin, ties_end}, {ties_end, cols.end}};
      for (const interval part : parts) {
        const auto cut = [bound](vec<T> z) { return select(z <= bound, -infinity<T>, z); };
        run_loop<T>(part,
                    [&](auto step) SOFTNORM_LAMBDA { out.store(step, each(cut, in.load(step))); });
        bound = own.value;
      }
      if (SOFTNORM_UNLIKELY(has_row(kept.capped_, row))) cut_above(out, cols, kept.ceilings_[row]);
    }
  }

  const source<T>& all_;
  threshold<T> thresholds_[vec<T>::size];
  row_set capped_ = 0;
  pair<T, index> ceilings_[vec<T>::size];  // set only in those rows
};

SOFTNORM_END
