// Reductions down the columns of tiles, with a lane for each column.
#pragma once

#include <softnorm/pass/map_fold.hpp>

SOFTNORM_BEGIN_DETAIL

// The sum in each lane, of the values or of their squares, with the roundings of `sum`.
template <class T, bool Squares = false>
class column_sum {
 public:
  using partial = compensated_sum<wide<T>>;

  static SOFTNORM_INLINE partial empty() { return {0.0, 0.0}; }
  SOFTNORM_INLINE explicit column_sum(const partial& earlier) : total_(earlier) {}

  SOFTNORM_INLINE void add(four_registers /*step*/, const four<vec<T>>& v) {
    absorb(Squares ? fma(v.a, v.a, v.b * v.b) + fma(v.c, v.c, v.d * v.d)
                   : (v.a + v.b) + (v.c + v.d));
  }
  SOFTNORM_INLINE void add(one_register /*step*/, vec<T> v) { absorb(Squares ? v * v : v); }

  SOFTNORM_INLINE partial result() const { return total_; }

 private:
  SOFTNORM_INLINE void absorb(vec<T> terms) {
    if constexpr (is_float<T>) {
      total_.high = total_.high + terms;
    } else {
      add_exactly<wide<T>>(total_.high, total_.low, terms);
    }
  }

  partial total_;
};

// Adds at(row) to `reducer` for `height` rows, four at a time.
template <class Reducer, class At>
SOFTNORM_INLINE void fold_down(Reducer& reducer, index height, const At& at) {
  index row = 0;
  for (; row + 4 <= height; row += 4) {
    reducer.add(four_registers{},
                four<decltype(at(row))>{at(row), at(row + 1), at(row + 2), at(row + 3)});
  }
  for (; row < height; ++row) reducer.add(one_register{}, at(row));
}

// For `column_results::add`, if the values are to be added as they are.
struct unchanged_columns {
  SOFTNORM_INLINE identity operator()(index /*r*/) const { return {}; }
};

// The partial results of up to `stripe_width` columns, which tile after tile adds to.
template <class Reducer, class T>
class column_results {
 public:
  explicit column_results(interval cols) : cols_(cols) {
    SOFTNORM_ASSERT(cols.size() <= stripe_width<T>);
    for (index r = 0; r < registers(); ++r) partials_[r] = Reducer::empty();
  }

  index registers() const { return divide_up(cols_.size(), vec<T>::size); }
  const typename Reducer::partial& operator[](index r) const { return partials_[r]; }

  // Adds make(r)(values) to register r of the columns, for `height` rows that are arrays of T.
  template <class Make>
  SOFTNORM_NOINLINE SOFTNORM_FLATTEN void add(const tile_memory& rows, index height,
                                              const Make& make) {
    SOFTNORM_ASSERT(rows.is_plain());
    index r = 0;
    run_loop<T, false>(cols_, [&](auto step) SOFTNORM_LAMBDA {
      const auto at = [&, f = make(r)](index row)
                          SOFTNORM_LAMBDA { return f(row_pointer<T>(rows, row).load(step)); };
      Reducer reducer(partials_[r]);
      fold_down(reducer, height, at);
      partials_[r++] = reducer.result();
    });
  }

 private:
  interval cols_;
  typename Reducer::partial partials_[stripe_width<T> / vec<T>::size];
};

// Calls work(tile) for the rows `rows` of one group, a full tile at a time, narrowed to `cols`. Its
// scratch has room for all those columns.
template <class T>
SOFTNORM_NOINLINE void for_each_stripe_tile(index group, interval rows, interval cols, index width,
                                            function_ref<void(tile<T>&)> work) {
  SOFTNORM_ASSERT(cols.size() <= stripe_width<T>);
  buffer<T, stripe_width<T> * vec<T>::size> scratch;
  tile<T> shape(1, width);
  shape.scratch = memory_at(scratch.values, round_up(cols.size(), vec<T>::size), 0, cols.begin);
  for (index row = rows.begin; row < rows.end; row += vec<T>::size) {
    shape.first = {group, row};
    shape.open(at_most(vec<T>::size, rows.end - row), cols);
    work(shape);
  }
}

SOFTNORM_END
