// Where the terms of a channel norm come from: the moments of a group, and then the parameters of a
// channel.
#pragma once

#include <softnorm/driver/row_values.hpp>
#include <softnorm/norm/channel_terms.hpp>

SOFTNORM_BEGIN_DETAIL

inline bool is_given(const line& values) { return values.type != element::none; }

// A lane for each of `count` values of an array, from `first` on.
template <class T>
SOFTNORM_NOINLINE vec<T> lanes_from(const line& array, index first, index count) {
  if (count == 1) return array.get_as<T>(first);
  if (const T* plain = array.as_array<T>(2)) return vec<T>::load_first(plain + first, count);
  vec<T> values = T{0};
  read_line(array.from(first), count, reinterpret_cast<T*>(&values));
  return values;
}

// Up to a register's worth of channels, with a lane for each.
template <class T>
struct channel_lanes {
  const tile<T>& shape;
  wide<T> weight;  // with its offset
  vec<T> bias;

  // Their values of an array that has one for each channel.
  SOFTNORM_INLINE vec<T> values_in(const line& array) const {
    return lanes_from<T>(array, shape.first.row, shape.step.row != 0 ? shape.height() : 1);
  }
};

// How an operator's first terms follow from the moments of a group. Its channel has the others.
template <class T>
struct group_formula {
  int count = 0;
  row_terms<T, 4> (*terms)(const moments<T>&, double eps) = nullptr;
  // If not null, it then changes the group's terms by the channel's, in so many lanes.
  void (*combine)(channel_terms<T>&, index lanes) = nullptr;
};

template <class T>
struct channel_formula {
  using describer = function_ref<row_terms<T, 4>(const channel_lanes<T>&)>;

  double eps;
  double weight_offset;
  line weight{};
  line bias{};
  tensor mean;  // samples x groups, as the next is
  tensor inv_std;
  index group_size = 1;
  group_formula<T> group;

  channel_formula(double added, double offset) : eps(added), weight_offset(offset) {}

  bool measures() const { return group.count > 0; }

  // How many terms follow those of the group.
  int channel_count() const { return at_most(6 - group.count, 4); }

  row_terms<T, 4> of_channels(const tile<T>& channels, describer describe) const {
    channel_lanes<T> c{channels, 1.0, T{0}};
    if (is_given(weight)) c.weight = wide<T>(c.values_in(weight)) + weight_offset;
    if (is_given(bias)) c.bias = c.values_in(bias);
    return describe(c);
  }

  // It also reports their statistics.
  SOFTNORM_NOINLINE row_terms<T, 4> of_groups(const tile<T>& groups, const moments<T>& m) const {
    if (mean.present()) report(mean, groups, m.mean().rounded());
    if (inv_std.present()) report(inv_std, groups, m.inv_std(eps).rounded());
    return group.terms(m, eps);
  }
};

SOFTNORM_END
