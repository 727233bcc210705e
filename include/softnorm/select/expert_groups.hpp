// Group-limited routing: only the experts of a row's best groups may be chosen.
#pragma once

#include <softnorm/select/threshold_by_count.hpp>

SOFTNORM_BEGIN_DETAIL

// The reducer to the two largest values, none of which is NaN.
template <class T>
struct top_two {
  using partial = pair<vec<T>>;

  partial best{-infinity<T>, -infinity<T>};

  SOFTNORM_INLINE void add(four_registers /*step*/, const four<vec<T>>& v) {
    each([this](vec<T> one) SOFTNORM_LAMBDA { return add(one_register{}, one), 0; }, v);
  }

  SOFTNORM_INLINE void add(one_register /*step*/, vec<T> v) {
    best = {at_least(best.first, v), at_least(best.second, at_most(best.first, v))};
  }

  SOFTNORM_INLINE void add(first_lanes step, vec<T> v) {
    add(one_register{}, select(vec<T>::first(step.count), v, -infinity<T>));
  }

  static SOFTNORM_INLINE partial merge(const partial& a, const partial& b) {
    return {at_least(a.first, b.first),
            at_least(at_most(a.first, b.first), at_least(a.second, b.second))};
  }
};

// A row as `count` runs of `size` experts.
struct expert_groups {
  index count;
  index size;
  index kept;
  bool by_best_two;  // a group counts as the sum of its best two, and not as its best
};

// Puts the scores of the groups `wanted` in their places in `to`. Here a lane is a group.
template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN void score_groups(const source<T>& experts, index row,
                                                     const expert_groups& groups, interval wanted,
                                                     T* to) {
  const T* values = experts.is_plain() ? experts.template row_as<T>(row) : nullptr;
  const index size = groups.size;
  run_loop<T, false>(wanted, [&](auto step) SOFTNORM_LAMBDA {
    pair<vec<T>> lanes[vec<T>::size];
    for (index lane = 0; lane < vec<T>::size; ++lane) {
      top_two<T> found;
      const index begin = (step.at + lane) * size;
      const auto add = [&](index /*begin*/, const T* block, index count) SOFTNORM_LAMBDA {
        reduce_array(found, unchanged, block, count);
        return true;
      };
      if (step.at + lane < wanted.end) {
        values != nullptr ? void(add(begin, values + begin, size))
                          : each_block(experts, row, {begin, begin + size}, add);
      }
      lanes[lane] = found.best;
    }
    const auto [first, second] =
        merge_rows<top_two<T>, vec<T>::size>(partial_rows<pair<vec<T>>>{lanes}, 0);
    // Halves cannot overflow. A group with one live expert counts as that one.
    const vec<T> sum = first * T(0.5) + zero_where(second == -infinity<T>, second * T(0.5));
    row_pointer<T>(to).store(step, groups.by_best_two ? sum : first);
  });
}

// Calls visit(column) for those of `cols` that a threshold does not keep. They are listed first,
// because their number can be predicted and their places cannot.
template <class T, class Visit>
SOFTNORM_INLINE void each_dropped(const source<T>& scores, threshold<T> least, interval cols,
                                  const Visit& visit) {
  for (index first = cols.begin; first < cols.end; first += vec<T>::size) {
    const index count = at_most(vec<T>::size, cols.end - first);
    T lanes[vec<T>::size];
    const vec<T> v = vec<T>::load_first(scores.fetch(0, {first, first + count}, lanes), count);
    const mask<T> loses_tie =
        (v == least.value) & (vec<T>::ramp() > static_cast<T>(least.last - first));
    const index dropped =
        compress(lanes, vec<T>::ramp(), ((v < least.value) | loses_tie) & vec<T>::first(count));
    for (index nth = 0; nth < dropped; ++nth) visit(first + static_cast<index>(lanes[nth]));
  }
}

// Calls use(a row of `experts` as a tile of its own, with -inf outside its best groups). `room` is
// for that tile's rows, and may be absent or where they lie.
template <class T, class Use>
SOFTNORM_INLINE void within_best_groups(const source<T>& experts, index row,
                                        const expert_groups& groups, const tile_memory& room,
                                        const Use& use) {
  tile<T> each_group(1, groups.count);
  auto scores = generate(each_group, [&](const patch<T>& area, const tile_memory& to) {
    score_groups(experts, row, groups, area.cols[0], to.row_as<T>(0));
  });
  buffer<T> few;
  scores.materialize(few.for_rows(each_group));
  const threshold<T> least = threshold_by_count<T>(scores, 0, static_cast<double>(groups.kept));

  tile<T> each_expert(1, groups.count * groups.size);
  auto allowed = generate(each_expert, [&](const patch<T>& area, const tile_memory& to) {
    const interval cols = area.cols[0];
    T* const values = to.row_as<T>(0);
    if (!experts.is_plain() || experts.template row_as<T>(row) != values)
      experts.read(experts.shape.part(row, row + 1, cols), {to.data, 0, 1, to.type});
    const interval met = cols.size() == each_expert.width
                             ? each_group.span
                             : interval{cols.begin / groups.size, divide_up(cols.end, groups.size)};
    each_dropped<T>(scores, least, met, [&](index group) {
      const index begin = at_least(cols.begin, group * groups.size);
      fill_array(values + begin, at_most(cols.end, (group + 1) * groups.size) - begin,
                 -infinity<T>);
    });
  });
  if (room.present()) allowed.materialize(room.from_row(row));
  use(allowed);
}

SOFTNORM_END
