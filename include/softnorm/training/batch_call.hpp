// The calls of the norms whose statistics are those of each channel over a whole batch.
#pragma once

#include <softnorm/training/channel_passes.hpp>
#include <softnorm/training/channel_tile.hpp>
#include <softnorm/training/norm_gradient_call.hpp>

SOFTNORM_BEGIN_DETAIL

inline index values_per_channel(const tensor& x) { return x.groups * x.cols; }

// With one position, the samples take its place, so that a row is not a single value.
inline tensor by_positions(tensor array) {
  if (array.cols != 1) return array;
  array.cols = array.groups;
  array.col_stride = array.group_stride;
  array.groups = 1;
  array.group_stride = 0;
  return array;
}

// Calls work(stripe) for stripes of all the samples, even if there are none.
template <class T>
SOFTNORM_NOINLINE void for_each_batch_stripe(const tensor& x, const tensor& y, const tensor& dy,
                                             const executor& threads,
                                             function_ref<void(batch_stripe<T>&)> work) {
  tensor all[] = {by_positions(x), by_positions(y), by_positions(dy)};
  if (all[0].groups == 0) {
    all[0].groups = 1;
    all[0].cols = 0;
  }
  const index samples = all[0].groups;
  // A lone row is summed as a row, so that its bits do not depend on where the next one lies.
  const channel_arrays arrays(all[0], all[1], all[2], samples > 1 ? few_summed_positions<T> : 0);
  index width = stripe_width<T> / arrays.repeat();
  if (arrays.row == matrix_row::channel) {
    const index cached = tile_size<T> / at_least<index>(values_per_channel(x), 1) & -vec<T>::size;
    const index share = x.rows / at_least<index>(threads.workers(), 1);
    width = clamp<index>(share, 1, clamp(cached, vec<T>::size, width));
  }
  for_each_stripe<T>(arrays, {samples, width, 1, arrays.row != matrix_row::channel}, threads,
                     [&](const channel_stripe<T>& channels) {
                       batch_stripe<T> stripe(channels);
                       work(stripe);
                     });
}

template <class T>
class batch_call : public checked_call {
 public:
  SOFTNORM_NOINLINE batch_call(const char* name, const tensor& x, const tensor& y, double eps,
                               const norm_options& o, reports offered = reports::nothing)
      : checked_call(name, "x", x), options_(o), y_(y) {
    check_norm_options<T>(*this, o, offered);
    expect("eps", eps, non_negative<T>);
    weight_ = channel_line(*this, "weight", o.weight, false);
    bias_ = channel_line(*this, "bias", o.bias, false);
    writes("y", y);
  }

  void for_each_tile(function_ref<void(channel_tile<T>&)> work) const {
    for_each_batch_stripe<T>(x(), {}, {}, options_.executor,
                             [&](batch_stripe<T>& stripe) { stripe.each_tile(work); });
  }

  // y = normalizing(t)(x) weight + bias, for each tile t.
  SOFTNORM_NOINLINE void write(function_ref<standardizer<T>(channel_tile<T>&)> normalizing) const {
    for_each_batch_stripe<T>(x(), y_, {}, options_.executor, [&](batch_stripe<T>& stripe) {
      term_table<T, 6> table;
      stripe.each_tile([&](channel_tile<T>& t) {
        t.put_terms(table, 0, terms_of(normalizing(t)));
        const wide<T> weight = t.values_in(weight_, 1) + options_.weight_offset.value;
        t.put_terms(table, 4,
                    row_terms<T, 2>{{weight.rounded(), t.values_in(bias_, -0.0).rounded()}});
      });
      write_normalized(stripe, table);
    });
  }

 private:
  const norm_options& options_;
  const tensor& y_;
  line weight_{};
  line bias_{};
};

// dx = ((dy gain - level - h tilt) factor) scale, where h is the normalized x.
template <class T>
struct channel_rule {
  wide<T> gain, level, tilt;
  vec<T> factor;
  vec<T> scale = T{1};
};

// For the backward pass of any channel norm.
template <class T>
class channel_gradient_call : public gradient_call<T> {
 public:
  line dweight{};
  line dbias{};

  SOFTNORM_NOINLINE channel_gradient_call(const char* name, const tensor& x, const tensor& dy,
                                          const tensor& dx, double eps,
                                          const norm_gradient_options& o, unsigned rare = 0)
      : gradient_call<T>(name, "x", x, dy, dx, o.accumulate), options_(o) {
    check_norm_gradient_options<T>(*this, o, rare);
    this->expect("eps", eps, non_negative<T>);
    weight_ = channel_line(*this, "weight", o.weight, false);
    dweight = channel_line(*this, "dweight", o.dweight, true);
    dbias = channel_line(*this, "dbias", o.dbias, true);
  }

  wide<T> weights_of(index first, index count) const {
    const vec<T> weights = is_given(weight_) ? lanes_from<T>(weight_, first, count) : T{1};
    return wide<T>(weights) + options_.weight_offset.value;
  }
  wide<T> weights_of(const channel_tile<T>& t) const {
    return weights_of(t.shape().first.row, t.shape().height());
  }

  // Writes dbias alone, which needs no statistics. Call it before dx is written, which may be dy.
  SOFTNORM_NOINLINE void write_dbias() const {
    if (!is_given(dbias)) return;
    for_each_batch_stripe<T>(
        this->x(), {}, this->dy_, options_.executor, [&](batch_stripe<T>& stripe) {
          gradient_table<T> zeros{};
          channel_sums<T> sums;
          sum_gradient(stripe, stripe.channels, zeros, sums);
          stripe.each_tile([&](channel_tile<T>& t) {
            t.put(dbias, sums.get(0, t.number() * vec<T>::size), options_.accumulate);
          });
        });
  }

  // Over the whole batch, h is normalizing(t)(x). rule(t, s, the means of dy and of dy h) gives dx,
  // and may change the second, which is then dweight's. Neither is called for an empty batch.
  SOFTNORM_NOINLINE void run_on_batch(
      function_ref<standardizer<T>(channel_tile<T>&)> normalizing,
      function_ref<channel_rule<T>(channel_tile<T>&, const standardizer<T>&, pair<wide<T>>&)> rule)
      const {
    const bool adds = options_.accumulate;
    const auto on_stripe = [&](batch_stripe<T>& stripe) {
      const double count = stripe.count();
      if (count == 0) {
        return stripe.each_tile([&](channel_tile<T>& t) {
          t.put(dweight, 0.0, adds);
          t.put(dbias, 0.0, adds);
        });
      }
      gradient_table<T> table;
      standardizer<T> found[channel_stripe<T>::most_registers];
      stripe.each_tile([&](channel_tile<T>& t) {
        t.put_terms(table, 0, terms_of(found[t.number()] = normalizing(t)));
      });
      channel_sums<T> sums;
      sum_gradient(stripe, stripe.channels, table, sums);
      stripe.each_tile([&](channel_tile<T>& t) {
        const index at = t.number() * vec<T>::size;
        pair<wide<T>> means{sums.get(0, at) / count, sums.get(1, at) / count};
        const channel_rule<T> own = rule(t, found[t.number()], means);
        t.put_terms(table, gradient_term::level,
                    row_terms<T, 5>{{-own.level.rounded(), -own.tilt.rounded(), own.factor,
                                     own.scale, own.gain.rounded()}});
        t.put(dweight, means.second * count, adds);
        t.put(dbias, sums.get(0, at), adds);
      });
      write_channel_gradient(stripe, stripe.channels, table, adds);
    };
    for_each_batch_stripe<T>(this->x(), this->dx_, this->dy_, options_.executor, on_stripe);
  }

 private:
  const norm_gradient_options& options_;
  line weight_{};
};

SOFTNORM_END
