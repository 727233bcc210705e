// Rows with everything below a threshold excluded.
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

template <class T>
class thresholded : public source<T> {
 public:
  explicit thresholded(const source<T>& all) : source<T>(all.shape, &make), all_(all) {
    this->lies_in(all);
  }

  bool is_cut(index row) const { return thresholds_[row].value > -infinity<T>; }
  const threshold<T>& of_row(index row) const { return thresholds_[row]; }

  // use(source, a bound above which its values in `cols` are kept), which spares cutting them
  // first.
  template <class Use>
  SOFTNORM_INLINE auto with_bound(index row, interval cols, const Use& use) const {
    const threshold<T> own = thresholds_[row];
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

 private:
  SOFTNORM_FLATTEN static void make(const source<T>& self, const window<T>& w,
                                    const tile_memory& to) {
    const auto& kept = static_cast<const thresholded&>(self);
    const bool direct = kept.all_.is_plain();
    if (!direct) kept.all_.read(w, to);
    for (index row = w.first_row; row < w.last_row; ++row) {
      const row_pointer<T> in(direct ? static_cast<const tile_memory&>(kept.all_) : to, row);
      const row_pointer<T> out(to, row);
      const threshold<T> own = kept.thresholds_[row];
      const interval cols = w.cols[row];
      const index ties_end = clamp(own.last, cols.begin - 1, cols.end - 1) + 1;
      vec<T> bound = next_below(own.value);
      const interval parts[] = {{cols.begin, ties_end}, {ties_end, cols.end}};
      for (const interval part : parts) {
        const auto cut = [bound](vec<T> z) { return select(z <= bound, -infinity<T>, z); };
        run_loop<T>(part,
                    [&](auto step) SOFTNORM_LAMBDA { out.store(step, each(cut, in.load(step))); });
        bound = own.value;
      }
    }
  }

  const source<T>& all_;
  threshold<T> thresholds_[vec<T>::size];
};

SOFTNORM_END
