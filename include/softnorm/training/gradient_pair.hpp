// Writes the gradients of two inputs in one pass, so that either may replace an array that both
// are made of.
#pragma once

#include <softnorm/training/gradient_call.hpp>

SOFTNORM_BEGIN_DETAIL

// to = values in a patch of the tile, or that much more with `accumulate`.
template <class T>
SOFTNORM_NOINLINE void put_gradient(const patch<T>& area, const tile_memory& to,
                                    const source<T>& values, bool accumulate) {
  accumulate ? map_patch(area, to, plus, values, source<T>(values.shape, to))
             : map_patch(area, to, unchanged, values);
}

// The first of the pair that f gives. It stores the second.
template <class Function>
struct storing_second : stepwise {
  Function f;

  template <class Step, class Row, class... Arguments>
  SOFTNORM_INLINE auto operator()(Step step, const Row& second,
                                  const Arguments&... arguments) const {
    const auto results = apply(f, step, arguments...);
    second.store(step, results.second);
    return results.first;
  }
};

// make(patch, first, second) fills two plain arrays.
template <class T>
using pair_maker = function_ref<void(const patch<T>&, const tile_memory&, const source<T>&)>;

template <class T>
SOFTNORM_NOINLINE void write_pair_by_stripes(tile<T>& shape, const tile_memory& first,
                                             const tile_memory& second, bool accumulate,
                                             pair_maker<T> make) {
  constexpr index room = 2 * block_size<T>;
  // Up to nine arrays may need a block each, so rows that lie side by side come so few at a time
  // that none is larger than the usual one.
  const index most = shape.across ? block_size<T> / block_driver<T>::across_pitch : vec<T>::size;
  const index width = room / at_most(most, shape.height()) & -vec<T>::size;
  buffer<T, room> stripes[2];
  for (index row = 0; row < shape.height(); row += most) {
    for (index col = 0; col < shape.width; col += width) {
      const patch<T> area = shape.part(row, at_most(row + most, shape.height()),
                                       {col, at_most(col + width, shape.width)});
      const source<T> made[] = {{shape, memory_at(stripes[0].values, width, row, col)},
                                {shape, memory_at(stripes[1].values, width, row, col)}};
      make(area, made[0], made[1]);
      put_gradient(area, first, made[0], accumulate);
      put_gradient(area, second, made[1], accumulate);
    }
  }
}

// (dx, second) = f(first, more...), or that much more with `accumulate`.
template <class T, class Function, class... More>
SOFTNORM_INLINE void write_gradient_pair(const tile_memory& dx, const tensor& second,
                                         bool accumulate, const Function& f, const source<T>& first,
                                         const More&... more) {
  const storing_second<Function> both_of{{}, f};
  const source<T> other(first.shape, second);
  if (!accumulate && other.is_plain()) return map(dx.cached(), both_of, other, first, more...);
  write_pair_by_stripes<T>(
      first.shape, dx.cached(), other, accumulate,
      [&](const patch<T>& area, const tile_memory& to, const source<T>& to_second) {
        map_patch(area, to, both_of, to_second, first, more...);
      });
}

SOFTNORM_END
