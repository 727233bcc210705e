// The moments of groups of channels, in samples x channels x positions of either layout.
#pragma once

#include <softnorm/driver/tiling.hpp>
#include <softnorm/moments/moments.hpp>
#include <softnorm/pass/columns.hpp>

SOFTNORM_BEGIN_DETAIL

// With channels first, a group is a row: all of it, if its channels follow each other in memory,
// and otherwise its first channel.
template <class T>
class groups_as_rows {
 public:
  tensor rows;

  groups_as_rows(const tensor& x, index group_size) : rows(x), x_(x), group_size_(group_size) {
    pieces_ = x.row_stride == x.cols * x.col_stride ? 1 : group_size;
    rows.rows /= group_size;
    rows.row_stride *= group_size;
    rows.cols *= group_size / pieces_;
  }

  SOFTNORM_NOINLINE moments<T> measure(tile<T>& groups, double eps) const {
    const wide<T> count = static_cast<double>(group_size_ * x_.cols);
    return moments_by(groups, count, eps, [&](const scale_and_pivot<T>& about) {
      if (pieces_ == 1) return sums_in<true>(about, source<T>(groups, groups.x));
      tile_memory piece = groups.memory_of(rows);  // `groups.x` may be a copy of the first alone
      compensated_sum<wide<T>> values{0.0, 0.0};
      compensated_sum<wide<T>> squares{0.0, 0.0};
      for (index nth = 0; nth < pieces_; ++nth) {
        if (nth > 0) piece.data += x_.row_stride * size_of(x_.type);
        const pair<wide<T>> own = sums_in<true>(about, source<T>(groups, piece));
        add_exactly(values.high, values.low, own.first);
        add_exactly(squares.high, squares.low, own.second);
      }
      return pair<wide<T>>{values.high + values.low, squares.high + squares.low};
    });
  }

  // Calls work(tile) for the channels of one of a tile's groups.
  void for_each_tile_of(const tile<T>& groups, index row, function_ref<void(tile<T>&)> work) const {
    const place group = groups.at(row);
    const std::uintptr_t ahead = groups.upcoming.rows +
                                 static_cast<std::uintptr_t>(row * groups.upcoming.row_bytes) -
                                 reinterpret_cast<std::uintptr_t>(line_of(rows, group).data);
    const auto run = [&](index first, index last, const executor* split) {
      tile<T> channels(1, x_.cols);
      channels.threads = split;
      for (const index most = split != nullptr ? 1 : vec<T>::size; first < last; first += most) {
        channels.first = {group.group, group.row * group_size_ + first};
        channels.open(at_most(most, last - first));
        if (groups.upcoming.rows != 0) {
          channels.upcoming.rows =
              reinterpret_cast<std::uintptr_t>(line_of(x_, channels.first).data) + ahead;
          channels.upcoming.is_near = groups.upcoming.is_near;
          channels.upcoming.row_bytes = x_.row_stride * index{sizeof(T)};
        }
        work(channels);
      }
      if (groups.threads != nullptr || pieces_ > 1) vec<T>::fence();
    };
    groups.threads != nullptr ? parallel_for(*groups.threads, group_size_, x_.cols, run)
                              : run(0, group_size_, nullptr);
  }

 private:
  const tensor& x_;
  index group_size_;
  index pieces_;
};

inline tensor transposed(const tensor& array) {
  tensor result = array;
  result.rows = array.cols;
  result.cols = array.rows;
  result.row_stride = array.col_stride;
  result.col_stride = array.row_stride;
  return result;
}

// With channels last, a group is a run of columns in the matrix of positions x channels. This holds
// the groups of one panel, which share each pass over it.
template <class T>
class groups_as_columns {
 public:
  groups_as_columns(const tensor& positions, index sample, interval channels, index group_size)
      : positions_(positions),
        sample_(sample),
        channels_(channels),
        group_size_(group_size),
        groups_(channels.size() / group_size) {
    for (index r = 0; r * lanes < groups_; ++r) moments_[r] = {{}, 0.0, 0.0};
  }

  // Calls done(tile of groups, their moments) for each register of groups.
  SOFTNORM_NOINLINE void measure(double eps, const executor* split,
                                 function_ref<void(const tile<T>&, const moments<T>&)> done) {
    const wide<T> count = static_cast<double>(at_least<index>(group_size_ * positions_.rows, 1));
    for (int round = 0, changed = 1; changed != 0; ++round) {
      group_sums sums = {};
      for (index begin = channels_.begin; begin < channels_.end; begin += panel_width<T>)
        add_columns({begin, at_most(begin + panel_width<T>, channels_.end)}, split, sums);
      changed = 0;
      for (index r = 0; r * lanes < groups_; ++r) {
        const tile<T> some = tile_of(r);
        const auto in_lanes = [&](int power) {
          return some.by_row([&](index i) {
            return sums[power][r * lanes + i].high + sums[power][r * lanes + i].low;
          });
        };
        moments_[r].set({in_lanes(0), in_lanes(1)}, count);
        if (round < most_refinements && some.rows_where(~moments_[r].well_conditioned(eps)) != 0)
          changed |= moments_[r].improve(some.active, eps);
      }
    }
    for (index r = 0; r * lanes < groups_; ++r) {
      if (!moments_[r].about.is_identity) moments_[r].settle();
      done(tile_of(r), moments_[r]);
    }
  }

  // The moments of each channel's group.
  moments<T> of_channels(const tile<T>& channels) const {
    moments<T> m{{}, 0.0, 0.0};
    for (index row = 0; row < channels.height(); ++row) {
      const index group = (channels.first.row + row - channels_.begin) / group_size_;
      const moments<T>& from = moments_[group / lanes];
      m.about.scale.set_lane(row, from.about.scale.lane(group % lanes));
      m.about.pivot.set_lane(row, from.about.pivot.lane(group % lanes));
      m.about.is_identity &= from.about.is_identity;
      m.offset.set(row, from.offset[group % lanes]);
      m.variance.set(row, from.variance[group % lanes]);
    }
    return m;
  }

 private:
  static constexpr index lanes = vec<T>::size;
  static constexpr index registers = panel_width<T> / lanes;
  using group_sums = compensated_sum<double>[2][panel_width<T>];  // of the values and the squares
  using column_sums = pair<wide<T>>[registers];

  tile<T> tile_of(index r) const {
    tile<T> some(at_most(lanes, groups_ - r * lanes), 0);
    some.first = {sample_, channels_.begin / group_size_ + r * lanes};
    return some;
  }

  // Segments of the positions are added in order, whichever threads ran them.
  SOFTNORM_NOINLINE void add_columns(interval cols, const executor* split, group_sums& sums) const {
    const segments cut({0, positions_.rows}, most_panel_segments, task_elements / panel_width<T>);
    const auto add = [&](const column_sums& part) {
      for (index i = 0, group = (cols.begin - channels_.begin) / group_size_,
                 left = group_size_ - (cols.begin - channels_.begin) % group_size_;
           i < cols.size(); ++i) {
        add_exactly(sums[0][group].high, sums[0][group].low, part[i / lanes].first[i % lanes]);
        add_exactly(sums[1][group].high, sums[1][group].low, part[i / lanes].second[i % lanes]);
        if (--left == 0) ++group, left = group_size_;
      }
    };
    column_sums parts[most_panel_segments];
    each_task(split, cut.count, [&](index nth) { sum_segment(cut[nth], cols, parts[nth]); });
    for (index nth = 0; nth < cut.count; ++nth) add(parts[nth]);
  }

  SOFTNORM_NOINLINE void sum_segment(interval rows, interval cols, column_sums& sums) const {
    pair<vec<T>> frames[registers];
    for (index r = 0; r * lanes < cols.size(); ++r) {
      tile<T> channels(at_most(lanes, cols.size() - r * lanes), 0);
      channels.first.row = cols.begin + r * lanes;
      const scale_and_pivot<T> about =
          is_identity() ? scale_and_pivot<T>{} : of_channels(channels).about;
      frames[r] = {about.scale, -about.pivot};
    }
    column_results<both<column_sum<T>, column_sum<T, true>>, T> found(cols);
    for_each_panel_tile<T>(sample_, rows, cols, positions_.cols, [&](tile<T>& shape) {
      source<T> x(shape, positions_);
      x.materialize();
      found.add(x, shape.height(), [&](index r) {
        return [frame = frames[r]](vec<T> v) { return fma(v, frame.first, frame.second); };
      });
    });
    for (index r = 0; r < found.registers(); ++r)
      sums[r] = {found[r].first.high + found[r].first.low,
                 found[r].second.high + found[r].second.low};
  }

  bool is_identity() const {
    for (index r = 0; r * lanes < groups_; ++r) {
      if (!moments_[r].about.is_identity) return false;
    }
    return true;
  }

  const tensor& positions_;
  index sample_;
  interval channels_;
  index group_size_;
  index groups_;
  moments<T> moments_[registers];
};

SOFTNORM_END
