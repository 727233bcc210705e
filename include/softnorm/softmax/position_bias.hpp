// Biases that depend on the distance from query to key, as a table and never as a matrix.
#pragma once

#include <softnorm/call/checks.hpp>
#include <softnorm/core/options.hpp>
#include <softnorm/engine/driver.hpp>

SOFTNORM_BEGIN_DETAIL

inline void expect_odd_width(const char* name, index cols) {
  if (cols % 2 == 0 && cols != 0)
    fail(name, "table must have 2 reach + 1 columns, but has %lld", printable(cols));
}

// Calls write(tile, the offset of its first column from the middle one) for each tile of the table.
template <class T>
void write_by_distance(const checked_call& call, function_ref<void(tile<T>&, index)> write) {
  const tensor& table = call.x();
  expect_odd_width(call.kernel(), table.cols);
  if (table.cols == 0) return;
  for_each_tile<T>({table, &table}, this_thread,
                   [&](tile<T>& shape) { write(shape, -(table.cols / 2)); });
}

// A geometric series over the largest power of two of the heads; the rest fall between its terms.
class alibi_slopes {
 public:
  explicit alibi_slopes(index heads) {
    while (2 * regular_ <= heads) regular_ *= 2;
    eighth_ = -1 / static_cast<double>(regular_);
  }

  double of(index head) const {
    const index eighths = head < regular_ ? 8 * (head + 1) : 8 * (head - regular_) + 4;
    return std::exp2(static_cast<double>(eighths) * eighth_);
  }

 private:
  index regular_ = 1;
  double eighth_;
};

struct alibi_kernel {
  static constexpr const char* name = "alibi";

  template <class T>
  static void run(const output& table) {
    const checked_call call(name, "table", table, true);
    const alibi_slopes slopes(call.row_count());
    write_by_distance<T>(call, [&](tile<T>& shape, index first) {
      const wide<T> own = shape.by_row([&](index row) {
        return slopes.of(shape.at(row).group * table.rows + shape.at(row).row);
      });
      map_columns(
          shape, first, [](vec<T> offset, vec<T> by) { return abs(offset) * by; }, -own.rounded());
    });
  }
};

struct kerple_log_kernel {
  static constexpr const char* name = "kerple_log";

  template <class T>
  static void run(const output& table, const row_value& factor, const row_value& rate) {
    checked_call call(name, "table", table, true);
    call.expect("factor", factor, non_negative<T>);
    call.expect("rate", rate, {0, 0x1p64, "in [0, 2^64]"});
    write_by_distance<T>(call, [&](tile<T>& shape, index first) {
      const auto bias = [](vec<T> offset, vec<T> by, vec<T> a) {
        return log1p(abs(offset) * a) * by;
      };
      map_columns(shape, first, bias, -rounded_for(factor, shape, table.rows),
                  rounded_for(rate, shape, table.rows));
    });
  }
};

struct kerple_power_kernel {
  static constexpr const char* name = "kerple_power";

  template <class T>
  static void run(const output& table, const row_value& factor, const row_value& exponent) {
    checked_call call(name, "table", table, true);
    call.expect("factor", factor, non_negative<T>);
    call.expect("exponent", exponent, {DBL_MIN, 2, "in (0, 2]"});
    write_by_distance<T>(call, [&](tile<T>& shape, index first) {
      const auto bias = [](vec<T> offset, vec<T> by, vec<T> p) {
        return zero_where(offset == T{0}, exp_bounded(log_normal(at_least(abs(offset), 1)) * p)) *
               by;
      };
      map_columns(shape, first, bias, -rounded_for(factor, shape, table.rows),
                  rounded_for(exponent, shape, table.rows));
    });
  }
};

// Where `by_distance` starts in a table, in elements, and how it goes on.
struct distance_layout {
  index first;
  index_triple shape;
  index_triple strides;
};

template <class Table>
distance_layout lay_out_distances(const Table& table, index queries, index keys, index offset) {
  const index reach = table.cols / 2;
  expect_odd_width("by_distance", table.cols);
  if (table.groups != 1 && table.rows != 1) {
    fail("by_distance", "table must have one row for each head, but has %lld groups of %lld",
         printable(table.groups), printable(table.rows));
  }
  const bool empty = queries == 0 || keys == 0;
  if (queries < 0 || keys < 0 ||
      (!empty && (table.cols <= 0 || offset < -reach || offset > reach ||
                  queries - 1 > reach - offset || keys - 1 > reach + offset))) {
    fail("by_distance",
         "%lld queries from %lld and %lld keys need more than the table's reach of %lld",
         printable(queries), printable(offset), printable(keys), printable(reach));
  }
  return {empty ? 0 : (reach - offset) * table.col_stride,
          {table.groups * table.rows, queries, keys},
          {table.groups == 1 ? table.row_stride : table.group_stride, -table.col_stride,
           table.col_stride}};
}

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// Fills a table of heads x (2 reach + 1) with ALiBi's bias (Press et al., 2022): column c holds
/// -slope |c - reach|. Within 2 ULP. `by_distance` makes a bias operand of it.
template <class Array>
void alibi(Array&& table) {
  detail::kernel_for<detail::alibi_kernel>(table)(table);
}

/// The same table with KERPLE's -factor ln(1 + rate distance) (Chi et al., 2022). Within 6 ULP.
template <class Array>
void kerple_log(Array&& table, const row_value& factor, const row_value& rate) {
  detail::kernel_for<detail::kerple_log_kernel>(table)(table, factor, rate);
}

/// The same table with KERPLE's -factor distance^exponent. Within 4 + 4 exponent ln(distance) ULP.
template <class Array>
void kerple_power(Array&& table, const row_value& factor, const row_value& exponent) {
  detail::kernel_for<detail::kerple_power_kernel>(table)(table, factor, exponent);
}

/// The heads x queries x keys bias that a table holds, where query i is at position i + offset.
/// Each row starts one column before the last, so nothing is copied. The result is a `view` of
/// const elements, or an `any_view` if the table's type is known only at run time.
template <class Array, std::enable_if_t<std::is_convertible_v<Array, operand_view>, int> = 0>
auto by_distance(Array&& table, any_integer queries, any_integer keys, any_integer offset) {
  if constexpr (detail::is_erased<Array>) {
    const operand_view all = table;
    const auto bias = detail::lay_out_distances(all, queries, keys, offset);
    const char* first = all.data + bias.first * detail::size_of(all.type);
    return any_view(first, static_cast<dtype>(all.type), bias.shape, bias.strides);
  } else {
    const view<const detail::value_of<Array>> all = detail::view_of(table);
    const auto bias = detail::lay_out_distances(all, queries, keys, offset);
    return decltype(all)(all.data + bias.first, bias.shape, bias.strides);
  }
}

/// The same with the queries at the last positions, as `causal()` has them.
template <class Array, std::enable_if_t<std::is_convertible_v<Array, operand_view>, int> = 0>
auto by_distance(Array&& table, any_integer queries, any_integer keys) {
  return by_distance(table, queries, keys, queries < 0 || keys < 0 ? 0 : keys - queries);
}

// clang-format off
template <class Array, std::enable_if_t<!std::is_convertible_v<Array, operand_view>, int> = 0>
SOFTNORM_MISTAKE(any_view by_distance(Array&&, any_integer, any_integer, any_integer = 0), "the bias refers to the table: pass a named array, or sn::rows(p, heads, cols)");
// clang-format on

SOFTNORM_END

SOFTNORM_EXPORT(alibi_kernel)
SOFTNORM_EXPORT(kerple_log_kernel)
SOFTNORM_EXPORT(kerple_power_kernel)
