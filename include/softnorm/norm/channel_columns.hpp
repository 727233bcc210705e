// A channel norm whose channels are columns, or short runs of them.
#pragma once

#include <softnorm/norm/channel_formula.hpp>
#include <softnorm/norm/channel_stripe.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
class channel_columns {
 public:
  using column_table = term_table<T, 6, block_size<T>>;
  using column_terms = typename column_table::by_column;
  using describer = typename channel_formula<T>::describer;
  using writer = function_ref<void(const tile_memory&, const source<T>&, const column_terms&)>;

  channel_columns(const channel_arrays& arrays, const channel_formula<T>& formula,
                  describer describe, writer write)
      : arrays_(arrays), formula_(formula), describe_(describe), write_(write) {}

  // A stripe has several samples, so that they share the terms of its channels. If it is measured,
  // it is small enough to stay in the cache until it is written.
  SOFTNORM_NOINLINE void run(const executor& threads) const {
    const bool measures = formula_.measures();
    const index group_size = formula_.group_size;
    const bool is_summed_down = measures && arrays_.row == matrix_row::position;
    const index fit = (is_summed_down ? stripe_width<T> : column_table::width) / arrays_.repeat();
    const index most = at_most(arrays_.x.rows / group_size, measures ? stripe_width<T> : fit);
    const auto groups = clamp<index>(fit / group_size, 1, most);
    const index size = groups * group_size * arrays_.x.cols;
    const index depth = measures
                            ? clamp<index>(task_elements / size, 1, group_table::width / groups)
                            : divide_up(tasks_per_worker * task_elements, size);
    const auto on_stripe = [&](const channel_stripe<T>& stripe) {
      group_table by_group;
      if (measures)
        is_summed_down ? measure_down(stripe, by_group) : measure_along(stripe, by_group);
      stripe.each_part(column_table::width,
                       [&](interval part) { write_part(stripe, part, by_group); });
    };
    for_each_stripe<T>(arrays_, {depth, groups, group_size, is_summed_down || !measures}, threads,
                       on_stripe);
  }

 private:
  using group_table = term_table<T, 4, 2 * stripe_width<T>>;  // sample after sample

  SOFTNORM_NOINLINE void keep_groups(const tile<T>& groups, const moments<T>& m, index first,
                                     index apart, group_table& table) const {
    const row_terms<T, 4> terms = formula_.of_groups(groups, m);
    for (int nth = 0; nth < formula_.group.count; ++nth) {
      T* const to = table.of[nth] + first;
      if (apart == 1) terms[nth].store(to);
      for (index row = 0; apart > 1 && row < groups.height(); ++row)
        to[row * apart] = terms.of[nth].lane(row);
    }
  }

  SOFTNORM_NOINLINE void measure_down(const channel_stripe<T>& stripe, group_table& table) const {
    moments<T> found[channel_stripe<T>::most_registers];
    channel_stripe<T> one = stripe;
    for (index nth = 0; nth < stripe.samples.size(); ++nth) {
      one.samples = {stripe.samples.begin + nth, stripe.samples.begin + nth + 1};
      one.measure(formula_.eps, found);
      for (index r = 0; r < one.registers(); ++r)
        keep_groups(one.tile_of(r), found[r], nth * one.groups + r * vec<T>::size, 1, table);
    }
  }

  // Tiles run through the samples if a sample's groups would not fill them.
  SOFTNORM_NOINLINE void measure_along(const channel_stripe<T>& stripe, group_table& table) const {
    const groups_as_rows<T> grouped(arrays_.x, formula_.group_size);
    const index samples = stripe.samples.size();
    const bool by_samples = stripe.groups < at_most(samples, vec<T>::size);
    const index length = by_samples ? samples : stripe.groups;
    tile<T> some = stripe.tile_of(0);
    const place corner = some.first;
    if (by_samples) some.step = {1, 0};
    for (index across = 0; across < (by_samples ? stripe.groups : samples); ++across) {
      for (index along = 0; along < length; along += vec<T>::size) {
        const place at = by_samples ? place{along, across} : place{across, along};
        some.first = {corner.group + at.group, corner.row + at.row};
        some.open(at_most(vec<T>::size, length - along));
        keep_groups(some, grouped.measure_at(some, formula_.eps), at.group * stripe.groups + at.row,
                    by_samples ? stripe.groups : 1, table);
      }
    }
  }

  // Out of line, so that its 12 KiB of terms are not on the stack beside the sums.
  SOFTNORM_NOINLINE void write_part(const channel_stripe<T>& stripe, interval part,
                                    const group_table& by_group) const {
    const index repeat = arrays_.repeat();
    const index columns = part.size() * repeat;
    const group_formula<T>& group = formula_.group;
    column_table table;
    tile<T> channels(1, 0);
    for (index at = 0; at < part.size(); at += vec<T>::size) {
      channels.first.row = part.begin + at;
      channels.open(at_most(vec<T>::size, part.size() - at));
      const row_terms<T, 4> own = formula_.of_channels(channels, describe_);
      for (int nth = 0; nth < formula_.channel_count(); ++nth)
        spread_lanes(own.of[nth], channels.height(), repeat,
                     table.of[group.count + nth] + at * repeat);
    }
    // Measured samples that are a row each lie side by side in the table, as many as fit.
    const bool is_stacked = formula_.measures() && arrays_.row == matrix_row::sample;
    const index depth = stripe.samples.size();
    const index pitch = is_stacked ? columns : 0;
    const index most =
        formula_.measures() ? at_most(is_stacked ? table.width / columns : 1, depth) : depth;
    if (is_stacked) table.copy(columns, most);
    for (index done = 0; done < depth; done += most) {
      const index first = stripe.samples.begin + done;
      const index count = at_most(most, depth - done);
      for (int nth = 0; nth < group.count; ++nth)
        stripe.spread_groups(by_group.of[nth] + done * stripe.groups, part, table.of[nth], count);
      for (index at = 0; group.combine != nullptr && at < count * columns; at += vec<T>::size) {
        channel_terms<T> terms = table.at(at);
        group.combine(terms, at_most(vec<T>::size, count * columns - at));
        for (int nth = 0; nth < group.count; ++nth) terms[nth].store(table.of[nth] + at);
      }
      const channel_block<T> block(arrays_, {first, first + count}, part,
                                   is_stacked ? 0 : table.width);
      table.copy(columns, block.copies);
      block.share_tiles(stripe.split, [&](tile<T>& shape) {
        write_(shape.memory_of(block.y), source<T>(shape, block.x),
               {table, shape.first.row * pitch, pitch});
      });
    }
  }

  const channel_arrays& arrays_;
  const channel_formula<T>& formula_;
  describer describe_;
  writer write_;
};

SOFTNORM_END
