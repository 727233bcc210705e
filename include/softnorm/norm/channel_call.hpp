// A call of the channel norms, on samples x channels x positions in either layout.
#pragma once

#include <softnorm/norm/group_moments.hpp>
#include <softnorm/norm/norm_call.hpp>

SOFTNORM_BEGIN_DETAIL

// An array with a value for each channel, as a line. An input may have one for them all.
inline line channel_line(checked_call& call, const char* name, const tensor& array, bool written) {
  if (!array.present()) return {};
  call.uses(name, array, written);
  const bool for_all = !written && array.groups == 1 && array.rows == 1 && array.cols == 1;
  return column_of(for_all ? array : call.shaped(name, array, 1, call.x().rows, 1), {}, 0);
}

inline bool is_given(const line& values) { return values.type != element::none; }

// Checks the parameter `groups`, and returns it. With no channels it returns 0.
inline index expect_groups(const checked_call& call, double count) {
  call.expect("groups", count, counting);
  if (std::fmod(static_cast<double>(call.x().rows), count) != 0) {
    fail(call.kernel(), "groups is %.0f, which does not divide the %lld channels", count,
         printable(call.x().rows));
  }
  return static_cast<index>(at_most(count, static_cast<double>(call.x().rows)));
}

// Up to a register's worth of channels, with a lane for each.
template <class T>
struct channel_lanes {
  const tile<T>& shape;
  moments<T> group;  // of its group in this sample, if the operator asked for groups
  wide<T> weight;    // with its offset
  wide<T> bias;

  // Their values of an array that has one for each channel.
  SOFTNORM_NOINLINE vec<T> values_in(const line& array) const {
    if (shape.height() == 1) return array.get_as<T>(shape.first.row);
    const line own{array.at(shape.first.row), array.stride * shape.step.row, array.type};
    if (const T* plain = own.as_array<T>(2)) return vec<T>::load_first(plain, shape.height());
    vec<T> values = T{0};
    read_line(own, shape.height(), reinterpret_cast<T*>(&values));
    return values;
  }
};

// The numbers that an operator needs for each channel.
template <class T>
struct channel_terms {
  static constexpr int count = 6;
  vec<T> values[count];

  SOFTNORM_INLINE channel_terms for_row(index row) const {
    return {{values[0].lane(row), values[1].lane(row), values[2].lane(row), values[3].lane(row),
             values[4].lane(row), values[5].lane(row)}};
  }
  SOFTNORM_INLINE vec<T> operator[](int nth) const { return values[nth]; }
};

template <class T>
class channel_call : public checked_call {
 public:
  using describer = function_ref<channel_terms<T>(const channel_lanes<T>&)>;

  SOFTNORM_NOINLINE channel_call(const char* name, const tensor& input, const tensor& output,
                                 double eps, const norm_options& o,
                                 reports offered = reports::nothing)
      : checked_call(name, "x", input), options_(o), y_(output), eps_(eps) {
    check_norm_options<T>(*this, o, offered);
    expect("eps", eps, non_negative<T>);
    weight_ = channel_line(*this, "weight", o.weight, false);
    bias_ = channel_line(*this, "bias", o.bias, false);
    writes("y", output);
  }

  line per_channel(const char* name, const tensor& array) {
    needs(name, array);
    return channel_line(*this, name, array, false);
  }

  line variances(const tensor& array) {
    const line values = per_channel("variance", array);
    for (index c = 0; c < x().rows; ++c) {
      const double variance = values.get(c);
      expect("variance", variance, non_negative<T>, "channel", c);
      if (variance + eps_ == 0)
        fail(kernel(), "variance and eps are both 0 for channel %lld", printable(c));
    }
    return values;
  }

  // Asks for the moments of each run of channels / count channels.
  void measure_groups(double count) {
    const index groups = expect_groups(*this, count);
    group_size_ = groups == 0 ? 1 : x().rows / groups;
    measures_ = true;
    const auto for_each_group = [&](const char* name, const tensor& array) {
      if (!array.present()) return array;
      uses(name, array, true);
      return shaped(name, array, x().groups, groups, 1);
    };
    mean_ = for_each_group("mean", options_.mean);
    inv_std_ = for_each_group("inv_std", options_.inv_std);
  }

  // y = f(x, terms), where `terms` are what describe() gave for the channel.
  template <class Function>
  void run(describer describe, const Function& f) const {
    if (x().cols == 0 && !mean_.present() && !inv_std_.present()) return;
    if (x().row_stride != 1 || x().col_stride == 1) {
      return run_channels_first(
          describe, [&](const tile_memory& y, const source<T>& values,
                        const channel_terms<T>& terms) { map(y, converting(f), values, terms); });
    }
    // Here a row is a position, and the terms are rows that every position shares.
    run_channels_last(describe,
                      [&](const tile_memory& y, const source<T>& values, const source<T>* t) {
                        const auto by_column = [f](vec<T> v, auto... terms) {
                          return f(v, channel_terms<T>{{terms...}});
                        };
                        map(y, by_column, values, t[0], t[1], t[2], t[3], t[4], t[5]);
                      });
  }

 private:
  using row_writer =
      function_ref<void(const tile_memory&, const source<T>&, const channel_terms<T>&)>;
  using column_writer = function_ref<void(const tile_memory&, const source<T>&, const source<T>*)>;

  channel_terms<T> terms_of(const tile<T>& channels, const moments<T>& m,
                            describer describe) const {
    channel_lanes<T> c{channels, m, 1.0, 0.0};
    if (is_given(weight_)) c.weight = wide<T>(c.values_in(weight_)) + options_.weight_offset.value;
    if (is_given(bias_)) c.bias = c.values_in(bias_);
    return describe(c);
  }

  void report_groups(const tile<T>& groups, const moments<T>& m) const {
    if (mean_.present()) report(mean_, groups, m.mean().rounded());
    if (inv_std_.present()) report(inv_std_, groups, m.inv_std(eps_).rounded());
  }

  SOFTNORM_NOINLINE void run_channels_first(describer describe, row_writer write) const {
    const groups_as_rows<T> grouped(x(), group_size_);
    const bool bypasses = should_bypass_cache<T>(y_, overwrites_input());
    const auto write_channels = [&](tile<T>& channels, const moments<T>& m) {
      tile_memory y = channels.memory_of(y_);
      if (bypasses) y.needs = uncached;
      write(y, source<T>(channels, x()), terms_of(channels, m, describe));
    };
    row_plan plan{grouped.rows};
    plan.tallness = measures_ ? channel_tallness : vec<T>::size;
    for_each_tile<T>(plan, options_.executor, [&](tile<T>& groups) {
      const moments<T> m = measures_ ? grouped.measure(groups, eps_) : moments<T>{{}, 0.0, 0.0};
      report_groups(groups, m);
      if (group_size_ == 1) return write_channels(groups, m);
      groups.each_row([&](index row) {
        grouped.for_each_tile_of(
            groups, row, [&](tile<T>& channels) { write_channels(channels, m.for_row(row)); });
      });
    });
  }

  // Splits each sample into panels of whole groups. If those are fewer than the workers, their
  // positions are shared out instead.
  SOFTNORM_NOINLINE void run_channels_last(describer describe, column_writer write) const {
    const index width = at_least<index>(panel_width<T> / group_size_, 1) * group_size_;
    const index panels = divide_up(x().rows, width);
    const executor& threads = options_.executor;
    const auto run_panels = [&](index first, index last, const executor* split) {
      for (; first < last; ++first) {
        const index begin = first % panels * width;
        run_panel(first / panels, {begin, at_most(begin + width, x().rows)}, split, describe,
                  write);
      }
    };
    const index count = x().groups * panels;
    if (count < threads.workers() && is_worth_sharing(threads, x().groups * x().rows * x().cols))
      return run_panels(0, count, &threads);
    parallel_for(threads, count, at_most(width, x().rows) * x().cols, run_panels);
  }

  SOFTNORM_NOINLINE void run_panel(index sample, interval channels, const executor* split,
                                   describer describe, column_writer write) const {
    const tensor positions = transposed(x());
    groups_as_columns<T> groups(positions, sample, channels, group_size_);
    if (measures_)
      groups.measure(eps_, split,
                     [&](const tile<T>& some, const moments<T>& m) { report_groups(some, m); });
    for (index begin = channels.begin; begin < channels.end; begin += panel_width<T>) {
      write_columns(sample, {begin, at_most(begin + panel_width<T>, channels.end)}, groups, split,
                    describe, write);
    }
  }

  // Out of line, so that its 3 KiB of terms are not on the stack beside the 32 KiB of sums.
  SOFTNORM_NOINLINE void write_columns(index sample, interval cols,
                                       const groups_as_columns<T>& groups, const executor* split,
                                       describer describe, column_writer write) const {
    const tensor positions = transposed(x());
    const tensor outputs = transposed(y_);
    alignas(64) T terms[channel_terms<T>::count][panel_width<T>];
    for (index c = cols.begin; c < cols.end; c += vec<T>::size) {
      tile<T> lanes(at_most(vec<T>::size, cols.end - c), 0);
      lanes.first = {sample, c};
      const channel_terms<T> own = terms_of(lanes, groups.of_channels(lanes), describe);
      for (int nth = 0; nth < channel_terms<T>::count; ++nth)
        own[nth].store(terms[nth] + (c - cols.begin));
    }
    const segments cut({0, x().cols}, split != nullptr ? split->workers() : 1, 1);
    each_task(split, cut.count, [&](index nth) {
      for_each_panel_tile<T>(sample, cut[nth], cols, x().rows, [&](tile<T>& shape) {
        const auto row_of = [&](int term) {
          return source<T>(shape, memory_at(terms[term], 0, 0, cols.begin));
        };
        const source<T> rows[] = {row_of(0), row_of(1), row_of(2), row_of(3), row_of(4), row_of(5)};
        write(shape.memory_of(outputs), source<T>(shape, positions), rows);
      });
    });
  }

  const norm_options& options_;
  const tensor& y_;
  double eps_;
  line weight_{};
  line bias_{};
  tensor mean_;
  tensor inv_std_;
  index group_size_ = 1;
  bool measures_ = false;
};

SOFTNORM_END
