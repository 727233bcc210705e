// The moments of groups of channels, where each channel is a row.
#pragma once

#include <softnorm/driver/tiling.hpp>
#include <softnorm/moments/moments.hpp>
#include <softnorm/norm/channel_sums.hpp>

SOFTNORM_BEGIN_DETAIL

// With channels first, a group is a row: all of it, if its values follow each other in memory, and
// otherwise its first piece. A group has several channels or several samples, but not both.
template <class T>
class groups_as_rows {
 public:
  tensor rows;

  groups_as_rows(const tensor& x, index group_size, index samples = 1)
      : rows(x), x_(x), group_size_(group_size), pieces_(samples), apart_(x.group_stride) {
    if (group_size == 1) return;
    rows.rows /= group_size;
    rows.row_stride *= group_size;
    if (channel_arrays::is_joined(x)) {
      rows.cols *= group_size;
      if (x.cols == 1) rows.col_stride = x.row_stride;
    } else {
      pieces_ = group_size;
      apart_ = x.row_stride;
    }
  }

  SOFTNORM_NOINLINE moments<T> measure(tile<T>& groups, double eps) const {
    if (pieces_ == 1) return moments_of<true>(source<T>(groups, groups.x), eps);
    const wide<T> count = static_cast<double>(pieces_ * rows.cols);
    return moments_by(groups, count, eps, [&](const scale_and_pivot<T>& about) SOFTNORM_NOINLINE {
      tile_memory piece = groups.memory_of(rows);  // `groups.x` may be a copy of the first alone
      pair<running_lanes<T>> all;
      for (index nth = 0; nth < pieces_; ++nth) {
        if (nth > 0) piece.data += apart_ * size_of(x_.type);
        const pair<wide<T>> own = sums_in<true>(about, source<T>(groups, piece));
        all.first.add(own.first);
        all.second.add(own.second);
      }
      return pair<wide<T>>{all.first.value(), all.second.value()};
    });
  }

  // For a tile that has only a place and a height.
  moments<T> measure_at(tile<T>& groups, double eps) const {
    groups.width = rows.cols;
    groups.open(groups.height());
    groups.x = groups.memory_of(rows);
    return measure(groups, eps);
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
  index apart_;  // from one piece to the next
};

SOFTNORM_END
