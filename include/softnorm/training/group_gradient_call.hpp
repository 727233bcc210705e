// The backward pass of a norm whose statistics are those of a group of channels in one sample.
#pragma once

#include <softnorm/training/batch_call.hpp>

SOFTNORM_BEGIN_DETAIL

// A run over the arrays. It takes two sums for each channel, whose weighted means over a group
// are the level and the tilt of dx.
template <class T>
struct group_run {
  void (*sum)(const channel_stripe<T>&, interval, gradient_table<T>&, channel_sums<T>&);
  // Null if the run is only for its sums. It must then come before the one that writes dx.
  void (*write)(const channel_stripe<T>&, interval, gradient_table<T>&, bool accumulate);
  line totals[2];  // receive the sums over all the samples, if they are given
};

template <class T>
class group_gradient_call : public channel_gradient_call<T> {
 public:
  // The own terms of `count` channels from `first` on, given those of their standardizer.
  using describer = function_ref<row_terms<T, 3>(index first, index count, const row_terms<T, 4>&)>;

  line dv{};
  line dvariance{};

  SOFTNORM_NOINLINE group_gradient_call(const char* name, const tensor& x, const tensor& dy,
                                        const tensor& dx, double group_count, double eps,
                                        const norm_gradient_options& o, unsigned rare = 0)
      : channel_gradient_call<T>(name, x, dy, dx, eps, o, rare),
        groups_(expect_groups(*this, group_count)),
        eps_(eps),
        threads_(o.executor) {
    dv = channel_line(*this, "dv", o.dv, true);
    dvariance = channel_line(*this, "dvariance", o.dvariance, true);
    if (!o.dweight.present() && !o.dbias.present() && !o.dv.present() && !o.dvariance.present())
      return;
    refuse_team(*this, o.executor);
    work_ = expect_work(*this, o.work);
  }

  SOFTNORM_NOINLINE void run(const group_run<T>& how, describer describe) const {
    if (how.write == nullptr && !is_given(how.totals[0]) && !is_given(how.totals[1])) return;
    run_stripes(how, false,
                [&](const channel_stripe<T>& stripe) { run_stripe(stripe, how, describe); });
  }

 protected:
  using term = gradient_term;
  static constexpr index lanes = vec<T>::size;

  // With `joins_samples`, a stripe of short channels is one group of several samples. Otherwise a
  // stripe has one sample, and only channels of one position become columns.
  SOFTNORM_NOINLINE void run_stripes(const group_run<T>& how, bool joins_samples,
                                     function_ref<void(const channel_stripe<T>&)> work) const {
    if (groups_ == 0) return;
    const tensor& x = this->x();
    const index size = x.rows / groups_;
    const index few = joins_samples ? few_summed_positions<T> : 2;
    // A lone row is summed as a row, so that its bits do not depend on where the next one lies.
    const channel_arrays arrays(x, this->dx_, this->dy_, size > 1 ? few : 0);
    const bool is_short = joins_samples && arrays.row == matrix_row::sample;
    index channels = is_short ? size : stripe_width<T>;
    if (arrays.row == matrix_row::channel)
      channels = at_most(channels, tile_size<T> / at_least<index>(x.cols, 1));
    const stripe_size most{is_short ? lanes : 1, at_least<index>(channels / size, 1), size,
                           arrays.row == matrix_row::position};
    for_each_stripe<T>(arrays, most, threads_, work);
    for (int which = 0; which < 2; ++which)
      add_up(which, divide_up(x.groups, most.samples), how.totals[which]);
  }

  // For a stripe of one sample. A group's sums come from those of its channels.
  SOFTNORM_NOINLINE void run_stripe(const channel_stripe<T>& stripe, const group_run<T>& how,
                                    describer describe) const {
    term_table<T, term::factor> by_group;
    measure(stripe, by_group);
    gradient_table<T> table;
    const auto spread_terms = [&](interval part, int first, int last) {
      for (; first < last; ++first) stripe.spread_groups(by_group.of[first], part, table.of[first]);
    };
    channel_sums<T> sums;
    stripe.sum_groups(sums, [&](interval part) {
      spread_terms(part, 0, term::level);
      add_channel_terms(part, describe, table);
      how.sum(stripe, part, table, sums);
      keep(stripe.samples.begin, part, sums);
      for (index at = 0; at < part.size(); at += lanes) {
        const wide<T> weight = vec<T>::load(table.of[term::gain] + at);
        sums.set(at, {sums.get(0, at) * weight, sums.get(1, at) * weight});
      }
    });
    if (how.write == nullptr) return;
    for (index at = 0; at < stripe.groups; at += lanes) {
      for (int which = 0; which < 2; ++which) {
        const wide<T> mean = sums.get(which, at) / at_least(stripe.count(), 1.0);
        (-mean.rounded()).store(by_group.of[term::level + which] + at);
      }
    }
    stripe.each_part(table.width, [&](interval part) {
      if (part.size() < stripe.channels.size()) {  // or the table still has these
        spread_terms(part, 0, term::level);
        add_channel_terms(part, describe, table);
      }
      spread_terms(part, term::level, term::factor);
      stripe.spread_groups(by_group.of[2], part, table.of[term::factor]);
      stripe.spread_groups(by_group.of[0], part, table.of[term::scale]);
      how.write(stripe, part, table, this->accumulate_);
    });
  }

  void keep(index nth, interval part, channel_sums<T>& sums) const {
    for (int which = 0; which < 2 && work_ != nullptr; ++which) {
      std::memcpy(kept(nth, which) + part.begin, sums[which],
                  static_cast<std::size_t>(part.size()) * sizeof(double));
    }
  }

  index groups_;
  double eps_;
  const executor& threads_;
  double* work_ = nullptr;

 private:
  // In the work: one of the two sums, for each channel in one of the runs of samples.
  double* kept(index nth, index which) const { return work_ + (2 * nth + which) * this->x().rows; }

  SOFTNORM_NOINLINE void add_channel_terms(interval part, describer describe,
                                           gradient_table<T>& table) const {
    for (index at = 0; at < part.size(); at += lanes) {
      const index count = at_most(lanes, part.size() - at);
      const channel_gradient_terms<T> all = table.at(at);
      const row_terms<T, 3> own =
          describe(part.begin + at, count, {{all[0], all[1], all[2], all[3]}});
      for (int nth = 0; nth < 3; ++nth) own[nth].store(table.of[term::own + nth] + at);
      this->weights_of(part.begin + at, count).rounded().store(table.of[term::gain] + at);
    }
  }

  SOFTNORM_NOINLINE void measure(const channel_stripe<T>& stripe,
                                 term_table<T, term::factor>& by_group) const {
    moments<T> found[channel_stripe<T>::most_registers];
    stripe.measure(eps_, found);
    for (index r = 0; r < stripe.registers(); ++r) {
      // A constant group is divided by the root of eps, which a scale could take out of range.
      if (!found[r].about.is_identity) found[r].unscale(found[r].variance == 0.0);
      const row_terms<T, 4> own = standardizing_terms(found[r], eps_);
      for (int nth = 0; nth < 4; ++nth) own[nth].store(by_group.of[nth] + r * lanes);
    }
  }

  // Adds up one of the kept sums over `runs` runs of samples, in order.
  SOFTNORM_NOINLINE void add_up(index which, index runs, const line& to) const {
    using doubles = typename vec<T>::doubles;
    for (index begin = 0; begin < this->x().rows && is_given(to); begin += stripe_width<T>) {
      const auto count = at_most(stripe_width<T>, this->x().rows - begin);
      compensated_sum<doubles> all[stripe_width<T> / doubles::size];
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
};

SOFTNORM_END
