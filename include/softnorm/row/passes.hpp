// One pass over whole rows: the vocabulary in which operators are written.
#pragma once

#include <softnorm/row/target.hpp>

SOFTNORM_BEGIN_DETAIL

template <class Reducer, class T, class Target, class Function, class... More>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN typename Reducer::result_type sweep_segment(
    index begin, index end, const Target& out, const Function& f, const source<T>& first,
    const More&... more) {
  const bool direct =
      out.is_direct() && first.direct != nullptr && (... && (more.direct != nullptr));
  const index most = direct ? end - begin : block_size<T>;
  Reducer reducer;
  typename Target::room room;
  for (index count = 0; begin < end; begin += count) {
    count = out.limit(begin, lesser(most, end - begin));
    run_loop(count, reducer, out.open(begin, count, room, first.upcoming.from(begin)), f,
             first.fetch(begin, count, scratch_block<T>().data()),
             more.fetch(begin, count, scratch_block<T>().data())...);
    out.close(begin, count, room);
  }
  out.finish();
  return reducer.result();
}

// Writes f(first[i], more[i]...) to `out` and reduces it.
template <class Reducer, class T, class Target, class Function, class... More>
typename Reducer::result_type sweep(const Target& out, const Function& f, const source<T>& first,
                                    const More&... more) {
  SOFTNORM_ASSERT((... && (more.size == first.size)));
  const auto part = [&](index begin, index end) {
    return sweep_segment<Reducer, T>(begin, end, out, f, first,
                                     static_cast<const source<T>&>(more)...);
  };
  if (first.size <= task_elements) return part(0, first.size);
  return reduce_segments<typename Reducer::result_type>(first.size, first.threads, part,
                                                        Reducer::merge);
}

template <class T, class Target, class Function, class... More>
void map(const Target& out, const Function& f, const source<T>& first, const More&... more) {
  sweep<no_reduction>(out, f, first, more...);
}

template <class Reducer, class T, class Function, class... More>
typename Reducer::result_type fold(const Function& f, const source<T>& first, const More&... more) {
  return sweep<Reducer>(no_target<T>{}, f, first, more...);
}

template <class T, class Function, class... More>
double sum_of(const Function& f, const source<T>& first, const More&... more) {
  return fold<sum<T>>(f, first, more...);
}

// `f` returns a pair of registers.
template <class T, class Function>
pair<double> sums_of(const Function& f, const source<T>& row) {
  const pair<total> sums = fold<both<sum<T>>>(f, row);
  return {sums.first, sums.second};
}

// The largest value: NaN if any is, and -inf if the row is empty.
template <class T>
T peak_of(const source<T>& row) {
  return fold<greatest<T>>(unchanged, row);
}

template <class T, class Function>
T peak_of(const Function& f, const source<T>& row) {
  return fold<greatest<T>>(f, row);
}

// 1 in the chosen lanes and 0 in the others, for counting.
template <class T>
SOFTNORM_INLINE vec<T> indicator(mask<T> chosen) {
  return zero_unless(chosen, vec<T>(1));
}

// Calls visit(position, value) for each value that is above bound(), in order. The bound may rise
// meanwhile, and a visit may then get a value that no longer passes it.
template <class T, class Bound, class Visit>
SOFTNORM_INLINE void visit_above(const T* values, index count, const Bound& bound,
                                 const Visit& visit) {
  constexpr index width = vec<T>::size;
  for (index group = 0; group < count; group += 4 * width) {
    const index end = lesser(count, group + 4 * width);
    if (end - group == 4 * width) {
      const auto above = [&](index nth) {
        return vec<T>::load(values + group + nth * width) > bound();
      };
      if (!any((above(0) | above(1)) | (above(2) | above(3)))) continue;
    }
    for (index at = group; at < end; at += width) {
      const auto lanes = lesser(width, end - at);
      unsigned chosen = (vec<T>::load_first(values + at, lanes) > bound()).bits();
      for (index lane = 0; chosen != 0 && lane < lanes; chosen >>= 1U, ++lane) {
        if ((chosen & 1U) != 0) visit(at + lane, load_unaligned<T>(values + at + lane));
      }
    }
  }
}

// Calls visit(begin, values, count) for each block of [begin, end) in order, until it is false.
template <class T, class Visit>
SOFTNORM_INLINE void each_block(const source<T>& row, index begin, index end, const Visit& visit) {
  scratch_block<T> block;
  for (; begin < end; begin += block_size<T>) {
    const auto count = lesser(block_size<T>, end - begin);
    if (!visit(begin, row.fetch(begin, count, block.data()), count)) return;
  }
}

// The position of the `nth` value, from 1, that equals `wanted`; the row's size if there are fewer.
template <class T>
SOFTNORM_FLATTEN index find_nth(const source<T>& row, T wanted, index nth) {
  index found = row.size;
  const auto is_wanted = [=](vec<T> v) { return indicator(v == wanted); };
  each_block(row, 0, row.size, [&](index begin, const T* values, index count) {
    const double here = reduce_arrays<sum<T>>(count, no_writer<T>{}, is_wanted, values).result();
    if (static_cast<index>(here) < nth) {
      nth -= static_cast<index>(here);
      return true;
    }
    for (found = begin; load_unaligned<T>(values + (found - begin)) != wanted || --nth > 0;)
      ++found;
    return false;
  });
  return found;
}

SOFTNORM_END
