// The backward pass of normalization over groups of channels.
#pragma once

#include <softnorm/training/group_gradient_call.hpp>
#include <softnorm/training/silu_parts.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
class plain_group_gradient_call : group_gradient_call<T> {
 public:
  plain_group_gradient_call(const char* name, const tensor& x, const tensor& dy, const tensor& dx,
                            double group_count, double eps, const norm_gradient_options& o)
      : group_gradient_call<T>(name, x, dy, dx, group_count, eps, o) {}

  void run() const {
    const group_run<T> how{
        &sum_gradient<T>, &write_channel_gradient<T>, {this->dbias, this->dweight}};
    const auto no_terms = [](index /*first*/, index /*count*/, const row_terms<T, 4>& /*h*/) {
      return row_terms<T, 3>{{T{0}, T{0}, T{0}}};
    };
    this->run_stripes(how, true, [&](const channel_stripe<T>& stripe) {
      stripe.arrays.row == matrix_row::sample ? write_short(stripe)
                                              : this->run_stripe(stripe, how, no_terms);
    });
  }

 private:
  static constexpr index lanes = vec<T>::size;

  SOFTNORM_NOINLINE void take_weights(interval part, index repeat, T* gains) const {
    for (index at = 0; at < part.size(); at += lanes) {
      const index count = at_most(lanes, part.size() - at);
      spread_lanes(this->weights_of(part.begin + at, count).rounded(), count, repeat,
                   gains + at * repeat);
    }
  }

  // For one group of short channels. Each sample is a row, as in the backward pass of `layer_norm`.
  SOFTNORM_NOINLINE void write_short(const channel_stripe<T>& stripe) const {
    const index repeat = stripe.arrays.repeat();
    tile<T> rows = stripe.tile_of(0);
    rows.step = {1, 0};
    rows.open(stripe.samples.size());
    const row_terms<T, 4> h = standardizing_terms(
        groups_as_rows<T>(this->x(), stripe.group_size).measure_at(rows, this->eps_), this->eps_);
    term_table<T, 1> table;
    using visitor = function_ref<void(interval, const channel_block<T>&, const source<T>&)>;
    const auto each_block = [&](visitor visit) {
      stripe.each_part(table.width, [&](interval part) {
        const channel_block<T> block(stripe.arrays, stripe.samples, part, 0);
        tile<T> shape(stripe.samples.size(), block.columns);
        block.prefetch_next(shape);
        take_weights(part, repeat, table.of[0]);
        visit(part, block, source<T>(shape, memory_at(table.of[0], 0)));
      });
    };
    pair<running_lanes<T>> total;
    const auto write_block = [&](interval /*part*/, const channel_block<T>& block,
                                 const source<T>& weight) {
      const auto count = static_cast<double>(stripe.group_size * repeat);
      const row_terms<T, gradient_term::own> terms{
          {h[0], h[1], h[2], h[3], -mean_of<T>(total.first.value(), count).rounded(),
           -mean_of<T>(total.second.value(), count).rounded(), h[2], h[0], T{1}}};
      map_gradient(block, weight.shape, this->accumulate_, compact(channel_gradient<>{}), terms,
                   weight);
    };
    const bool is_one_part = stripe.group_size * repeat <= table.width;
    each_block([&](interval part, const channel_block<T>& block, const source<T>& weight) {
      const auto weighted = [](vec<T> w, vec<T> v, vec<T> g, const row_terms<T, 4>& by) {
        return gradient_products{}(v, g * w, by);
      };
      const pair<wide<T>> own = fold<both<sum<T>>>(
          weighted, weight, source<T>(weight.shape, block.x), source<T>(weight.shape, block.dy), h);
      total.first.add(own.first);
      total.second.add(own.second);
      if (this->work_ != nullptr) {
        channel_sums<T> sums;
        sums.template take<both<column_sum<T>>, true>(block, repeat, nullptr, [&](auto /*step*/) {
          return [&](index row, vec<T> v, vec<T> g) {
            return gradient_products{}(v, g, h.for_row(row));
          };
        });
        this->keep(stripe.samples.begin / lanes, part, sums);
      }
      if (is_one_part) write_block(part, block, weight);
    });
    if (!is_one_part) each_block(write_block);
  }
};

// `gradient_products` of what passes the SiLU. A channel's own term is its bias.
struct products_past_silu {
  template <class V, class Terms>
  SOFTNORM_INLINE pair<V> operator()(const V& x, const V& dy, const Terms& by) const {
    const V h = standardized(x, by);
    const V passed =
        dy * silu_parts<V>(fma(h, by[gradient_term::gain], by[gradient_term::own])).slope;
    return {passed, passed * h};
  }
};

struct rule_past_silu {
  template <class V, class Terms>
  SOFTNORM_INLINE V operator()(const V& x, const V& dy, const Terms& by) const {
    return standardized_channel_rule{}(x, products_past_silu{}(x, dy, by).first, by);
  }
};

struct group_norm_backward_kernel {
  static constexpr const char* name = "group_norm_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx, number groups, number eps,
                  const norm_gradient_options& o) {
    plain_group_gradient_call<T>(name, x, dy, dx, groups, eps, o).run();
  }
};

struct group_norm_silu_backward_kernel {
  static constexpr const char* name = "group_norm_silu_backward";

  template <class T>
  static void run(const input& x, const input& dy, const output& dx, number groups, number eps,
                  const norm_gradient_options& o) {
    group_gradient_call<T> call(name, x, dy, dx, groups, eps, o, takes_bias);
    const line bias = channel_line(call, "bias", o.bias, false);
    const auto describe = [&](index first, index count, const row_terms<T, 4>& /*h*/) {
      return row_terms<T, 3>{
          {is_given(bias) ? lanes_from<T>(bias, first, count) : T{0}, T{0}, T{0}}};
    };
    call.run({&sum_gradient<T, products_past_silu>,
              &write_channel_gradient<T, rule_past_silu>,
              {call.dbias, call.dweight}},
             describe);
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

/// The backward pass of `group_norm_silu`: that of `group_norm` for dy silu'(v), where v is the
/// result of `group_norm`. It computes v again, so give it the forward pass's bias too.
/// @use Training a U-Net's residual blocks
/// @param x The forward pass's input: samples x channels x positions, from `channels_first` or
///   `channels_last`.
/// @param groups A whole number, at least 1, that divides the number of channels.
/// @also bias
/// @special A constant group at eps = 0 has the gradient 0.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void group_norm_silu_backward(const Array& x, const input_view& dy, const output_view& dx,
                              any_real groups, any_real eps, const norm_gradient_options& o = {}) {
  detail::kernel_for<detail::group_norm_silu_backward_kernel>(x)(x, dy, dx, groups, eps, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(group_norm_backward_kernel)
SOFTNORM_EXPORT(group_norm_silu_backward_kernel)
