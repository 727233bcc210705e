// Finds where a row's largest values reach a given count or mass, without sorting the row.
#pragma once

#include <softnorm/row/exponentials.hpp>

SOFTNORM_BEGIN_DETAIL

// Keeps the values above `value`, and those equal to it up to position `last`.
template <class T>
struct cut {
  T value = -infinity<T>;
  index last = INT64_MAX;
};

// A row with everything below a cut excluded.
template <class T>
class survivors final : public source<T> {
 public:
  explicit survivors(const source<T>& all) : source<T>(all.size, all.threads), all_(all) {
    this->direct = all.direct;
  }

  bool is_cut() const { return cut_.value > -infinity<T>; }

  void raise(cut<T> to) {
    SOFTNORM_ASSERT(!is_nan(to.value));
    if (to.value < cut_.value || (to.value == cut_.value && to.last >= cut_.last)) return;
    cut_ = to;
    this->direct = nullptr;
  }

 private:
  SOFTNORM_FLATTEN void stage(index begin, index count, T* to) const override {
    const T* values = all_.fetch(begin, count, to);
    const index with_ties = clamp<index>(cut_.last - begin, -1, count - 1) + 1;
    const pair<index> parts[] = {{0, with_ties}, {with_ties, count}};
    vec<T> bound = next_below(cut_.value);
    for (const pair<index>& part : parts) {
      const auto kept = [=](vec<T> z) { return select(z <= bound, -infinity<T>, z); };
      reduce_arrays<no_reduction>(part.second - part.first, writer<T>{to + part.first}, kept,
                                  values + part.first);
      bound = cut_.value;
    }
  }

  const source<T>& all_;
  cut<T> cut_;
};

// Room for what pack() writes of a block: it may go one register past the last value.
template <class T>
inline constexpr index packed_size = block_size<T> + 16;

// Copies the values in (low, high] side by side, and returns their number.
template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN index pack(const T* values, index count, T low, T high, T* to) {
  constexpr index width = vec<T>::size;
  const auto wanted = [=](vec<T> v) { return (v > low) & (v <= high); };
  index used = 0;
  index done = 0;
  for (; done + 4 * width <= count; done += 4 * width) {
    vec<T> v[4];
    unroll<4>([&](index nth) { v[nth] = vec<T>::load(values + done + nth * width); });
    if (!any(at_least(at_least(v[0], v[1]), at_least(v[2], v[3])) > low)) continue;
    unroll<4>([&](index nth) { used += compress(to + used, v[nth], wanted(v[nth])); });
  }
  for (; done < count; done += width) {
    const index lanes = lesser(width, count - done);
    const vec<T> v = vec<T>::load_first(values + done, lanes);
    used += compress(to + used, v, wanted(v) & vec<T>::first(lanes));
  }
  return used;
}

// The weight of the values in (low, high] of part of a row. Packing them first spares the
// exponentials of the rest, which after a filter are most.
template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN double mass_within(const source<T>& row, interval part, T low,
                                                      T high, const tempered_exp<T>& weight) {
  constexpr index group = 4 * vec<T>::size;
  sum<T> mass;
  T packed[packed_size<T> + group];
  index waiting = 0;
  each_block(row, part.begin, part.end, [&](index begin, const T* values, index count) {
    waiting += pack(values, count, low, high, packed + waiting);
    const index ready = begin + count == part.end ? waiting : waiting / group * group;
    run_loop(ready, mass, no_writer<T>{}, weight, +packed);
    waiting -= ready;
    std::memmove(packed, packed + ready, static_cast<std::size_t>(waiting) * sizeof(T));
    return true;
  });
  return mass.result();
}

// The few values of a row that still matter, packed together on the stack.
template <class T>
class pool {
 public:
  static constexpr index capacity = cache_size<T>;

  index size() const { return size_; }
  bool overflowed() const { return size_ > capacity; }
  stored<T> row() { return {values_, size_}; }
  void clear() { size_ = 0; }

  // Adds a block's values in (low, high]. They may be the pool's own, after clear().
  void add(const T* values, index count, T low, T high) {
    if (!overflowed()) size_ += pack(values, count, low, high, values_ + size_);
  }

  // Takes a row's values in (low, high], and is false if they are too many.
  bool collect(const source<T>& from, T low, T high) {
    clear();
    each_block(from, 0, from.size, [&](index /*begin*/, const T* values, index count) {
      add(values, count, low, high);
      return !overflowed();
    });
    return !overflowed();
  }

  // Takes short runs from all over a long row, and returns the share of it that they are.
  double sample(const source<T>& from) {
    constexpr index runs = 64;
    constexpr index run = capacity / 2 / runs;
    clear();
    for (index nth = 0; nth < runs; ++nth) {
      T block[run];
      add(from.fetch(nth * (from.size / runs), run, block), run, -infinity<T>, infinity<T>);
    }
    return static_cast<double>(runs * run) / static_cast<double>(from.size);
  }

 private:
  index size_ = 0;
  alignas(64) T values_[capacity + packed_size<T>];
};

// Narrows a bracket of values round the cut, moving them into a pool once they fit there.
// A weight with the factor 0 is constant, which makes the mass a count.
template <class T>
class cut_finder {
 public:
  explicit cut_finder(const tempered_exp<T>& weight) : weight_(weight) {}

  // The highest cut that keeps a mass of `share` times the row's plus `count` times the top's.
  SOFTNORM_NOINLINE cut<T> find(const source<T>& row, double share, double count) {
    const bool few = pool_.collect(row, -infinity<T>, infinity<T>);
    const stored<T> packed = pool_.row();
    const double whole = sum_of<T>(weight_, few ? packed : row);
    constexpr double unit = tempered_exp<T>::unit;
    bracket range{-infinity<T>, infinity<T>, greater(std::fma(share, whole, count * unit), unit)};
    if (range.needed > whole) return {};
    if (!few && !guess(row, whole - range.needed, range)) {
      while (!pool_.collect(row, range.low, range.high)) {
        if (!halve(row, range)) return at_tie(row, range);
      }
    }
    shrink_pool(range);
    return at_tie(row, range);
  }

 private:
  // The cut is in (low, high], and must keep `needed` of the mass there.
  struct bracket {
    T low;
    T high;
    double needed;
  };

  double mass_within(const source<T>& row, T low, T high) const {
    return detail::mass_within(row, {0, row.size}, low, high, weight_);
  }

  // False once one value is left, which is then `high`. Every fourth step halves the number of
  // floats between the ends, which bounds the steps whatever the values.
  bool halve(const source<T>& row, bracket& range) {
    const auto inside = [low = range.low, high = range.high](vec<T> z) {
      const mask<T> in = (z > low) & (z <= high);
      return pair<vec<T>>{select(in, z, -infinity<T>), select(in, -z, -infinity<T>)};
    };
    const pair<T> ends = fold<both<greatest<T, false>>>(inside, row);
    const T least = -ends.second;
    range.high = ends.first;
    if (!(least < range.high)) return false;
    const T by_order = from_ordinal<T>(ordinal(least) / 2 + ordinal(range.high) / 2);
    const T pivot = clamp(++steps_ % 4 != 0 ? least / 2 + range.high / 2 : by_order, least,
                          next_below(range.high));
    const double above = mass_within(row, pivot, range.high);
    if (above >= range.needed) {
      range.low = pivot;
    } else {
      range = {range.low, pivot, range.needed - above};
    }
    return true;
  }

  void shrink_pool(bracket& range) {
    while (halve(pool_.row(), range)) pool_.collect(pool_.row(), range.low, range.high);
  }

  // The small values are many, so a sample tells well where the mass that is to be dropped ends.
  // One pass then weighs all above that guess and pools all near it. False if it was wrong.
  bool guess(const source<T>& row, double dropped, bracket& range) {
    const auto end_of_lowest = [&](double mass) {
      const double share = pool_.sample(row);
      const double sampled = mass_within(pool_.row(), -infinity<T>, infinity<T>);
      if (sampled <= mass * share) return infinity<T>;
      bracket estimate{-infinity<T>, infinity<T>, sampled - mass * share};
      while (pool_.size() > 16 && halve(pool_.row(), estimate)) {
        pool_.collect(pool_.row(), estimate.low, estimate.high);
      }
      return estimate.high;
    };
    const T low = next_below(end_of_lowest(0.8 * dropped));
    const T high = end_of_lowest(1.2 * dropped);
    const double above = mass_within(row, high, infinity<T>);
    if (above >= range.needed) {
      range.low = high;
      return false;
    }
    range = {range.low, high, range.needed - above};
    return pool_.collect(row, low, high) && mass_within(pool_.row(), low, high) >= range.needed;
  }

  // Among equal values, the lower positions are kept.
  cut<T> at_tie(const source<T>& row, const bracket& range) const {
    const double ties = std::ceil(range.needed / double{weight_(range.high).front()});
    if (!(ties < static_cast<double>(row.size))) return {range.high};
    if (!pool_.overflowed() && ties >= static_cast<double>(pool_.size())) return {range.high};
    return {range.high, find_nth(row, range.high, greater<index>(static_cast<index>(ties), 1))};
  }

  tempered_exp<T> weight_;
  int steps_ = 0;
  pool<T> pool_;
};

template <class T>
SOFTNORM_NOINLINE cut<T> cut_by_shortlist(const source<T>& row, index k) {
  cut<T> result;
  shortlist<T> best;
  best.select(row, k, [&](index /*rank*/, const candidate<T>* run, index count) {
    if (count == k) result = {run[k - 1].value, run[k - 1].position};
  });
  return result;
}

// The cut that keeps at least the share `p` of a row's mass, plus `count` times the top's.
template <class T>
SOFTNORM_NOINLINE cut<T> cut_by_mass(const source<T>& row, const tempered_exp<T>& weight, double p,
                                     double count = 0) {
  return cut_finder<T>(weight).find(row, p, count);
}

// The cut that keeps the k largest values of a row with no NaN, whose largest is `top`.
template <class T>
cut<T> cut_by_count(const source<T>& row, T top, double k) {
  if (k >= static_cast<double>(row.size)) return {};
  // A heap costs one pass on most rows, but log k for each value of a rising one.
  if (k <= 128) return cut_by_shortlist(row, static_cast<index>(k));
  return cut_by_mass(row, tempered_exp<T>(top, {0}), 0, k);
}

SOFTNORM_END
