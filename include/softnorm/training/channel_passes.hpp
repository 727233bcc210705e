// The passes of the channel norms in training, over a part of a panel whose terms are in a table.
#pragma once

#include <softnorm/norm/channel_call.hpp>

SOFTNORM_BEGIN_DETAIL

// Calls pass(block, tile, f, terms), with a lane of the terms for each row or for each column.
template <class T, class Table, class Function, class Pass>
SOFTNORM_INLINE void write_with_table(const channel_panel<T>& panel, interval part, Table& table,
                                      const Function& f, const Pass& pass) {
  if (panel.count() == 0) return;
  const channel_block<T> block(panel.arrays, panel.samples, part, table.width);
  table.copy(block.columns, block.copies);
  block.share_tiles(panel.split, [&](tile<T>& shape) {
    if (panel.arrays.row == matrix_row::channel)
      return pass(block, shape, f, table.at(shape.first.row));
    pass(block, shape, compact(f), typename Table::by_column{table});
  });
}

// The terms are those of a standardizer, the weight and the bias.
template <class T>
SOFTNORM_NOINLINE void write_normalized(const channel_panel<T>& panel, term_table<T, 6>& table) {
  write_with_table(
      panel, panel.channels, table,
      [](vec<T> v, const channel_terms<T>& by) { return fma(standardized(v, by), by[4], by[5]); },
      [](const channel_block<T>& block, tile<T>& shape, const auto& f, const auto& terms) {
        map(shape.memory_of(block.y), f, source<T>(shape, block.x), terms);
      });
}

// dx = ((dy gain + level + h tilt) factor) scale. The terms of h's standardizer come first.
struct gradient_term {
  enum : std::uint8_t { level = 4, tilt, factor, scale, gain, count };
};

template <class T>
using gradient_table = term_table<T, gradient_term::count>;

// dy and dy h.
struct gradient_products {
  template <class V, class Terms>
  SOFTNORM_INLINE pair<V> operator()(const V& x, const V& dy, const Terms& by) const {
    return {dy, dy * standardized(x, by)};
  }
};

// Each channel's sums of dy and of dy h. Only the standardizer's terms are used.
template <class T>
SOFTNORM_NOINLINE void sum_gradient(const channel_panel<T>& panel, interval part,
                                    gradient_table<T>& table, channel_sums<T>& sums) {
  if (panel.arrays.row != matrix_row::channel) {
    const channel_block<T> block(panel.arrays, panel.samples, part, table.width);
    table.copy(block.columns, block.copies);
    return sums.template take<both<column_sum<T>>, true>(
        block, panel.arrays.repeat(), panel.split, [&](auto step) {
          return [by = table.load_from(0, step)](index /*row*/, vec<T> v, vec<T> g) {
            return gradient_products{}(v, g, by);
          };
        });
  }
  for (index at = 0; at < part.size(); at += vec<T>::size) {
    tile<T> shape(at_most(vec<T>::size, part.size() - at), panel.arrays.x.cols);
    const row_terms<T, gradient_term::count> all = table.at(at);
    const row_terms<T, 4> terms{{all[0], all[1], all[2], all[3]}};
    pair<running_lanes<T>> total;
    for (index sample = panel.samples.begin; sample < panel.samples.end; ++sample) {
      shape.first = {sample, part.begin + at};
      const pair<wide<T>> own =
          fold<both<sum<T>>>(gradient_products{}, source<T>(shape, panel.arrays.x),
                             source<T>(shape, panel.arrays.dy), terms);
      total.first.add(own.first);
      total.second.add(own.second);
    }
    sums.set(at, {total.first.value(), total.second.value()});
  }
}

// It adds what dx held, unless that is absent. A row of weights for dy may follow the terms. A sum
// with +0 leaves no -0.
template <class T>
struct channel_gradient : stepwise {
  template <class Step, class Row, class Terms, class... Weight>
  SOFTNORM_INLINE auto operator()(Step step, const Row& earlier, const Row& x, const Row& dy,
                                  const Terms& terms, const Weight&... weight) const {
    using term = gradient_term;
    const auto& by = load(terms, step);
    const auto t = (dy.load(step) * ... * weight.load(step));
    const auto inner = fma(standardized(x.load(step), by), by[term::tilt],
                           fma(t, by[term::gain], by[term::level]));
    const auto dx = fma(inner * by[term::factor], by[term::scale], T{0});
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

template <class T>
SOFTNORM_NOINLINE void write_channel_gradient(const channel_panel<T>& panel, interval part,
                                              gradient_table<T>& table, bool accumulate) {
  write_with_table(panel, part, table, channel_gradient<T>{},
                   [=](const channel_block<T>& block, tile<T>& shape, const auto& f,
                       const auto& terms) { map_gradient(block, shape, accumulate, f, terms); });
}

SOFTNORM_END
