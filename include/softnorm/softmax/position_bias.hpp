// Biases that depend on the distance from query to key, as a table and never as a matrix.
#pragma once

#include <softnorm/call/checks.hpp>
#include <softnorm/core/options.hpp>
#include <softnorm/driver/tiling.hpp>
#include <softnorm/pass/map_fold.hpp>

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
    exponent_step_ = -1 / static_cast<double>(regular_);
  }

  double of(index head) const {
    const index steps = head < regular_ ? 8 * (head + 1) : 8 * (head - regular_) + 4;
    return std::exp2(static_cast<double>(steps) * exponent_step_);
  }

 private:
  index regular_ = 1;
  double exponent_step_;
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

inline constexpr domain kerple_rate{0, 0x1p64, "in [0, 2^64]"};
inline constexpr domain kerple_exponent{DBL_MIN, 2, "in (0, 2]"};

struct kerple_log_kernel {
  static constexpr const char* name = "kerple_log";

  template <class T>
  static void run(const output& table, const row_value& factor, const row_value& rate) {
    checked_call call(name, "table", table, true);
    call.expect("factor", factor, non_negative<T>);
    call.expect("rate", rate, kerple_rate);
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
    call.expect("exponent", exponent, kerple_exponent);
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
distance_layout lay_out_distances(const char* name, const Table& table, index queries, index keys,
                                  index offset) {
  const index reach = table.cols / 2;
  expect_odd_width(name, table.cols);
  if (table.groups != 1 && table.rows != 1) {
    fail(name, "table must have one row for each head, but has %lld groups of %lld",
         printable(table.groups), printable(table.rows));
  }
  const bool empty = queries == 0 || keys == 0;
  if (queries < 0 || keys < 0 ||
      (!empty && (table.cols <= 0 || offset < -reach || offset > reach ||
                  queries - 1 > reach - offset || keys - 1 > reach + offset))) {
    fail(name, "%lld queries from %lld and %lld keys need more than the table's reach of %lld",
         printable(queries), printable(offset), printable(keys), printable(reach));
  }
  return {empty ? 0 : (reach - offset) * table.col_stride,
          {table.groups * table.rows, queries, keys},
          {table.groups == 1 ? table.row_stride : table.group_stride, -table.col_stride,
           table.col_stride}};
}

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// Fills a table with ALiBi's bias, -slope distance (Press et al., 2022). With H heads, a power of
/// two, head h from 0 has the slope 2^(-8 (h + 1) / H). Otherwise H is the power of two below, and
/// the heads from H on have 2^(-8 (h - H + 0.5) / H). `by_distance` turns the table into a `bias`
/// option.
/// @use A fixed position bias
/// @param table The output, heads x (2 reach + 1). Column c is for the distance |c - reach|. Each
///   row of each group counts as a head.
/// @special The middle column is 0.
/// @error Within 2 ULP.
/// @gradient None: it has no input.
template <class Array>
void alibi(Array&& table) {
  detail::kernel_for<detail::alibi_kernel>(table)(table);
}

/// Fills a table with KERPLE's logarithmic bias, -factor ln(1 + rate distance) (Chi et al., 2022).
/// `by_distance` turns the table into a `bias` option.
/// @use A learned position bias
/// @param table The output, heads x (2 reach + 1). Column c is for the distance |c - reach|.
/// @param factor At least 0. `per_row` gives each head its own.
/// @param rate In [0, 2^64].
/// @special The middle column is 0.
/// @error Within 6 ULP.
template <class Array>
void kerple_log(Array&& table, const row_value& factor, const row_value& rate) {
  detail::kernel_for<detail::kerple_log_kernel>(table)(table, factor, rate);
}

/// Fills a table with KERPLE's power bias, -factor distance^exponent (Chi et al., 2022).
/// `by_distance` turns the table into a `bias` option.
/// @use A learned position bias
/// @param table The output, heads x (2 reach + 1). Column c is for the distance |c - reach|.
/// @param factor At least 0. `per_row` gives each head its own.
/// @param exponent In (0, 2].
/// @special The middle column is 0.
/// @error Within 4 + 4 exponent ln(distance) ULP.
template <class Array>
void kerple_power(Array&& table, const row_value& factor, const row_value& exponent) {
  detail::kernel_for<detail::kerple_power_kernel>(table)(table, factor, exponent);
}

/// Views a table of biases as heads x queries x keys, with query i at position i + offset. Key j is
/// at position j, and reads the column reach + j - the query's position. Each row starts one column
/// before the last, so nothing is copied. Returns a `view` of const elements, or an `any_view` if
/// the table's type is known only at run time.
/// @use A table as the `bias` of queries at any position
/// @param table heads x (2 reach + 1), with the heads as its rows or as its groups. It must outlive
///   the result, and no key may be further than `reach` from a query.
/// @param queries The number of queries, at least 0.
/// @param keys The number of keys, at least 0.
/// @param offset The first query's position, which may be negative.
/// @special With no queries or no keys the view is empty, and any reach will do.
/// @error Exact.
template <class Array, std::enable_if_t<std::is_convertible_v<Array, operand_view>, int> = 0>
auto by_distance(Array&& table, any_integer queries, any_integer keys, any_integer offset) {
  if constexpr (detail::is_erased<Array>) {
    const operand_view all = table;
    const auto bias = detail::lay_out_distances("by_distance", all, queries, keys, offset);
    const char* first = all.data + bias.first * detail::size_of(all.type);
    return any_view(first, static_cast<dtype>(all.type), bias.shape, bias.strides);
  } else {
    const view<const detail::value_of<Array>> all = detail::view_of(table);
    const auto bias = detail::lay_out_distances("by_distance", all, queries, keys, offset);
    return decltype(all)(all.data + bias.first, bias.shape, bias.strides);
  }
}

/// Views a table of biases as heads x queries x keys, with query i at position i + keys - queries,
/// as `causal()` has it. Key j is at position j, and reads the column reach + j - the query's
/// position. Each row starts one column before the last, so nothing is copied. Returns a `view` of
/// const elements, or an `any_view` if the table's type is known only at run time.
/// @use A table as the `bias` of the latest queries
/// @param table heads x (2 reach + 1), with the heads as its rows or as its groups. It must outlive
///   the result, and no key may be further than `reach` from a query.
/// @param queries The number of queries, at least 0.
/// @param keys The number of keys, at least 0.
/// @special With no queries or no keys the view is empty, and any reach will do.
/// @error Exact.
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
