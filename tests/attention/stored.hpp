// A problem put in memory, in any types, layouts and pages, and the calls on it.
#pragma once

#include <deque>

#include "problem.hpp"

namespace test::attention {

enum class batching { single, packed, paged, paged_by_head };

// The keys of a packed batch do not start at the first row.
inline constexpr int64_t rows_before_packed = 2;

struct storage {
  format types[4];  // of q, k, v and out
  layout orders[4] = {};
  batching batch = batching::single;
  int64_t page_size = 16;
  format mask_type = types[0];
  layout mask_order = layout::dense;
  bool packs_flags = false;

  explicit storage(format all) : types{all, all, all, all} {}
};

storage any_storage(const problem& p, chooser& choose);

struct result {
  reals out;
  reals logsumexp;

  // NaN counts as equal to NaN, and 0 differs from -0.
  bool operator==(const result& other) const;
};

class stored_problem {
 public:
  sn::attention_options options;

  // The slots of k and v that belong to no sequence hold NaN, and a table's unused entries -1.
  stored_problem(const problem& p, const storage& how);

  void call(const sn::weighting& weights, const sn::executor& threads = {});
  std::size_t work_size(const sn::weighting& weights) const;

  // What the calls since the last `take` wrote.
  result take();

  result run(const sn::weighting& weights, const sn::executor& threads = {}) {
    call(weights, threads);
    return take();
  }

 protected:
  array& put(const cube& values, format type, layout order);

  const problem& p_;
  std::deque<array> arrays_;
  array* q_;
  array* k_ = nullptr;
  array* v_ = nullptr;
  array* out_;
  array* logsumexp_;

 private:
  void put_cache(const storage& how);
  void put_masks(const storage& how);
  void put_range();

  std::vector<std::int32_t> query_starts_{0};
  std::vector<int64_t> key_starts_{rows_before_packed};
  std::vector<std::uint32_t> key_counts_;
  std::vector<std::int32_t> table_;
  std::vector<std::uint32_t> words_;
};

// What is wrong with a result, or nothing.
std::string fault_in(const result& got, const answer& want, const problem& p, const storage& how);

}  // namespace test::attention
