// Searches along one row, for the operators that select.
#pragma once

#include <softnorm/pass/map_fold.hpp>

SOFTNORM_BEGIN_DETAIL

// One row of a source, as a tile of its own.
template <class T>
class single_row : public source<T> {
 public:
  single_row(const source<T>& all, index row) : single_row(all, row, all.shape.cols[row]) {
    own_.threads = all.shape.threads;
  }

  // Some of its columns, for this thread alone.
  single_row(const source<T>& all, index row, interval cols)
      : source<T>(own_, &make), own_(1, all.shape.width), all_(all), row_(row) {
    own_.open(1, cols);
    own_.first = all.shape.at(row);
    if (all.present()) this->lies_in({all.row(row).data, 0, all.col_stride, all.type, all.needs});
  }

  // An array of ours.
  single_row(T* values, index count)
      : source<T>(own_, memory_at(values, 0)), own_(1, count), all_(*this), row_(0) {}

 private:
  static void make(const source<T>& self, const patch<T>& area, const tile_memory& to) {
    const auto& one = static_cast<const single_row&>(self);
    one.all_.read(one.all_.shape.part(one.row_, one.row_ + 1, area.cols[0]),
                  {to.data, 0, 1, to.type});
  }

  tile<T> own_;
  const source<T>& all_;
  index row_;
};

// Calls visit(first column, values, count) for each block of `cols` in order, until it is false.
template <class T, class Visit>
SOFTNORM_INLINE void each_block(const source<T>& values, index row, interval cols,
                                const Visit& visit) {
  buffer<T> block;
  for (index begin = cols.begin; begin < cols.end; begin += block_size<T>) {
    const index end = at_most(cols.end, begin + block_size<T>);
    if (!visit(begin, values.fetch(row, {begin, end}, block.values), end - begin)) return;
  }
}

// Gives f of each of an array's values to a reducer.
template <class T, class Reducer, class Function>
SOFTNORM_INLINE void reduce_array(Reducer& reducer, const Function& f, const T* values, index count,
                                  std::uintptr_t upcoming = 0) {
  run_loop<T>({0, count},
              [&, in = row_pointer<T>(const_cast<T*>(values))](auto step) SOFTNORM_LAMBDA {
                reducer.add(step, each(f, in.load(step)));
                if constexpr (std::is_same_v<decltype(step), four_registers>) {
                  if (upcoming != 0) lookahead{upcoming, 0, 0, true}.fetch<T>(0, step.at);
                }
              });
}

template <class Reducer>
SOFTNORM_INLINE auto result_of(const Reducer& reducer) {
  const typename Reducer::partial row = reducer.result();
  return Reducer::finish({&row}, 1);
}

// Calls visit(offset of the register, its values, which of them are wanted) for the registers of an
// array. With `Skips` it leaves out runs of four in which none is wanted.
template <bool Skips = true, class T, class Wanted, class Visit>
SOFTNORM_INLINE void each_wanted(const T* values, index count, const Wanted& wanted,
                                 const Visit& visit) {
  const row_pointer<T> in(const_cast<T*>(values));
  run_loop<T>({0, count}, [&](auto step) SOFTNORM_LAMBDA {
    auto v = in.load(step);
    auto chosen = each(wanted, v);
    if constexpr (std::is_same_v<decltype(step), four_registers>) {
      if (Skips && !any((chosen.a | chosen.b) | (chosen.c | chosen.d))) return;
      visit(step.at, v.a, chosen.a);
      visit(step.at + vec<T>::size, v.b, chosen.b);
      visit(step.at + 2 * vec<T>::size, v.c, chosen.c);
      visit(step.at + 3 * vec<T>::size, v.d, chosen.d);
    } else if constexpr (std::is_same_v<decltype(step), first_lanes>) {
      visit(step.at, v, chosen & vec<T>::first(step.count));
    } else {
      visit(step.at, v, chosen);
    }
  });
}

// Copies the values in (low, high] side by side, and returns their number. `to` may be `values`,
// and is written up to a whole number of registers.
template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN index pack(const T* values, index count, T low, T high, T* to) {
  index used = 0;
  const auto keep = [&](index /*at*/, vec<T> v, mask<T> chosen) {
    used += compress(to + used, v, chosen);
  };
  const auto above = [=](vec<T> v) { return v > low; };
  const auto between = [=](vec<T> v) { return (v > low) & (v <= high); };
  // The comparisons are all that most registers cost, and the upper one is often not needed.
  high == infinity<T> ? each_wanted(values, count, above, keep)
                      : each_wanted(values, count, between, keep);
  return used;
}

// The column of a row's `nth` value, from 1, that equals `wanted`; its end if there are fewer.
template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN index find_nth(const source<T>& values, index row, T wanted,
                                                  index nth = 1) {
  index found = values.shape.cols[row].end;
  each_block(values, row, values.shape.cols[row], [&](index begin, const T* block, index count) {
    buffer<T> offsets;
    index here = 0;
    each_wanted(
        block, count, [=](vec<T> v) { return v == wanted; },
        [&](index at, vec<T> /*v*/, mask<T> chosen) {
          here += compress(offsets.values + here, vec<T>::ramp() + static_cast<T>(at), chosen);
        });
    if (here >= nth) found = begin + static_cast<index>(offsets.values[nth - 1]);
    nth -= here;
    return nth > 0;
  });
  return found;
}

template <class T>
struct minus_column_where_equal : stepwise {
  static constexpr loop_form form = loop_form::compact;
  template <class Step, class Row>
  SOFTNORM_INLINE vec<T> operator()(Step step, const Row& values, vec<T> wanted) const {
    return select(values.load(step) == wanted, static_cast<T>(-step.at) - vec<T>::ramp(),
                  -infinity<T>);
  }
};

// The first column of each active row that has the row's `wanted` value, which one must have.
template <class T>
SOFTNORM_NOINLINE void find_first(const source<T>& values, vec<T> wanted, index* columns) {
  const tile<T>& shape = values.shape;
  if (shape.width > searched_together)
    return shape.each_row(
        [&](index row) { columns[row] = find_nth(values, row, wanted.lane(row)); });
  const vec<T> first = -fold<maximum<T>>(minus_column_where_equal<T>{}, values, wanted);
  shape.each_row([&](index row) { columns[row] = static_cast<index>(first.lane(row)); });
}

SOFTNORM_END
