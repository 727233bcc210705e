// Direct tiles of short rows that lie side by side, as the channels of an image do. A register
// holds one column of all the rows, so nothing is transposed and no lane is idle. A value with a
// lane for each row is then an argument as it is. This is for `float`.
#pragma once

#include <softnorm/engine/across_sums.hpp>
#include <softnorm/engine/direct.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
struct across_rows {
  T* data;
  index stride;  // from one column to the next

  SOFTNORM_INLINE across_rows(const direct_rows<T>& rows) : data(rows.data), stride(rows.stride) {}

  SOFTNORM_INLINE T* column(index col) const { return data + col * stride; }
  SOFTNORM_INLINE vec<T> operator[](index col) const { return vec<T>::load(column(col)); }
};

template <class T>
using across_source = direct_source<T, across_rows<T>>;

template <class T>
using across_room = buffer<T, most_across_cols * vec<T>::size>;

template <forms = forms::plain, class T, class Function, class... Values>
SOFTNORM_INLINE void map(const across_rows<T> y, const Function& f, const across_source<T> x,
                         const Values&... values) {
  const index width = x.shape.declined ? 0 : x.shape.width;
  for (index col = 0; col < width; ++col) f(x[col], values...).store(y.column(col));
}

// `room` is in an `across_room`.
template <class Reducer, class T, class Function>
SOFTNORM_INLINE wide<T> map_fold(const across_rows<T>& room, const Function& f,
                                 const across_source<T>& x) {
  static_assert(std::is_same_v<Reducer, sum<T>>);
  SOFTNORM_ASSERT(room.stride == vec<T>::size);
  map(room, f, x);
  return across_sums<T>(room.data, x.shape.width).sum();
}

template <class Reducer, class T, class Function>
SOFTNORM_INLINE pair<vec<T>, pair<wide<T>>> fold(const Function& f, const across_source<T>& x) {
  static_assert(std::is_same_v<Reducer, both<maximum<T>, top_and_rest<T>>>);
  maximum<T> highest(maximum<T>::empty());
  const auto term = [&](vec<T> v) SOFTNORM_LAMBDA {
    const pair<vec<T>> values = f(v);
    highest.add(one_register{}, values.first);
    return values.second;
  };
  across_room<T> terms;
  map(across_rows<T>({terms.values, vec<T>::size}), term, x);
  return {highest.result(), across_sums<T>(terms.values, x.shape.width).top_and_rest()};
}

// `each_direct_tile` for a run of whole tiles, whose strides are those of the columns.
template <class T, class Work>
SOFTNORM_INLINE index each_across_tile(const direct_tile<T>& run, const Work& work) {
  direct_tile<T> rows = run;
  rows.count = vec<T>::size;
  for (index done = 0; done < run.count; done += vec<T>::size) {
    rows.first = run.at(done);
    rows.x = {run.x.data + done, run.x.stride};
    rows.y.data = run.y.data + done;
    for (index col = 0; col < run.width && done % (64 / index{sizeof(T)}) == 0; ++col) {
      vec<T>::prefetch(reinterpret_cast<std::uintptr_t>(rows.x.row(col)) + across_prefetch_bytes);
      vec<T>::prefetch(reinterpret_cast<std::uintptr_t>(rows.y.row(col)) + across_prefetch_bytes);
    }
    work(rows);
    if (rows.declined) return done;
  }
  return run.count;
}

SOFTNORM_END
