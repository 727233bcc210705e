// A call of the channel norms, on samples x channels x positions in either layout.
#pragma once

#include <softnorm/norm/channel_columns.hpp>
#include <softnorm/norm/norm_call.hpp>

SOFTNORM_BEGIN_DETAIL

// An array with a value for each channel, as a line. An input may have one for them all.
inline line channel_line(checked_call& call, const char* name, const tensor& array, bool written) {
  if (!array.present()) return {};
  call.uses(name, array, written);
  const bool for_all = !written && array.groups == 1 && array.rows == 1 && array.cols == 1;
  return column_of(for_all ? array : call.shaped(name, array, 1, call.x().rows, 1), {}, 0);
}

// The same for an input that may not be absent.
inline line per_channel(checked_call& call, const char* name, const tensor& array) {
  call.needs(name, array);
  return channel_line(call, name, array, false);
}

template <class T>
line expect_variances(checked_call& call, const tensor& array, double eps) {
  const line values = per_channel(call, "variance", array);
  for (index c = 0; c < call.x().rows; ++c) {
    const double variance = values.get(c);
    call.expect("variance", variance, non_negative<T>, "channel", c);
    if (variance + eps == 0)
      fail(call.kernel(), "variance and eps are both 0 for channel %lld", printable(c));
  }
  return values;
}

// Checks the parameter `groups`, and returns it. With no channels it returns 0.
inline index expect_groups(const checked_call& call, double count) {
  call.expect("groups", count, counting);
  if (std::fmod(static_cast<double>(call.x().rows), count) != 0) {
    fail(call.kernel(), "groups is %.0f, which does not divide the %lld channels", count,
         printable(call.x().rows));
  }
  return static_cast<index>(at_most(count, static_cast<double>(call.x().rows)));
}

template <class T>
class channel_call : public checked_call {
 public:
  using describer = typename channel_formula<T>::describer;

  SOFTNORM_NOINLINE channel_call(const char* name, const tensor& input, const tensor& output,
                                 double eps, const norm_options& o,
                                 reports offered = reports::nothing)
      : checked_call(name, "x", input),
        options_(o),
        y_(output),
        formula_(eps, o.weight_offset.value) {
    check_norm_options<T>(*this, o, offered);
    expect("eps", eps, non_negative<T>);
    formula_.weight = channel_line(*this, "weight", o.weight, false);
    formula_.bias = channel_line(*this, "bias", o.bias, false);
    writes("y", output);
  }

  // Asks for the moments of each run of channels / count channels.
  void measure_groups(double count, const group_formula<T>& formula) {
    const index groups = expect_groups(*this, count);
    formula_.group_size = groups == 0 ? 1 : x().rows / groups;
    formula_.group = formula;
    const auto for_each_group = [&](const char* name, const tensor& array) {
      if (!array.present()) return array;
      uses(name, array, true);
      return shaped(name, array, x().groups, groups, 1);
    };
    formula_.mean = for_each_group("mean", options_.mean);
    formula_.inv_std = for_each_group("inv_std", options_.inv_std);
  }

  // y = f(x, terms). Those of the group come first, and then what describe() gave for the channel.
  template <class Function>
  void run(describer describe, const Function& f) const {
    if (x().rows == 0 || (x().cols == 0 && !formula_.mean.present() && !formula_.inv_std.present()))
      return;
    const tensor no_dy;
    const channel_arrays arrays(x(), y_, no_dy, positions_in_columns());
    if (arrays.row == matrix_row::channel) {
      return run_by_rows(describe,
                         [&](const tile_memory& y, const source<T>& values,
                             const channel_terms<T>& terms) { map(y, dual(f), values, terms); });
    }
    const auto write = [&](const tile_memory& y, const source<T>& values, const auto& terms) {
      map(y, compact(f), values, terms);
    };
    channel_columns<T>(arrays, formula_, describe, write).run(options_.executor);
  }

 private:
  using row_writer =
      function_ref<void(const tile_memory&, const source<T>&, const channel_terms<T>&)>;

  // Channels with fewer positions become columns, which changes no bit. That pays where terms are
  // shared: among the samples, or among the channels of a group.
  index positions_in_columns() const {
    if (formula_.measures() && formula_.group_size == 1) return 0;
    if (x().groups < sharing_samples) return few_lone_positions;
    return formula_.measures() ? few_measured_positions : few_positions<T>;
  }

  SOFTNORM_NOINLINE void run_by_rows(describer describe, row_writer write) const {
    const groups_as_rows<T> grouped(x(), formula_.group_size);
    const bool bypasses = should_bypass_cache<T>(y_, overwrites_input());
    const auto write_channels = [&](tile<T>& channels, const row_terms<T, 4>& of_group) {
      const row_terms<T, 4> own = formula_.of_channels(channels, describe);
      channel_terms<T> terms{{of_group[0], of_group[1], of_group[2], of_group[3], T{0}, T{0}}};
      unroll<4>([&](index nth) SOFTNORM_LAMBDA {
        if (nth < formula_.channel_count()) terms.of[formula_.group.count + nth] = own.of[nth];
      });
      if (formula_.group.combine != nullptr) formula_.group.combine(terms, channels.height());
      tile_memory y = channels.memory_of(y_);
      if (bypasses) y.needs = uncached;
      write(y, source<T>(channels, x()), terms);
    };
    row_plan plan{grouped.rows};
    plan.tallness = formula_.measures() ? channel_tallness : vec<T>::size;
    for_each_tile<T>(plan, options_.executor, [&](tile<T>& groups) {
      const row_terms<T, 4> terms =
          formula_.measures() ? formula_.of_groups(groups, grouped.measure(groups, formula_.eps))
                              : row_terms<T, 4>{{T{0}, T{0}, T{0}, T{0}}};
      if (formula_.group_size == 1) return write_channels(groups, terms);
      groups.each_row([&](index row) {
        grouped.for_each_tile_of(
            groups, row, [&](tile<T>& channels) { write_channels(channels, terms.for_row(row)); });
      });
    });
  }

  const norm_options& options_;
  const tensor& y_;
  channel_formula<T> formula_;
};

SOFTNORM_END
