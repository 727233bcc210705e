// The unit of work of the channel norms that sum or write by columns, and its moments.
#pragma once

#include <softnorm/norm/channel_terms.hpp>
#include <softnorm/norm/group_moments.hpp>

SOFTNORM_BEGIN_DETAIL

// Whole groups of some samples, which share each pass over them. There are up to `stripe_width`.
template <class T>
struct channel_stripe {
  static constexpr index lanes = vec<T>::size;
  static constexpr index most_registers = stripe_width<T> / lanes;

  const channel_arrays& arrays;
  interval samples;
  interval channels;
  index group_size;
  const executor* split;  // not null if the threads should share its passes
  index groups = channels.size() / group_size;

  // How many values of these samples a group has.
  double count() const { return static_cast<double>(samples.size() * group_size * arrays.x.cols); }

  index registers() const { return divide_up(groups, lanes); }

  // Register r of the groups, as a tile with no columns.
  SOFTNORM_NOINLINE tile<T> tile_of(index r) const {
    tile<T> some(at_most(lanes, groups - r * lanes), 0);
    some.first = {samples.begin, channels.begin / group_size + r * lanes};
    return some;
  }

  // Calls visit(channels) for runs of them that fit a table of this width. Only a stripe of one
  // group has more than one.
  template <class Visit>
  SOFTNORM_INLINE void each_part(index width, const Visit& visit) const {
    const index most = width / arrays.repeat();
    for (index begin = channels.begin; begin < channels.end; begin += most)
      visit(interval{begin, at_most(begin + most, channels.end)});
  }

  // Gives each group's value to its entries of a part's table, for `copies` samples in a row.
  SOFTNORM_INLINE void spread_groups(const T* values, interval part, T* to,
                                     index copies = 1) const {
    spread(values, at_most(group_size, part.size()) * arrays.repeat(),
           copies * part.size() * arrays.repeat(), to);
  }

  // Leaves in `sums` those of each group, where take(part) leaves those of each channel.
  SOFTNORM_NOINLINE void sum_groups(channel_sums<T>& sums,
                                    function_ref<void(interval)> take) const {
    pair<running_lanes<T>> all;
    each_part(stripe_width<T>, [&](interval part) {
      take(part);
      sums.add_runs(at_most(group_size, part.size()), groups);
      all.first.add(sums.get(0, 0));
      all.second.add(sums.get(1, 0));
    });
    sums.set(0, {all.first.value(), all.second.value()});
  }

  // The moments of each register of groups, over all these samples.
  SOFTNORM_NOINLINE void measure(double eps, moments<T>* found) const {
    if (arrays.row != matrix_row::channel) return measure_by_columns(eps, found);
    const groups_as_rows<T> grouped(arrays.x, group_size, samples.size());
    for (index r = 0; r < registers(); ++r) {
      tile<T> some = tile_of(r);
      found[r] = grouped.measure_at(some, eps);
    }
  }

 private:
  SOFTNORM_NOINLINE void measure_by_columns(double eps, moments<T>* found) const {
    for (index r = 0; r < registers(); ++r) found[r] = {{}, 0.0, 0.0};
    for (int round = 0, changed = 1; changed != 0; ++round) {
      term_table<T, 2> by_group;
      for (index r = 0; r < registers(); ++r) {
        found[r].about.scale.store(by_group.of[0] + r * lanes);
        (-found[r].about.pivot).store(by_group.of[1] + r * lanes);
      }
      channel_sums<T> sums;
      sum_groups(sums, [&](interval part) {
        term_table<T, 2> frames;
        for (int nth = 0; nth < 2; ++nth) spread_groups(by_group.of[nth], part, frames.of[nth]);
        const channel_block<T> block(arrays, samples, part, frames.width);
        frames.copy(block.columns, block.copies);
        sums.template take<both<column_sum<T>, column_sum<T, true>>, false>(
            block, arrays.repeat(), split, [&](auto step) {
              return [frame = frames.load_from(0, step)](index /*row*/, vec<T> v, vec<T> /*dy*/) {
                return fma(v, frame[0], frame[1]);
              };
            });
      });
      changed = 0;
      for (index r = 0; r < registers(); ++r) {
        const row_set active = row_bit(at_most(lanes, groups - r * lanes)) - 1;
        found[r].set({sums.get(0, r * lanes), sums.get(1, r * lanes)}, at_least(count(), 1.0));
        if (round < most_refinements && (~found[r].well_conditioned(eps).bits() & active) != 0)
          changed |= found[r].improve(active, eps);
      }
    }
    for (index r = 0; r < registers(); ++r) {
      if (!found[r].about.is_identity) found[r].settle();
    }
  }
};

struct stripe_size {
  index samples;
  index groups;
  index group_size;
  bool splits;  // if such stripes are large and fewer than the workers, the threads share each
};

// Calls work(stripe) for stripes of up to that size.
template <class T>
SOFTNORM_NOINLINE void for_each_stripe(const channel_arrays& arrays, const stripe_size& size,
                                       const executor& threads,
                                       function_ref<void(const channel_stripe<T>&)> work) {
  const tensor& x = arrays.x;
  const index depth = size.samples;
  const index width = size.groups * size.group_size;
  const index across = divide_up(x.rows, width);
  const index cost = at_most(depth, x.groups) * at_most(width, x.rows) * x.cols;
  const auto run = [&](index first, index last, const executor* split) {
    for (; first < last; ++first) {
      const index sample = first / across * depth;
      const index channel = first % across * width;
      work({arrays,
            {sample, at_most(sample + depth, x.groups)},
            {channel, at_most(channel + width, x.rows)},
            size.group_size,
            split});
    }
  };
  parallel_for(threads, divide_up(x.groups, depth) * across,
               size.splits ? cost : at_most(cost, 4 * task_elements - 1), run);
}

SOFTNORM_END
