// Takes each panel through its steps. A worker does them all for its panel, or if the workers share
// the keys, each step is a round of its own. Either way the same sums are merged in the same order.
#pragma once

#include <softnorm/attention/streaming.hpp>
#include <softnorm/attention/whole_rows.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
class attention_driver {
 public:
  explicit attention_driver(attention_call<T>& call)
      : call_(call), sizes_(call, call.o.work.present()), memory_(call, sizes_) {}

  void run() const {
    if (sizes_.rows == 0) return;
    const piece_plan<T> plan(call_, sizes_);
    plan.splits_keys ? run_in_rounds(plan) : run_by_panels(plan);
  }

 private:
  // Calls step(panel, worker) for each piece.
  void each_panel(const piece_plan<T>& plan, bool by_segments,
                  function_ref<void(panel<T>&, index)> step) const {
    plan.run(by_segments, [&](const piece& part, index worker) {
      panel<T> rows(call_, part, memory_.of_worker(worker));
      step(rows, worker);
    });
  }

  // Writes a panel's result, given the sums of each of its segments.
  void merge(const panel<T>& rows, function_ref<matrix<T>(interval)> sums_of) const {
    panel_totals<T> totals(rows, sizes_);
    matrix<T> last{};
    each_cut(rows.span, rows.part.cuts->segment, [&](interval keys) {
      if (last.data != nullptr) totals.add(last);
      last = sums_of(keys);
    });
    if (last.data == nullptr) last = cleared(rows.memory.sums, rows);
    totals.write(last, call_.streams() && streamed_weighting<T>::divides(call_));
  }

  matrix<T> cleared(matrix<T> sums, const panel<T>& rows) const {
    clear_sums(sums, rows.height, sizes_.summed_cols());
    return sums;
  }

  void run_by_panels(const piece_plan<T>& plan) const {
    each_panel(plan, false, [&](panel<T>& rows, index worker) {
      const matrix<T> sums = rows.memory.sums;
      if (call_.streams()) {
        const streamed_weighting<T> stream(rows);
        return merge(rows, [&](interval keys) {
          stream.add_segment(keys, cleared(sums, rows), sizes_.summed_cols());
          return sums;
        });
      }
      const whole_rows<T> held(rows, {memory_.scores(worker), plan.score_pitch});
      held.score();
      held.weigh();
      merge(rows, [&](interval keys) {
        held.add_segment(keys, cleared(sums, rows));
        return sums;
      });
    });
  }

  void run_in_rounds(piece_plan<T> plan) const {
    const auto held = [&](panel<T>& rows) {
      const matrix<T> scores{memory_.scores(0), plan.score_pitch};
      return whole_rows<T>(rows, scores.from(rows.part.first_row));
    };
    const auto sums_of = [&](const panel<T>& rows, interval keys) {
      return memory_.sums(rows.part.first_row, keys.begin / rows.part.cuts->segment);
    };
    if (!call_.streams()) {
      each_panel(plan, true, [&](panel<T>& rows, index) { held(rows).score(); });
      each_panel(plan, false, [&](panel<T>& rows, index) { held(rows).weigh(); });
    }
    each_panel(plan, true, [&](panel<T>& rows, index) {
      const matrix<T> sums = cleared(sums_of(rows, rows.part.keys), rows);
      if (rows.span.size() == 0) return;
      if (call_.streams()) {
        streamed_weighting<T>(rows).add_segment(rows.span, sums, sizes_.summed_cols());
      } else {
        held(rows).add_segment(rows.span, sums);
      }
    });
    plan.slice_columns();
    each_panel(plan, false, [&](panel<T>& rows, index) {
      merge(rows, [&](interval keys) { return sums_of(rows, keys); });
    });
  }

  const attention_call<T>& call_;
  attention_sizes<T> sizes_;
  workspace<T> memory_;
};

SOFTNORM_END
