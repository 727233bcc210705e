// The sequences of a batch: checks their starts and pages, and finds their queries and keys.
#pragma once

#include <softnorm/attention/options.hpp>
#include <softnorm/call/checks.hpp>

SOFTNORM_BEGIN_DETAIL

struct sequence {
  index number;
  interval queries;  // rows of q
  index keys;        // how many
  index first_key;   // its row, unless the keys lie in pages

  double pairs() const { return static_cast<double>(queries.size()) * static_cast<double>(keys); }
};

class sequence_list {
 public:
  index count = 1;
  index key_heads;
  index longest;   // the most keys that a sequence has
  index capacity;  // the most that one could have, by the shapes alone

  SOFTNORM_NOINLINE sequence_list(checked_call& call, const batch& given, const tensor& k)
      : key_heads(k.groups),
        longest(k.rows),
        capacity(k.rows),
        kind_(given.detail_kind),
        queries_(call.x().rows),
        table_(given.detail_table) {
    if (kind_ == batch_kind::single) return;
    query_starts_ = checked_list(call, "query_starts", given.detail_query_starts);
    count = check_starts(call, "query_starts", query_starts_, "q", queries_) - 1;
    if (entry(query_starts_, 0) != 0 || entry(query_starts_, count) != queries_) {
      fail(call.kernel(),
           "query_starts must run from 0 to q's %lld rows, but run from %lld to %lld",
           printable(queries_), printable(entry(query_starts_, 0)),
           printable(entry(query_starts_, count)));
    }
    const char* name = is_paged() ? "key_counts" : "key_starts";
    keys_ = checked_list(call, name, given.detail_keys);
    if (const index wanted = is_paged() ? count : count + 1; keys_.cols != wanted) {
      fail(call.kernel(), "%s has %lld values, but %lld sequences need %lld", name,
           printable(keys_.cols), printable(count), printable(wanted));
    }
    if (is_paged()) {
      check_pool(call, given.detail_size, k);
      check_pages(call, k);
    } else {
      check_starts(call, name, keys_, "k", k.rows);
    }
    longest = 0;
    for (index number = 0; number < count; ++number)
      longest = at_least(longest, (*this)[number].keys);
  }

  sequence operator[](index number) const {
    if (kind_ == batch_kind::single) return {0, {0, queries_}, longest, 0};
    const interval queries{entry(query_starts_, number), entry(query_starts_, number + 1)};
    const index given = entry(keys_, number);
    if (is_paged()) return {number, queries, given, 0};
    return {number, queries, entry(keys_, number + 1) - given, given};
  }

  // Of a query and a key of the same sequence.
  double pairs() const {
    double all = 0;
    for (index number = 0; number < count; ++number) all += (*this)[number].pairs();
    return all;
  }

  // Calls visit(the place in k and v, some keys) for each run of `keys` that lies in adjacent rows.
  template <class Visit>
  SOFTNORM_INLINE void each_run(const sequence& of, index head, interval keys,
                                const Visit& visit) const {
    if (!is_paged()) return visit(place{head, of.first_key + keys.begin}, keys);
    const line pages = line_of(table_, {0, of.number});
    index slot = keys.begin / page_size_;
    for (index key = keys.begin; key < keys.end; key = ++slot * page_size_) {
      const index page = pages.column(slot);
      const index within = key - slot * page_size_;
      visit(kind_ == batch_kind::paged ? place{head, page * page_size_ + within}
                                       : place{page * key_heads + head, within},
            interval{key, at_most(keys.end, (slot + 1) * page_size_)});
    }
  }

 private:
  bool is_paged() const { return kind_ >= batch_kind::paged; }

  static index entry(const tensor& list, index nth) { return line_of(list, {}).column(nth); }

  static void expect_integers(checked_call& call, const char* name, const tensor& array) {
    call.keeps(name, array, contents::numbers);
    if (!is_integer(array.type) || array.type == element::boolean)
      fail(call.kernel(), "%s is %s, but must be integers", name, name_of(array.type));
  }

  static tensor checked_list(checked_call& call, const char* name, const tensor& given) {
    expect_integers(call, name, given);
    tensor list = given;
    if (!flatten(list)) fail(call.kernel(), "%s must be evenly spaced in memory", name);
    return list;
  }

  // Returns their number.
  static index check_starts(const checked_call& call, const char* name, const tensor& starts,
                            const char* array, index rows) {
    if (starts.cols == 0) fail(call.kernel(), "%s is empty, but must hold the last end too", name);
    double before = 0;
    for (index nth = 0; nth < starts.cols; ++nth) {
      const double start = line_of(starts, {}).get(nth);
      if (start < before || start > static_cast<double>(rows)) {
        fail(call.kernel(),
             "%s must not decrease, and must be from 0 to %s's %lld rows, but %s[%lld] is %.0f",
             name, array, printable(rows), name, printable(nth), start);
      }
      before = start;
    }
    return starts.cols;
  }

  void check_pool(checked_call& call, index size, const tensor& k) {
    if (kind_ == batch_kind::paged) {
      call.expect("page_size", static_cast<double>(size), {1, 0x1p60, "at least 1"});
      page_size_ = size;
    } else {
      if (size < 1 || k.groups % size != 0) {
        fail(call.kernel(), "key_heads is %lld, but must divide k's %lld groups", printable(size),
             printable(k.groups));
      }
      key_heads = size;
      page_size_ = k.rows;
    }
    expect_integers(call, "table", table_);
    call.expect_shape("table", table_, 1, count, table_.cols);
    const double places =
        static_cast<double>(table_.cols) * static_cast<double>(at_most(page_size_, k.rows));
    capacity = static_cast<index>(at_most(places, 0x1p60));
  }

  // Only the entries that will be read, since a table's unused ones may hold anything.
  void check_pages(const checked_call& call, const tensor& k) const {
    const auto size = static_cast<double>(page_size_);
    const index pool = kind_ == batch_kind::paged ? k.rows : k.groups / key_heads * k.rows;
    for (index number = 0; number < count; ++number) {
      const double keys = line_of(keys_, {}).get(number);
      if (keys < 0 || keys > static_cast<double>(capacity)) {
        fail(call.kernel(), "key_counts[%lld] is %.0f, but a row of the table holds 0 to %lld keys",
             printable(number), keys, printable(capacity));
      }
      if ((*this)[number].queries.size() == 0) continue;
      const line pages = line_of(table_, {0, number});
      for (index slot = 0; static_cast<double>(slot) * size < keys; ++slot) {
        const double page = pages.get(slot);
        const double used = at_most(size, keys - static_cast<double>(slot) * size);
        if (page >= 0 && page * size + used <= static_cast<double>(pool)) continue;
        fail(call.kernel(), "table[%lld][%lld] is page %.0f, but k holds %lld pages of %lld keys",
             printable(number), printable(slot), page, printable(pool / page_size_),
             printable(page_size_));
      }
    }
  }

  batch_kind kind_;
  index queries_;
  index page_size_ = 0;
  tensor query_starts_;
  tensor keys_;
  const tensor& table_;
};

SOFTNORM_END
