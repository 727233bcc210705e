// The backward pass of normalization over groups of channels.
#pragma once

#include <softnorm/training/batch_call.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
class group_gradient_call : public channel_gradient_call<T> {
 public:
  group_gradient_call(const char* name, const tensor& x, const tensor& dy, const tensor& dx,
                      double groups, double eps, const norm_gradient_options& o)
      : channel_gradient_call<T>(name, x, dy, dx, eps, o),
        groups_(expect_groups(*this, groups)),
        eps_(eps) {
    if (!o.dweight.present() && !o.dbias.present()) return;
    refuse_team(*this, o.executor);
    work_ = expect_work(*this, o.work);
  }

  void run(const executor& threads) const {
    if (groups_ == 0) return;
    const tensor& x = this->x();
    const index size = x.rows / groups_;
    // A lone row is summed as a row, so that its bits do not depend on where the next one lies.
    const channel_arrays arrays(x, this->dx_, this->dy_, size > 1 ? few_summed_positions<T> : 0);
    const bool is_short = arrays.row == matrix_row::sample;
    index channels = is_short ? size : panel_width<T>;
    if (arrays.row == matrix_row::channel)
      channels = at_most(channels, tile_size<T> / at_least<index>(x.cols, 1));
    const panel_size most{is_short ? lanes : 1, at_least<index>(channels / size, 1), size,
                          arrays.row == matrix_row::position};
    for_each_panel<T>(arrays, most, threads, [&](const channel_panel<T>& panel) {
      is_short ? write_short(panel) : write(panel);
    });
    add_up(0, divide_up(x.groups, most.samples), this->dbias);
    add_up(1, divide_up(x.groups, most.samples), this->dweight);
  }

 private:
  using term = gradient_term;
  static constexpr index lanes = vec<T>::size;

  // In the work: the sums of dy, or of dy h, for each channel in one of the runs of samples.
  double* kept(index nth, index which) const { return work_ + (2 * nth + which) * this->x().rows; }

  void keep(index nth, interval part, channel_sums<T>& sums) const {
    for (int which = 0; which < 2 && work_ != nullptr; ++which) {
      std::memcpy(kept(nth, which) + part.begin, sums[which],
                  static_cast<std::size_t>(part.size()) * sizeof(double));
    }
  }

  // Puts the weights of these channels in a table, and multiplies their sums by them, if given.
  SOFTNORM_NOINLINE void take_weights(interval part, index repeat, T* gains,
                                      channel_sums<T>* sums = nullptr) const {
    for (index at = 0; at < part.size(); at += lanes) {
      const index count = at_most(lanes, part.size() - at);
      const wide<T> weight = this->weights_of(part.begin + at, count);
      spread_lanes(weight.rounded(), count, repeat, gains + at * repeat);
      if (sums != nullptr) sums->set(at, {sums->get(0, at) * weight, sums->get(1, at) * weight});
    }
  }

  SOFTNORM_NOINLINE void measure(const channel_panel<T>& panel,
                                 term_table<T, term::factor>& by_group) const {
    moments<T> found[channel_panel<T>::most_registers];
    panel.measure(eps_, found);
    for (index r = 0; r < panel.registers(); ++r) {
      const row_terms<T, 4> own = standardizing_terms(found[r], eps_);
      for (int nth = 0; nth < 4; ++nth) own[nth].store(by_group.of[nth] + r * lanes);
    }
  }

  // For a panel of one sample. A group's sums come from those of its channels.
  SOFTNORM_NOINLINE void write(const channel_panel<T>& panel) const {
    term_table<T, term::factor> by_group;
    measure(panel, by_group);
    gradient_table<T> table;
    const auto spread_terms = [&](interval part, int first, int last) {
      for (; first < last; ++first) panel.spread_groups(by_group.of[first], part, table.of[first]);
    };
    channel_sums<T> sums;
    panel.sum_groups(sums, [&](interval part) {
      spread_terms(part, 0, term::level);
      sum_gradient(panel, part, table, sums);
      keep(panel.samples.begin, part, sums);
      take_weights(part, 1, table.of[term::gain], &sums);
    });
    for (index at = 0; at < panel.groups; at += lanes) {
      for (int which = 0; which < 2; ++which) {
        const wide<T> mean = sums.get(which, at) / at_least(panel.count(), 1.0);
        (-mean.rounded()).store(by_group.of[term::level + which] + at);
      }
    }
    panel.each_part(table.width, [&](interval part) {
      if (part.size() < panel.channels.size()) {  // or the table still has these
        spread_terms(part, 0, term::level);
        take_weights(part, 1, table.of[term::gain]);
      }
      spread_terms(part, term::level, term::factor);
      panel.spread_groups(by_group.of[2], part, table.of[term::factor]);
      panel.spread_groups(by_group.of[0], part, table.of[term::scale]);
      write_channel_gradient(panel, part, table, this->accumulate_);
    });
  }

  // For one group of short channels. Each sample is a row, as in the backward pass of `layer_norm`.
  SOFTNORM_NOINLINE void write_short(const channel_panel<T>& panel) const {
    const index repeat = panel.arrays.repeat();
    tile<T> rows = panel.tile_of(0);
    rows.step = {1, 0};
    rows.open(panel.samples.size());
    const row_terms<T, 4> h = standardizing_terms(
        groups_as_rows<T>(this->x(), panel.group_size).measure_at(rows, eps_), eps_);
    term_table<T, 1> table;
    using visitor = function_ref<void(interval, const channel_block<T>&, const source<T>&)>;
    const auto each_block = [&](visitor visit) {
      panel.each_part(table.width, [&](interval part) {
        const channel_block<T> block(panel.arrays, panel.samples, part, 0);
        tile<T> shape(panel.samples.size(), block.columns);
        block.prefetch_next(shape);
        take_weights(part, repeat, table.of[0]);
        visit(part, block, source<T>(shape, memory_at(table.of[0], 0)));
      });
    };
    pair<running_lanes<T>> total;
    const auto write_block = [&](interval /*part*/, const channel_block<T>& block,
                                 const source<T>& weight) {
      const auto count = static_cast<double>(panel.group_size * repeat);
      const row_terms<T, term::count> terms{
          {h[0], h[1], h[2], h[3], -mean_of<T>(total.first.value(), count).rounded(),
           -mean_of<T>(total.second.value(), count).rounded(), h[2], h[0], T{1}}};
      map_gradient(block, weight.shape, this->accumulate_, compact(channel_gradient<T>{}), terms,
                   weight);
    };
    const bool is_one_part = panel.group_size * repeat <= table.width;
    each_block([&](interval part, const channel_block<T>& block, const source<T>& weight) {
      const auto weighted = [](vec<T> w, vec<T> v, vec<T> g, const row_terms<T, 4>& by) {
        return gradient_products{}(v, g * w, by);
      };
      const pair<wide<T>> own = fold<both<sum<T>>>(
          weighted, weight, source<T>(weight.shape, block.x), source<T>(weight.shape, block.dy), h);
      total.first.add(own.first);
      total.second.add(own.second);
      if (work_ != nullptr) {
        channel_sums<T> sums;
        sums.template take<both<column_sum<T>>, true>(block, repeat, nullptr, [&](auto /*step*/) {
          return [&](index row, vec<T> v, vec<T> g) {
            return gradient_products{}(v, g, h.for_row(row));
          };
        });
        keep(panel.samples.begin / lanes, part, sums);
      }
      if (is_one_part) write_block(part, block, weight);
    });
    if (!is_one_part) each_block(write_block);
  }

  // Adds up one of the kept sums over `runs` runs of samples, in order.
  SOFTNORM_NOINLINE void add_up(index which, index runs, const line& to) const {
    using doubles = typename vec<T>::doubles;
    for (index begin = 0; begin < this->x().rows && is_given(to); begin += panel_width<T>) {
      const auto count = at_most(panel_width<T>, this->x().rows - begin);
      compensated_sum<doubles> all[panel_width<T> / doubles::size];
      for (compensated_sum<doubles>& total : all) total = {0.0, 0.0};
      for (index nth = 0; nth < runs; ++nth) {
        const row_pointer<double> row(kept(nth, which) + begin);
        compensated_sum<doubles>* total = all;
        run_loop<double, false>({0, count}, [&](auto step) SOFTNORM_LAMBDA {
          add_exactly(total->high, total->low, row.load(step));
          ++total;
        });
      }
      for (index c = 0; c < count; ++c) {
        const compensated_sum<doubles>& total = all[c / doubles::size];
        const compensated_sum<double> own{total.high.lane(c % doubles::size),
                                          total.low.lane(c % doubles::size)};
        write_or_add(to, begin + c, value_of_sum(own), this->accumulate_);
      }
    }
  }

  index groups_;
  double eps_;
  double* work_ = nullptr;
};

struct group_norm_backward_kernel {
  static constexpr const char* name = "group_norm_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx, number groups, number eps,
                  const norm_gradient_options& o) {
    group_gradient_call<T>(name, x, dy, dx, groups, eps, o).run(o.executor);
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// The backward pass of `group_norm`: dx = (t - mean t - h mean(t h)) / sqrt(variance + eps), with
/// the means taken over each group of channels in each sample. h is the normalized x, and t is dy
/// times its channel's weight. With a group for each channel, it is the backward pass of
/// `instance_norm`.
/// @use Training with GroupNorm or InstanceNorm
/// @param x The forward pass's input: samples x channels x positions, from `channels_first` or
///   `channels_last`.
/// @param groups A whole number, at least 1, that divides the number of channels.
/// @special A constant group at eps = 0 has the gradient 0.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void group_norm_backward(const Array& x, const input_view& dy, const output_view& dx,
                         any_real groups, any_real eps, const norm_gradient_options& o = {}) {
  detail::kernel_for<detail::group_norm_backward_kernel>(x)(x, dy, dx, groups, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(group_norm_backward_kernel)
