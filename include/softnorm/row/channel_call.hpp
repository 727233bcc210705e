// A call of the channel norms, on samples x channels x positions in either layout.
#pragma once

#include <softnorm/row/norm_call.hpp>
#include <softnorm/row/panel.hpp>

SOFTNORM_BEGIN_DETAIL

// The numbers that an operator needs for one channel.
template <class T>
struct channel_terms {
  static constexpr int count = 6;
  T values[count];
};

template <class T>
struct channel {
  index number;
  double weight;  // with its offset
  double bias;
  moments<T> group;  // of its group in this sample, if the operator asked for groups
};

template <class T>
class channel_call : public checked_call {
 public:
  using describer = function_ref<channel_terms<T>(const channel<T>&)>;

  SOFTNORM_NOINLINE channel_call(const char* name, const tensor& input, const tensor& output,
                                 double eps, const norm_options& o,
                                 reports offered = reports::nothing)
      : checked_call(name, "x", input), options_(o), y_(output), eps_(eps) {
    check_norm_options<T>(*this, o, offered);
    expect("eps", eps, non_negative<T>);
    if (o.weight.present()) weight_ = per_channel("weight", o.weight);
    if (o.bias.present()) bias_ = per_channel("bias", o.bias);
    writes("y", output);
  }

  // An array with a value for each channel, or one for all.
  line per_channel(const char* name, const tensor& array) {
    uses(name, array, false);
    const bool for_all = array.groups == 1 && array.rows == 1 && array.cols == 1;
    return column_of(for_all ? array : shaped(name, array, 1, x().rows, 1), {}, 0);
  }

  line variances(const tensor& array) {
    const line values = per_channel("variance", array);
    for (index c = 0; c < x().rows; ++c) {
      expect("variance", values.get(c), non_negative<T>, "channel", c);
      if (values.get(c) + eps_ == 0)
        fail(kernel(), "variance and eps are both 0 for channel %lld", printable(c));
    }
    return values;
  }

  // Asks for the moments of each run of channels / count channels.
  void measure_groups(double count) {
    expect("groups", count, counting);
    if (std::fmod(static_cast<double>(x().rows), count) != 0) {
      fail(kernel(), "groups is %.0f, which does not divide the %lld channels", count,
           printable(x().rows));
    }
    const auto groups = static_cast<index>(lesser(count, static_cast<double>(x().rows)));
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

  // y = f(x, terms), where `terms` are registers of what describe() gave for the channel.
  template <class Function>
  void run(describer describe, const Function& f) const {
    const auto along = [&](place at, const channel_terms<T>& terms, const executor* split) {
      stored<T> values(line_of(x(), at), x().cols, split);
      values.upcoming = lookahead_for<T>(x(), at, 0);
      const T* t = terms.values;
      map(
          target<T>(line_of(y_, at), x().cols, should_stream<T>(y_, in_place())),
          [f, all = channel_terms<vec<T>>{{t[0], t[1], t[2], t[3], t[4], t[5]}}](vec<T> v) {
            return f(v, all.values);
          },
          values);
    };
    const auto across = [&](const T* from, T* to, index lanes, const lane_terms& t) {
      const auto in_lanes = [f](vec<T> v, auto... each) {
        return f(v, channel_terms<vec<T>>{{each...}}.values);
      };
      reduce_arrays<no_reduction>(lanes, writer<T>{to}, in_lanes, from, +t[0], +t[1], +t[2], +t[3],
                                  +t[4], +t[5]);
    };
    each_run(describe, along, across);
  }

 private:
  static constexpr index most_lanes = panel<T>::most_lanes;
  using lane_terms = T[channel_terms<T>::count][most_lanes];
  using row_writer = function_ref<void(place, const channel_terms<T>&, const executor*)>;
  using lane_writer = function_ref<void(const T*, T*, index, const lane_terms&)>;

  bool is_channels_last() const { return x().row_stride == 1 && x().col_stride != 1; }
  double group_elements() const { return static_cast<double>(group_size_ * x().cols); }

  // Splits each sample into runs of whole groups: one, or with channels last as many as fill a
  // panel.
  SOFTNORM_NOINLINE void each_run(describer describe, row_writer along, lane_writer across) const {
    if (x().cols == 0 && !mean_.present() && !inv_std_.present()) return;
    const index width = is_channels_last()
                            ? greater<index>(most_lanes / group_size_, 1) * group_size_
                            : group_size_;
    const index runs = divide_up(x().rows, width);
    share_out(options_.executor, x().groups * runs, width * x().cols,
              [&](index first, index last, const executor* split) {
                for (; first < last; ++first) {
                  const place at{first / runs, first % runs * width};
                  if (is_channels_last()) {
                    run_across(at, lesser(width, x().rows - at.row), describe, across);
                  } else {
                    const moments<T> m = measures_ ? measure_along(at, split) : moments<T>{};
                    report_group(at, m);
                    for (index c = at.row; c < at.row + width; ++c)
                      along({at.group, c}, describe(channel_at(c, m)), split);
                  }
                }
              });
  }

  channel<T> channel_at(index number, const moments<T>& m) const {
    const bool weighted = weight_.type != element::none;
    return {number, weighted ? weight_.get(number) + options_.weight_offset : 1,
            bias_.type != element::none ? bias_.get(number) : 0, m};
  }

  void report_group(place at, const moments<T>& m) const {
    if (mean_.present()) report(mean_, {at.group, at.row / group_size_}, m.mean());
    if (inv_std_.present()) report(inv_std_, {at.group, at.row / group_size_}, m.inv_std(eps_));
  }

  moments<T> measure_along(place at, const executor* split) const {
    const index joined = x().row_stride == x().cols * x().col_stride ? group_size_ : 1;
    return measure<T>(group_elements(), eps_, [&](frame<T> about) {
      pair<total> sums;
      for (index c = at.row; c < at.row + group_size_; c += joined) {
        sums = both<sum<T>>::merge(
            sums, sums_about<true>(
                      about, stored<T>(line_of(x(), {at.group, c}), joined * x().cols, split)));
      }
      return sums;
    });
  }

  // Adds up each group of a run, in the frame that it has in `groups`.
  SOFTNORM_NOINLINE void sum_across(place at, index channels, const moments<T>* groups,
                                    pair<total>* sums) const {
    for (index done = 0; done < channels; done += most_lanes) {
      const index lanes = lesser(most_lanes, channels - done);
      T first[most_lanes] = {};
      T second[most_lanes] = {};
      for (index lane = 0; lane < lanes; ++lane) {
        first[lane] = groups[(done + lane) / group_size_].about.scale;
        second[lane] = -groups[(done + lane) / group_size_].about.pivot;
      }
      const auto read = [&](index position, T* to) {
        read_line(column_of(x(), {at.group, at.row + done}, position), lanes, to);
      };
      panel<T> values(lanes, x().cols, read);
      power_sums<T, true> each[panel<T>::most_registers];
      values.fold(each, [&](index r) {
        return [by = vec<T>::load(first + r * vec<T>::size),
                on = vec<T>::load(second + r * vec<T>::size)](vec<T> v) { return fma(v, by, on); };
      });
      for (index r = 0; r < values.registers(); ++r) {
        each[r].lanes().first.store(first + r * vec<T>::size);
        each[r].lanes().second.store(second + r * vec<T>::size);
      }
      for (index lane = 0; lane < lanes; ++lane) {
        pair<total>& group = sums[(done + lane) / group_size_];
        group = both<sum<T>>::merge(group, {{first[lane], 0}, {second[lane], 0}});
      }
    }
  }

  // All groups share the pass about 0 and, if any needs it, one about their means.
  void measure_across(place at, index channels, moments<T>* groups) const {
    const index count = channels / group_size_;
    for (bool again = true, centring = true; again && x().cols > 0; centring = false) {
      pair<total> sums[most_lanes];
      sum_across(at, channels, groups, sums);
      again = false;
      for (index g = 0; g < count; ++g) {
        groups[g] = moments<T>::from(groups[g].about, sums[g], group_elements());
        if (!centring || groups[g].centred() || !is_finite(groups[g].variance)) continue;
        groups[g].about.pivot = static_cast<T>(groups[g].offset);
        again = true;
      }
    }
    for (index g = 0; g < count; ++g) {
      const place first{at.group, at.row + g * group_size_};
      const auto sums_in = [&](frame<T> about) {
        const moments<T> alone{about};
        pair<total> sums;
        sum_across(first, group_size_, &alone, &sums);
        return sums;
      };
      if (x().cols > 0) groups[g] = refine<T>(groups[g], group_elements(), eps_, sums_in);
      report_group(first, groups[g]);
    }
  }

  SOFTNORM_NOINLINE void run_across(place at, index channels, describer describe,
                                    lane_writer across) const {
    moments<T> groups[most_lanes];
    if (measures_) measure_across(at, channels, groups);
    for (index done = 0; done < channels; done += most_lanes) {
      const place first{at.group, at.row + done};
      const index lanes = lesser(most_lanes, channels - done);
      alignas(64) lane_terms terms;
      for (index lane = 0; lane < lanes; ++lane) {
        const channel_terms<T> own =
            describe(channel_at(first.row + lane, groups[(done + lane) / group_size_]));
        for (int term = 0; term < channel_terms<T>::count; ++term)
          terms[term][lane] = own.values[term];
      }
      T block[most_lanes];
      for (index position = 0; position < x().cols; ++position) {
        const line to = column_of(y_, first, position);
        T* direct = to.as_array<T>(lanes);
        across(borrow_line(column_of(x(), first, position), lanes, block),
               direct != nullptr ? direct : block, lanes, terms);
        if (direct == nullptr) write_line(block, lanes, to);
      }
    }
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
