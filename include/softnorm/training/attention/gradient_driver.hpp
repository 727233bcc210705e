// Shares attention's backward pass among the threads. The dk and dv of a sequence's key head are
// sums with a term for each of its panels. A worker takes a whole key head, or if that would leave
// others idle, they each make one term and then add them in order. The bits are the same.
#pragma once

#include <softnorm/training/attention/gradient_panel.hpp>

SOFTNORM_BEGIN_DETAIL

// The panels of one key head of one sequence, which depend on its shape alone.
class key_head_panels {
 public:
  const sequence of;
  const index key_head;

  key_head_panels(const sequence& own, index head, index group, const key_cuts& packed)
      : of(own),
        key_head(head),
        cuts_(cuts_for(group * own.queries.size(), packed)),
        group_(group),
        head_parts_(divide_up(group, gradient_panel_height)),
        heads_(at_least<index>(divide_up(group, at_least<index>(head_parts_, 1)), 1)) {}

  index count() const { return head_parts_ * divide_up(of.queries.size(), queries()); }

  piece operator[](index number) const {
    return {of,
            &cuts_,
            {key_head, key_head + 1},
            nth_run(number % head_parts_, heads_, group_),
            nth_run(number / head_parts_, queries(), of.queries.size()),
            {0, of.keys},
            {0, 0},
            0};
  }

 private:
  index queries() const { return gradient_panel_height / heads_; }

  const key_cuts& cuts_;
  index group_;
  index head_parts_;
  index heads_;  // in a panel
};

template <class T>
class attention_gradient_driver {
 public:
  explicit attention_gradient_driver(attention_gradient_call<T>& call)
      : call_(call),
        sizes_(call),
        work_(call, call.o.work, gradient_workspace<T>::bytes_for(call, sizes_)),
        memory_(work_.arrays, sizes_),
        pairs_(call.sequences.pairs() * static_cast<double>(call.sequences.key_heads)),
        workers_(is_worth_sharing(call) ? sizes_.workers : 1),
        jobs_(job_count()) {}

  void run() {
    call_.dbias.start(memory_.lost_of_bias, call_.o.accumulate);
    if (!call_.o.accumulate) clear_keys_of_no_sequence();
    index light_jobs = 0;
    for (index job = 0; job < jobs_; ++job) {
      if (is_heavy(job)) {
        each_key_head(job, [&](const key_head_panels& panels) { run_together(panels); });
      } else {
        ++light_jobs;
      }
    }
    const index busy = at_most(workers_, light_jobs);
    shared_counter next(busy);
    each_task(&call_.o.executor, busy, [&](index worker) {
      for (index job = worker; job < jobs_; job = next.take()) {
        if (is_heavy(job)) continue;
        each_key_head(job, [&](const key_head_panels& panels) { run_alone(panels, worker); });
      }
    });
    for (int value = 0; value < learned_count; ++value)
      call_.dvalues[value].write(memory_.shares[value], call_.o.accumulate);
  }

 private:
  // A job is a key head of a sequence, or all those that add to the same elements of dbias.
  index job_count() const {
    const index key_heads = call_.sequences.key_heads;
    if (!call_.dbias.is_wanted()) return call_.sequences.count * key_heads;
    const index groups = call_.dbias.groups();
    return call_.q.groups > 0 && groups % call_.group == 0 ? groups / call_.group : 1;
  }

  void each_key_head(index job, function_ref<void(const key_head_panels&)> visit) const {
    const sequence_list& sequences = call_.sequences;
    const index group = call_.q.groups == 0 ? 0 : call_.group;
    const auto take = [&](index number, index head) {
      visit({sequences[number], head, group, sizes_.packed});
    };
    if (!call_.dbias.is_wanted()) return take(job / sequences.key_heads, job % sequences.key_heads);
    for (index number = 0; number < sequences.count; ++number) {
      for (index head = job; head < sequences.key_heads; head += jobs_) take(number, head);
    }
  }

  // True if it has much more than a worker's share of the call.
  bool is_heavy(index job) const {
    const double pairs = call_.dbias.is_wanted()
                             ? pairs_ / static_cast<double>(jobs_)
                             : call_.sequences[job / call_.sequences.key_heads].pairs();
    return pairs * static_cast<double>(workers_) > 1.5 * pairs_;
  }

  long_sums<T> sums_for(const key_head_panels& panels, matrix<T> room) const {
    return {room, round_up(panels.of.keys, vec<T>::size), sizes_.key_cols(), panels.count()};
  }

  SOFTNORM_NOINLINE void run_alone(const key_head_panels& panels, index worker) const {
    const gradient_memory<T> memory = memory_.workers[worker];
    long_sums<T> sums = sums_for(panels, memory.key_sums);
    for (index number = 0; number < panels.count(); ++number) {
      run_panel(panels[number], memory, sums.recent, false);
      sums.count_term(memory.extent->keys);
      add_to_dbias(memory);
    }
    write_keys(panels, sums);
  }

  SOFTNORM_NOINLINE void run_together(const key_head_panels& panels) const {
    long_sums<T> sums = sums_for(panels, memory_.shared_key_sums);
    for (index first = 0; first < panels.count(); first += workers_) {
      const index busy = at_most(workers_, panels.count() - first);
      each_task(&call_.o.executor, busy, [&](index worker) {
        const gradient_memory<T> memory = memory_.workers[worker];
        run_panel(panels[first + worker], memory, memory.key_sums, true);
      });
      interval keys = sums.uncarried();
      for (index worker = 0; worker < busy; ++worker) {
        const gradient_memory<T> memory = memory_.workers[worker];
        keys = hull(keys, memory.extent->keys);
        add_to_dbias(memory);
      }
      const long_sums<T> before = sums;
      each_task(&call_.o.executor, busy, [&](index slice) {
        const interval own{keys.begin + start_of(slice, busy, keys.size()),
                           keys.begin + start_of(slice + 1, busy, keys.size())};
        long_sums<T> after = before;
        for (index worker = 0; worker < busy; ++worker) {
          const gradient_memory<T> memory = memory_.workers[worker];
          after.add_term(memory.key_sums, memory.extent->keys, own);
        }
        if (slice == 0) sums = after;
      });
    }
    write_keys(panels, sums);
  }

  SOFTNORM_NOINLINE void run_panel(const piece& part, const gradient_memory<T>& memory,
                                   matrix<T> key_sums, bool clears) const {
    gradient_panel<T> panel(call_, sizes_, part, memory);
    const panel_extent extent = *memory.extent = panel.extent();
    if (clears) clear_rows(key_sums, extent.keys);
    panel.run(key_sums);
    for (int value = 0; value < learned_count; ++value) {
      for (index nth = 0; nth < extent.height && call_.dvalues[value].is_wanted(); ++nth) {
        const place at = memory.rows[nth].at;
        memory_.shares[value][at.group * call_.q.rows + at.row] = memory.shares[value][nth];
      }
    }
  }

  void add_to_dbias(const gradient_memory<T>& memory) const {
    for (index nth = 0; nth < memory.extent->height && call_.dbias.is_wanted(); ++nth)
      call_.dbias.add(memory.rows[nth], memory.dweights[nth]);
  }

  SOFTNORM_NOINLINE void write_keys(const key_head_panels& panels, const long_sums<T>& sums) const {
    const index keys = panels.of.keys;
    const place first{panels.key_head, panels.of.first_key};
    const matrix<T> all = sums.finish(keys);
    write_sums(all, keys, call_.dk, first, call_.o.accumulate);
    write_sums(all.from(0, sizes_.depth), keys, call_.dv, first, call_.o.accumulate);
  }

  // A packed batch need not start at the first row of k, or end at its last.
  void clear_keys_of_no_sequence() const {
    const sequence_list& sequences = call_.sequences;
    const auto clear = [&](interval rows) {
      for (index head = 0; head < sequences.key_heads; ++head) {
        for (index row = rows.begin; row < rows.end; ++row) {
          fill_line(line_of(call_.dk, {head, row}), call_.dk.cols, T{0});
          fill_line(line_of(call_.dv, {head, row}), call_.dv.cols, T{0});
        }
      }
    };
    if (sequences.count == 0) return clear({0, call_.k.rows});
    const sequence last = sequences[sequences.count - 1];
    clear({0, sequences[0].first_key});
    clear({last.first_key + last.keys, call_.k.rows});
  }

  attention_gradient_call<T>& call_;
  gradient_sizes<T> sizes_;
  work_memory work_;
  gradient_workspace<T> memory_;
  double pairs_;  // of a query and a key, over all key heads
  index workers_;
  index jobs_;
};

SOFTNORM_END
