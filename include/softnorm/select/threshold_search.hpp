// Finds where a row's largest values reach a given count or mass, without sorting the row.
#pragma once

#include <softnorm/select/candidate_buffer.hpp>
#include <softnorm/select/packed_mass.hpp>
#include <softnorm/select/threshold.hpp>

SOFTNORM_BEGIN_DETAIL

// The largest of a row's values in (low, high], and the smallest.
template <class T>
pair<T> ends_of(const source<T>& values, T low, T high) {
  const auto inside = [low, high](vec<T> z) {
    const mask<T> in = (z > low) & (z <= high);
    return pair<vec<T>>{select(in, z, -infinity<T>), select(in, -z, -infinity<T>)};
  };
  const pair<vec<T>> ends = fold<both<maximum<T>>>(inside, values);
  return {ends.first.front(), -ends.second.front()};
}

// Narrows a bracket of values round the threshold, moving them to the stack once they fit there.
template <class T, class Weight = tempered_exp<T>>
class threshold_search {
 public:
  // `weight` is that of this row, in every lane. Without one, each value weighs 1.
  template <index Size>
  threshold_search(const source<T>& values, index row, const Weight* weight, buffer<T, Size>& pool)
      : row_(values, row),
        cols_(values.shape.cols[row]),
        weight_(weight),
        pool_(pool.values),
        capacity_(Size - block_size<T>) {}

  // The highest threshold that keeps `share` of the row's mass, or for a share of 0 the mass
  // `least`. Raising a share to that would leave a peaked row no dropped mass to guess by.
  SOFTNORM_NOINLINE threshold<T> find(double share, double least) {
    pool(row_, cols_);
    if (weight_ != nullptr) {
      mass_ = fits() ? fold<sum<T>>(*weight_, pooled())[0] : fold<sum<T>>(*weight_, row_)[0];
    } else {  // a count only has to be known to reach `least`
      mass_ = static_cast<double>(size_);
      if (!fits() && mass_ < least) mass_ = mass_of(row_, low_, high_);
    }
    needed_ = share > 0 ? share * mass_ : least;
    if (needed_ > mass_) return {};
    for (int guesses = 0; !fits(); ++guesses) {
      if (next_below(high_) == low_) return at_tie(cols_.size());
      if (guesses < 3) {
        guess();
      } else {
        if (!halve(row_)) return at_tie(cols_.size());
        pool(row_, cols_);
      }
    }
    if (size_ == 0) return {high_, -1};  // rounding asked for a little more than there is
    while (size_ > few) {
      if (!halve(pooled())) return at_tie(size_);
      size_ = pack(pool_, size_, low_, high_, pool_);
    }
    return at_tie(compare_all_pairs());
  }

 private:
  // A plain sum of more doubles could drift by more than the 8 epsilon that a mass may be off.
  static constexpr index few = is_float<T> ? all_pairs_count : 16;

  bool fits() const { return size_ <= capacity_; }
  single_row<T> pooled() { return {pool_, size_}; }

  double mass_of(const source<T>& values, T low, T high) const {
    return mass_within(values, 0, values.shape.cols[0], low, high, weight_);
  }

  void add_to_pool(const T* values, index count, T low, T high) {
    if (fits()) size_ += pack(values, count, low, high, pool_ + size_);
  }

  // Takes the values in the bracket, until they are too many.
  SOFTNORM_NOINLINE void pool(const source<T>& values, interval cols) {
    size_ = 0;
    each_block(values, 0, cols, [&](index /*begin*/, const T* block, index count) {
      add_to_pool(block, count, low_, high_);
      return fits();
    });
  }

  // Keeps the side of `pivot` that has the threshold, given the bracket's mass above it.
  void cut_at(T pivot, double above) {
    if (above >= needed_) {
      low_ = pivot;
      mass_ = above;
    } else {
      high_ = pivot;
      needed_ -= above;
      mass_ -= above;
    }
  }

  // Every fourth pivot halves the number of floats between the ends, which bounds the steps
  // whatever the values.
  T pivot_between(pair<T> ends) {
    const T by_order = from_ordinal<T>(ordinal(ends.first) / 2 + ordinal(ends.second) / 2);
    return clamp(++steps_ % 4 != 0 ? ends.first / 2 + ends.second / 2 : by_order, ends.second,
                 next_below(ends.first));
  }

  // False once one value is left, which is then `high_`.
  SOFTNORM_NOINLINE bool halve(const source<T>& values) {
    const pair<T> ends = ends_of(values, low_, high_);
    high_ = ends.first;
    if (!(ends.second < high_)) return false;
    const T pivot = pivot_between(ends);
    cut_at(pivot, mass_of(values, pivot, high_));
    return true;
  }

  // Pools the bracket's values above `low` in 64 runs from all over the row. Returns the share of
  // the row that the runs are.
  SOFTNORM_NOINLINE double sample(T low) {
    constexpr index runs = 64;
    const index run = capacity_ / runs;
    size_ = 0;
    for (index nth = 0; nth < runs; ++nth) {
      T block[scratch_size<T> / runs];
      const index begin = cols_.begin + nth * (cols_.size() / runs);
      add_to_pool(row_.fetch(0, {begin, begin + run}, block), run, low, high_);
    }
    return static_cast<double>(capacity_) / static_cast<double>(cols_.size());
  }

  // How many of the sample lie above the threshold, if they stand for the row. The small values are
  // many, so it goes by the mass that is dropped, unless a miss has left less to find from above.
  index rank_in_sample(double share) {
    if (weight_ == nullptr) return at_most(static_cast<index>(needed_ * share), size_);
    const double dropped = mass_ - needed_;
    double above = high_ < infinity<T> && needed_ < dropped
                       ? needed_ * share
                       : mass_of(pooled(), low_, high_) - dropped * share;
    index rank = 0;
    while (size_ > few) {
      const pair<T> ends = ends_of(pooled(), low_, high_);
      if (!(ends.second < ends.first)) break;
      const T pivot = pivot_between(ends);
      const double mass = mass_of(pooled(), pivot, high_);
      const index before = size_;
      size_ = mass >= above ? pack(pool_, size_, pivot, high_, pool_)
                            : pack(pool_, size_, low_, pivot, pool_);
      if (mass >= above) continue;
      above -= mass;
      rank += before - size_;
    }
    return rank + size_ / 2;
  }

  // Pools the values in (low, high], and returns the bracket's mass above them.
  SOFTNORM_NOINLINE double pool_and_weigh_above(T low, T high) {
    packed_mass<T, Weight> above(weight_);
    size_ = 0;
    each_block(row_, 0, cols_, [&](index /*begin*/, const T* block, index count) {
      buffer<T> passed;
      count = pack(block, count, low, high_, passed.values);
      above.add(passed.values, count, high, high_);
      add_to_pool(passed.values, count, low, high);
      return true;
    });
    return above.total();
  }

  // Picks a part of the bracket that should hold the threshold and fill 3/4 of the pool. One pass
  // then pools it and weighs all above it.
  SOFTNORM_NOINLINE void guess() {
    const double share = sample(low_);
    const index rank = rank_in_sample(share);
    const auto reach =
        at_least<index>(static_cast<index>(0.375 * static_cast<double>(capacity_) * share), 2);
    const auto sampled = [&](index nth, T floor) {
      sample(floor);
      return at_least(kth_largest(pool_, size_, nth), floor);
    };
    const T lower = sampled(rank + reach, low_);
    const T middle = sampled(at_least<index>(rank, 1), lower);
    const T upper = rank > reach ? sampled(rank - reach, middle) : high_;
    // A value that many share would overflow the pool, so it is left out or is the whole part.
    const bool is_tied = middle > low_ && (middle == lower || (rank > reach && middle == upper));
    const T high = is_tied ? middle : rank > reach ? at_least(next_below(upper), low_) : high_;
    const T low = is_tied ? next_below(middle) : lower;

    const bool whole_bracket = low == low_;
    cut_at(high, pool_and_weigh_above(low, high));
    if (high_ == high && !whole_bracket)
      cut_at(low, fits() ? mass_of(pooled(), low, high) : mass_of(row_, low, high));
    if (low_ != low || high_ != high) pool(row_, cols_);
  }

  // Narrows the bracket to one of the few values in the pool, and returns how often it occurs.
  SOFTNORM_NOINLINE SOFTNORM_FLATTEN index compare_all_pairs() {
    const T* values = pool_;
    T weights[few];
    vec<T>(-infinity<T>).store(pool_ + size_);
    for (index at = 0; at < size_; at += vec<T>::size)
      (weight_ != nullptr ? (*weight_)(vec<T>::load(values + at)) : T{1}).store(weights + at);
    // The largest value that reaches the mass; should rounding leave none, the smallest.
    both<maximum<T>> found(both<maximum<T>>::empty());
    run_loop<T, false>({0, size_}, [&](auto step) SOFTNORM_LAMBDA {
      const vec<T> v = vec<T>::load(values + step.at);
      wide<T> reached = 0.0;
      for (index other = 0; other < size_; ++other)
        reached = reached + zero_unless(v <= values[other], vec<T>(weights[other]));
      found.add(step, pair<vec<T>>{select(reached >= needed_, v, -infinity<double>).rounded(), -v});
    });
    const pair<vec<T>> ends = result_of(found);
    high_ = at_least(ends.first.front(), -ends.second.front());
    index ties = 0;
    double above = 0;
    for (index i = 0; i < size_; ++i) {
      ties += values[i] == high_;
      above += double{weights[i]} * static_cast<double>(values[i] > high_);
    }
    needed_ -= above;
    return ties;
  }

  // Among the at most `ties` values equal to `high_`, the lower columns are kept.
  threshold<T> at_tie(index ties) const {
    if (ties <= 1) return {high_};
    const double each = weight_ != nullptr ? double{(*weight_)(vec<T>(high_)).front()} : 1;
    const double wanted = std::ceil(needed_ / each);
    if (!(wanted < static_cast<double>(ties))) return {high_};
    return {high_, find_nth<T>(row_, 0, high_, at_least<index>(static_cast<index>(wanted), 1))};
  }

  single_row<T> row_;
  interval cols_;
  const Weight* weight_;
  T* pool_;  // with room for a block beyond its capacity
  index capacity_;
  // The threshold is in (low_, high_], and must keep `needed_` of the `mass_` there.
  T low_ = -infinity<T>;
  T high_ = infinity<T>;
  double needed_ = 0;
  double mass_ = 0;
  int steps_ = 0;
  index size_ = 0;
};

// The threshold that keeps the share `p` of a row's mass, or at p = 0 the mass `least`. A caller
// that is deep in the stack takes a smaller pool.
template <class T, index Pool = scratch_size<T>, class Weight>
SOFTNORM_NOINLINE threshold<T> threshold_by_mass(const source<T>& values, index row,
                                                 const Weight* weight, double p, double least) {
  buffer<T, Pool + block_size<T>> pool;
  return threshold_search<T, Weight>(values, row, weight, pool).find(p, least);
}

SOFTNORM_END
