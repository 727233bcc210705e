// Scores along an axis that is not the last, with neighbouring rows in the lanes of a register.
#pragma once

#include <softnorm/row/exponentials.hpp>
#include <softnorm/row/panel.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
bool has_only_scale(const score_call<T>& call) {
  const score_options& o = call.options();
  return is_constant(o.scale) && o.softcap == 0 && !o.bias.present() && !o.keep.present() &&
         !is_given(o.range) && !is_given(o.sink);
}

inline bool lies_across(const tensor& array) {
  return array.row_stride == 1 && array.cols > 1 && array.col_stride != 1;
}

// A panel of scores whose tops are all moderate.
template <class T>
struct score_panel {
  panel<T>& z;
  place at;  // of the first lane
  index lanes;
  vec<T> tops[panel<T>::most_registers];

  // Writes make(r)(z) to the rows of y.
  template <class Make>
  void write(const tensor& y, const Make& make) {
    z.map(make,
          [&](index col, const T* values) { write_line(values, lanes, column_of(y, at, col)); });
  }

  // Finds ln sum e^(z - top) for each lane, as log_sum does for a row.
  void log_sums(const score_call<T>& call, vec<T>* excess) {
    typename log_sum<T>::reducer sums[panel<T>::most_registers];
    z.fold(sums, [&](index r) { return log_sum<T>::terms(tops[r]); });
    for (index r = 0; r < z.registers(); ++r) {
      excess[r] = log_sum<T>::excess_of(tops[r], sums[r].first.lanes(), sums[r].second.lanes());
    }
    if (!call.wants_logsumexp()) return;
    T values[panel<T>::most_lanes];
    for (index r = 0; r < z.registers(); ++r)
      (tops[r] + excess[r]).store(values + r * vec<T>::size);
    write_line(values, lanes, column_of(call.logsumexp(), at, 0));
  }
};

template <class T>
SOFTNORM_NOINLINE bool try_panel(const score_call<T>& call, place at, index lanes,
                                 function_ref<void(score_panel<T>&)> work) {
  const auto scale = static_cast<T>(value_at(call.options().scale, at, 0));
  const auto read = [&](index col, T* to) {
    const line from = column_of(call.x(), at, col);
    // The hardware does not follow so many short streams, so the next panel is asked for here.
    prefetch_after<T>(from, lanes);
    if (call.has_rows()) prefetch_after<T>(column_of(call.y(), at, col), lanes);
    reduce_arrays<no_reduction>(
        lanes, writer<T>{to}, [=](vec<T> v) { return v * scale; }, borrow_line(from, lanes, to));
  };
  panel<T> z(lanes, call.x().cols, read);
  greatest<T> peaks[panel<T>::most_registers];
  z.fold(peaks, [](index /*r*/) { return unchanged; });
  score_panel<T> scores{z, at, lanes, {}};
  for (index r = 0; r < z.registers(); ++r) {
    scores.tops[r] = peaks[r].lanes();
    if (any(~(abs(scores.tops[r]) < moderate<T>))) return false;
  }
  work(scores);
  return true;
}

// Calls work() for each panel of a call that has only a scale, and careful() for each row of a
// panel that needs care.
template <class T>
void each_panel(const score_call<T>& call, function_ref<void(score_panel<T>&)> work,
                typename score_call<T>::row_work careful) {
  const tensor& x = call.x();
  const index width = panel<T>::lanes_for(x.cols);
  const index in_group = divide_up(x.rows, width);
  share_out(call.options().executor, x.groups * in_group, lesser(width * x.cols, 2 * task_elements),
            [&](index first, index last, const executor* /*split*/) {
              for (; first < last; ++first) {
                const place at{first / in_group, first % in_group * width};
                const index lanes = lesser(width, x.rows - at.row);
                if (try_panel(call, at, lanes, work)) continue;
                for (index lane = 0; lane < lanes; ++lane)
                  call.one_row({at.group, at.row + lane}, nullptr, careful);
              }
            });
}

SOFTNORM_END
