// The passes of the channel norms in training, over a part of a stripe whose terms are in a table.
#pragma once

#include <softnorm/norm/channel_call.hpp>

SOFTNORM_BEGIN_DETAIL

// Calls pass(block, tile, f, terms), with a lane of the terms for each row or for each column.
template <class T, class Table, class Function, class Pass>
SOFTNORM_INLINE void write_with_table(const channel_stripe<T>& stripe, interval part, Table& table,
                                      const Function& f, const Pass& pass) {
  if (stripe.count() == 0) return;
  const channel_block<T> block(stripe.arrays, stripe.samples, part, table.width);
  table.copy(block.columns, block.copies);
  block.share_tiles(stripe.split, [&](tile<T>& shape) {
    if (stripe.arrays.row == matrix_row::channel)
      return pass(block, shape, f, table.at(shape.first.row));
    pass(block, shape, compact(f), typename Table::by_column{table});
  });
}

// The terms are those of a standardizer, the weight and the bias.
template <class T>
SOFTNORM_NOINLINE void write_normalized(const channel_stripe<T>& stripe, term_table<T, 6>& table) {
  write_with_table(
      stripe, stripe.channels, table,
      [](vec<T> v, const channel_terms<T>& by) { return fma(standardized(v, by), by[4], by[5]); },
      [](const channel_block<T>& block, tile<T>& shape, const auto& f, const auto& terms) {
        map(shape.memory_of(block.y), f, source<T>(shape, block.x), terms);
      });
}

// dx = ((dy gain + level + h tilt) factor) scale. The terms of h's standardizer come first, and
// last come three that a norm may have for each channel.
struct gradient_term {
  enum : std::uint8_t { level = 4, tilt, factor, scale, gain, own, count = own + 3 };
};

template <class T>
using channel_gradient_terms = row_terms<T, gradient_term::count>;

template <class T>
using gradient_table = term_table<T, gradient_term::count>;

// dy and dy h.
struct gradient_products {
  template <class V, class Terms>
  SOFTNORM_INLINE pair<V> operator()(const V& x, const V& dy, const Terms& by) const {
    return {dy, dy * standardized(x, by)};
  }
};

// Where a channel is a row: adds up over the samples what `of_rows` gives for each tile.
template <class T>
SOFTNORM_NOINLINE void sum_channel_rows(
    const channel_stripe<T>& stripe, interval part, const gradient_table<T>& table,
    channel_sums<T>& sums,
    pair<wide<T>> (*of_rows)(const source<T>& x, const source<T>& dy,
                             const channel_gradient_terms<T>&)) {
  for (index at = 0; at < part.size(); at += vec<T>::size) {
    tile<T> shape(at_most(vec<T>::size, part.size() - at), stripe.arrays.x.cols);
    const channel_gradient_terms<T> terms = table.at(at);
    pair<running_lanes<T>> total;
    for (index sample = stripe.samples.begin; sample < stripe.samples.end; ++sample) {
      shape.first = {sample, part.begin + at};
      const pair<wide<T>> own = of_rows({shape, stripe.arrays.x}, {shape, stripe.arrays.dy}, terms);
      total.first.add(own.first);
      total.second.add(own.second);
    }
    sums.set(at, {total.first.value(), total.second.value()});
  }
}

// Each channel's sums of the two products. The terms that follow from those are not used.
template <class T, class Products = gradient_products>
SOFTNORM_NOINLINE void sum_gradient(const channel_stripe<T>& stripe, interval part,
                                    gradient_table<T>& table, channel_sums<T>& sums) {
  if (stripe.arrays.row != matrix_row::channel) {
    const channel_block<T> block(stripe.arrays, stripe.samples, part, table.width);
    table.copy(block.columns, block.copies);
    return sums.template take<both<column_sum<T>>, true>(
        block, stripe.arrays.repeat(), stripe.split, [&](auto step) {
          return [by = table.load_from(0, step)](index /*row*/, vec<T> v, vec<T> g) {
            return Products{}(v, g, by);
          };
        });
  }
  sum_channel_rows<T>(
      stripe, part, table, sums,
      [](const source<T>& x, const source<T>& dy, const channel_gradient_terms<T>& by) {
        return fold<both<sum<T>>>(Products{}, x, dy, by);
      });
}

// dx. A sum with +0 leaves no -0.
struct standardized_channel_rule {
  template <class V, class Terms>
  SOFTNORM_INLINE V operator()(const V& x, const V& dy, const Terms& by) const {
    using term = gradient_term;
    const V inner =
        fma(standardized(x, by), by[term::tilt], fma(dy, by[term::gain], by[term::level]));
    return fma(inner * by[term::factor], by[term::scale], scalar_of<V>{0});
  }
};

// The rule's dx plus what dx held, unless that is absent. A row of weights for dy may follow the
// terms.
template <class Rule = standardized_channel_rule>
struct channel_gradient : stepwise {
  static constexpr loop_form form = loop_form_of<Rule>;
  template <class Step, class Row, class Terms, class... Weight>
  SOFTNORM_INLINE auto operator()(Step step, const Row& earlier, const Row& x, const Row& dy,
                                  const Terms& terms, const Weight&... weight) const {
    const auto dx =
        Rule{}(x.load(step), (dy.load(step) * ... * weight.load(step)), load(terms, step));
    return earlier.present() ? dx + earlier.load(step) : dx;
  }
};

template <class T, class Function, class... Terms>
SOFTNORM_INLINE void map_gradient(const channel_block<T>& block, tile<T>& shape, bool accumulate,
                                  const Function& f, const Terms&... terms) {
  const tile_memory dx = shape.memory_of(block.y);
  map(dx, f, source<T>(shape, accumulate ? dx : tile_memory{}), source<T>(shape, block.x),
      source<T>(shape, block.dy), terms...);
}

template <class T, class Rule = standardized_channel_rule>
SOFTNORM_NOINLINE void write_channel_gradient(const channel_stripe<T>& stripe, interval part,
                                              gradient_table<T>& table, bool accumulate) {
  write_with_table(stripe, part, table, channel_gradient<Rule>{},
                   [=](const channel_block<T>& block, tile<T>& shape, const auto& f,
                       const auto& terms) { map_gradient(block, shape, accumulate, f, terms); });
}

SOFTNORM_END
