// Validation of a call's arguments, all of which happens before anything is written.
#pragma once

#include <softnorm/call/domain.hpp>
#include <softnorm/call/overlap.hpp>
#include <softnorm/core/executor.hpp>
#include <softnorm/core/range.hpp>

SOFTNORM_BEGIN_DETAIL

// What the elements of an array must be. `values` are reals, or an 8-bit view.
enum class contents { reals, values, flags, indices, numbers };

class checked_call {
 public:
  // `x` sets the call's shape and compute type. It is an output if the kernel has no input. `kind`
  // is for it and for the other arrays of its shape.
  SOFTNORM_INLINE checked_call(const char* kernel, const char* name, const tensor& x,
                               bool written = false, contents kind = contents::reals)
      : kernel_(kernel), x_name_(name), x_(x), kind_(kind), types_(types_for(kind)) {
    admit_like_x(name, x, written ? role::full_output : role::input);
  }

  checked_call(const checked_call&) = delete;
  checked_call& operator=(const checked_call&) = delete;

  const char* kernel() const { return kernel_; }
  const tensor& x() const { return x_; }
  index row_count() const { return x_.groups * x_.rows; }

  // True if the output is also one of the inputs admitted so far.
  bool overwrites_input() const { return in_place_; }

  // An input of x's shape.
  void reads(const char* name, const tensor& array) {
    expect_shape(name, array, x_.groups, x_.rows, x_.cols);
    admit_like_x(name, array, role::input);
  }

  // An output of x's shape.
  SOFTNORM_INLINE void writes(const char* name, const tensor& array) {
    expect_shape(name, array, x_.groups, x_.rows, x_.cols);
    admit_like_x(name, array, role::full_output);
  }

  // An output that is written before the operands are read. It may be x, or what `reads` admits.
  void writes_early(const char* name, const tensor& array) {
    expect_shape(name, array, x_.groups, x_.rows, x_.cols);
    writes_early_in_any_shape(name, array);
  }
  void writes_early_in_any_shape(const char* name, const tensor& array) {
    admit_like_x(name, array, role::early_output);
  }

  // An input of any shape, which no output may replace.
  void keeps(const char* name, const tensor& array, contents kind = contents::reals) {
    admit(name, array, kind, role::kept);
  }

  // An optional input in which each dimension is x's or 1, or whose groups repeat. Only an output
  // that `writes` admits after it may take its place.
  SOFTNORM_INLINE void broadcasts(const char* name, const tensor& array,
                                  contents kind = contents::reals) {
    if (!array.present()) return;
    expect_rows_of(name, array, x_.cols);
    admit(name, array, kind, role::operand);
  }

  // An input with `length` numbers for each row. It is read in another order than x is written, so
  // it cannot be an output too.
  void reads_lists(const char* name, const tensor& array, index length) {
    expect_rows_of(name, array, length);
    keeps(name, array, contents::numbers);
  }

  // Rows of `length` for x's rows, where a dimension of size 1 broadcasts.
  SOFTNORM_INLINE void expect_rows_of(const char* name, const tensor& array, index length) const {
    if (array.groups == 1 && array.rows == 1 && array.cols == length) return;
    expect_broadcast(name, array, length);
  }

  // The number of entries that repeat through the groups.
  SOFTNORM_NOINLINE void expect_period(const char* name, index count) const {
    if (x_.groups != 0 && (count == 0 || x_.groups % count != 0)) {
      fail(kernel_, "%s repeats %lld entries, which does not divide the %lld groups of %s", name,
           printable(count), printable(x_.groups), x_name_);
    }
  }

  // For an array whose groups have a meaning of their own.
  SOFTNORM_INLINE void refuse_repeating(const char* name, const tensor& array) const {
    if (array.repeats)
      fail(kernel_, "%s cannot be repeating: only an operand or a row value can", name);
  }

  // An output with `width` values for each row. Returns it as groups x rows x width.
  tensor writes_each_row(const char* name, const tensor& array, index width = 1,
                         contents kind = contents::reals) {
    admit(name, array, kind, role::output);
    return shaped(name, array, x_.groups, x_.rows, width);
  }

  // The same for an output that may be absent.
  tensor may_write_each_row(const char* name, const tensor& array, index width = 1) {
    return array.present() ? writes_each_row(name, array, width) : array;
  }

  // For an input that `broadcasts` would let be absent.
  SOFTNORM_INLINE void needs(const char* name, const tensor& array) const {
    if (!array.present()) fail(kernel_, "%s is absent", name);
  }

  // The k of an array for the k best of each row: its width, or 1 if it is one row for them all.
  index best_count(const tensor& array) const {
    return array.groups == 1 && array.rows == 1 && row_count() != 1 ? 1 : array.cols;
  }

  tensor writes_best(const char* name, const tensor& array, contents kind) {
    return writes_each_row(name, array, best_count(array), kind);
  }

  // An array of any shape, whose size the kernel checks itself. As an input it is an operand.
  void uses(const char* name, const tensor& array, bool written, contents kind = contents::reals) {
    admit(name, array, kind, written ? role::output : role::operand);
  }

  // `array` as groups x rows x width; with a width of 1 it may also be one row of all the values.
  tensor shaped(const char* name, tensor array, index groups, index rows, index width) const {
    if (width == 1 && array.groups == 1 && array.rows == 1 && array.cols == groups * rows) {
      array.groups = groups;
      array.rows = rows;
      array.cols = 1;
      array.row_stride = array.col_stride;
      array.group_stride = rows * array.col_stride;
    }
    expect_shape(name, array, groups, rows, width);
    return array;
  }

  SOFTNORM_INLINE void expect(const char* name, double value, const domain& allowed) const {
    if (!allowed.holds(value)) fail_value(name, value, allowed);
  }

  // The value of one row, group or channel, as `unit` says.
  SOFTNORM_INLINE void expect(const char* name, double value, const domain& allowed,
                              const char* unit, index number) const {
    if (!allowed.holds(value)) fail_value(name, value, allowed, unit, number);
  }

  template <class Value, require<std::is_same_v<Value, row_value>> = 0>
  SOFTNORM_INLINE void expect(const char* name, const Value& value, const domain& allowed) {
    if (is_constant(value)) return expect(name, value.detail_constant, allowed);
    expect_array(name, value, allowed);
  }

  // A row value that may hold anything, as what a kernel reported may.
  SOFTNORM_NOINLINE void expect_count(const char* name, const row_value& value) {
    if (!is_given(value)) fail(kernel_, "%s has no value", name);
    if (is_constant(value)) return;
    const index count = value.detail_count;
    const bool by_group = value.detail_spread == spread::per_group;
    if (value.detail_spread == spread::repeating) {
      expect_period(name, count);
    } else if (by_group ? count != x_.groups : count != x_.rows && count != row_count()) {
      fail(kernel_, "%s has %lld values per_%s, but %s has %lld groups of %lld rows", name,
           printable(count), by_group ? "group" : "row", x_name_, printable(x_.groups),
           printable(x_.rows));
    }
    if (!is_number(value.detail_type)) fail_type(name, array_of(value), contents::numbers);
    admit_any_layout(name, array_of(value), role::kept, &value);
  }

  SOFTNORM_NOINLINE void expect_range(const range& cols) {
    if (cols.detail_kind == range_kind::between) {
      expect("the range's begin", cols.detail_first, whole_number);
      expect("the range's end", cols.detail_second, whole_number);
      return;
    }
    if (is_given(cols.detail_first)) expect("the range's size", cols.detail_first, natural);
    if (is_given(cols.detail_second))
      expect("the range's offset", cols.detail_second, whole_number);
  }

  // Column numbers of x, one for each row. Returns them as groups x rows x 1.
  tensor expect_targets(const tensor& targets) {
    return expect_columns("targets", targets, x_.groups, x_.rows);
  }

  tensor expect_columns(const char* name, const tensor& array, index groups, index rows) {
    keeps(name, array, contents::numbers);
    const tensor result = shaped(name, array, groups, rows, 1);
    expect_each(name, result, integers_in(0, x_.cols));
    return result;
  }

  // Every value of an array whose rows are x's.
  SOFTNORM_NOINLINE void expect_each(const char* name, const tensor& array,
                                     const domain& allowed) const {
    for (index group = 0; group < array.groups; ++group) {
      for (index row = 0; row < array.rows; ++row) {
        const line values = line_of(array, {group, row});
        for (index col = 0; col < array.cols; ++col) {
          const double value = values.get(col);
          if (allowed.holds(value)) continue;
          fail_value(name, value, allowed, "row", row, array.groups > 1 ? group : -1);
        }
      }
    }
  }

  SOFTNORM_INLINE void refuse(const char* name, bool given) const {
    if (given) fail(kernel_, "the option %s has no meaning for this kernel", name);
  }

  SOFTNORM_INLINE void expect_shape(const char* name, const tensor& array, index groups, index rows,
                                    index cols) const {
    if (array.groups != groups || array.rows != rows || array.cols != cols) {
      fail_shape(name, array, groups, rows, cols);
    }
  }

 private:
  static constexpr int most_arguments = 28;

  // clang-format off
  enum class role { kept, input, operand, scales, output, computed_scales, early_output, full_output };
  // clang-format on

  static SOFTNORM_INLINE bool is_written(role use) { return use >= role::output; }

  // True if an output may have the very elements of an input. Each is read before it is written.
  static SOFTNORM_INLINE bool may_replace(role written, role read) {
    if (read == role::input) return written >= role::early_output;
    if (read == role::operand) return written == role::full_output;
    return read == role::scales && written == role::computed_scales;
  }

  struct argument {
    footprint bytes;
    const char* name;
    const tensor* array;  // null for a row value
    role use;
    const row_value* value;  // only for a row value
    index block;             // only for scales: how many columns share each
  };

  // True if an integer type holds each column of x, and -1 or what it wraps to.
  bool holds_columns(element type) const {
    if (!is_integer(type) || type == element::boolean) return false;
    if (size_of(type) == 8) return true;
    const index values = index{1} << (8 * size_of(type));
    return x_.cols <= (type >= element::i8 ? values / 2 : values - 1);
  }

  // A bit for each element type that an array of this kind may have, but for `indices`.
  SOFTNORM_INLINE unsigned types_for(contents kind) const {
    constexpr auto from_to = [](element first, element last) {
      return (2U << static_cast<unsigned>(last)) - (1U << static_cast<unsigned>(first));
    };
    if (kind == contents::flags)
      return from_to(element::u8, element::boolean) | from_to(element::bits, element::bits);
    if (kind == contents::numbers) return from_to(element::f32, element::long_double);
    if (x_.type == element::f64) return from_to(element::f64, element::f64);
    return from_to(element::f32, element::f32) | from_to(element::f16, element::bf16) |
           (kind == contents::values ? from_to(element::quantized, element::q8_0) : 0);
  }

  SOFTNORM_INLINE bool fits(element type, contents kind) const {
    return kind == contents::indices ? holds_columns(type)
                                     : (types_for(kind) >> static_cast<unsigned>(type) & 1U) != 0;
  }

  SOFTNORM_NOINLINE void expect_broadcast(const char* name, const tensor& array,
                                          index length) const {
    if (array.repeats) expect_period(name, array.groups);
    expect_shape(name, array, array.groups == 1 || array.repeats ? array.groups : x_.groups,
                 array.rows == 1 ? 1 : x_.rows, array.cols == 1 ? 1 : length);
  }

  SOFTNORM_INLINE void admit(const char* name, const tensor& array, contents kind, role use) {
    if (!fits(array.type, kind)) fail_type(name, array, kind);
    admit_layout(name, array, use);
  }

  SOFTNORM_INLINE void admit_like_x(const char* name, const tensor& array, role use) {
    if ((types_ >> static_cast<unsigned>(array.type) & 1U) == 0) fail_type(name, array, kind_);
    admit_layout(name, array, use);
  }

  // A call on one short row has little else to do, so such an array takes a few comparisons.
  SOFTNORM_NOINLINE void admit_layout(const char* name, const tensor& array, role use) {
    if (((array.groups ^ 1) | (array.rows ^ 1) | (array.cols - 1) >> 32) != 0 ||
        (array.col_stride != 1 && array.cols != 1) || array.data == nullptr ||
        array.type >= element::quantized || end_ == arguments_ + most_arguments)
      return admit_any_layout(name, array, use);
    const auto start = reinterpret_cast<std::uintptr_t>(array.data);
    const footprint bytes{start,
                          start + static_cast<std::uintptr_t>(array.cols * size_of(array.type))};
    const argument& added = record(name, &array, bytes, use);
    for (const argument* other = arguments_; other != &added; ++other) {
      if (SOFTNORM_UNLIKELY(bytes.meets(other->bytes))) return check_overlaps();
    }
  }

  // `value` is the row value that `array` was made from, if any.
  SOFTNORM_NOINLINE void admit_any_layout(const char* name, const tensor& array, role use,
                                          const row_value* value = nullptr, index block = 0) {
    if (!is_addressable(array)) fail_layout(name, array, "has a negative size or overflows");
    if (is_empty(array)) return;
    if (array.groups > 1 && (use == role::input || use >= role::early_output))
      refuse_repeating(name, array);
    if (array.data == nullptr) fail_layout(name, array, "has a null pointer");
    const tensor stored = as_stored(array);
    if (is_written(use) && !has_no_gaps(stored) && overlaps_itself(stored))
      fail_layout(name, array, "overlaps itself");
    if (end_ == arguments_ + most_arguments)
      fail(kernel_, "%s is one array more than a call can hold", name);
    argument& added = record(name, value == nullptr ? &array : nullptr, footprint_of(stored), use);
    added.value = value;
    added.block = block;
    check_overlaps();
    if (array.type == element::quantized) admit_scales(as_argument(array).coded, use);
  }

  SOFTNORM_COLD void admit_scales(const coding& coded, role use) {
    const bool computes = is_written(use) && coded.computes_scales;
    if (!coded.scales.present()) return expect("a quantized view's scale", coded.scale, code_scale);
    if (!fits(coded.scales.type, contents::reals))
      fail_type("scales", coded.scales, contents::reals);
    admit_any_layout("scales", coded.scales,
                     computes          ? role::computed_scales
                     : is_written(use) ? role::kept
                                       : role::scales,
                     nullptr, coded.block);
    if (is_written(use) && !computes) expect_each("an output's scale", coded.scales, code_scale);
  }

  // The arrays are the caller's own objects, so they outlive this one.
  SOFTNORM_INLINE argument& record(const char* name, const tensor* array, footprint bytes,
                                   role use) {
    argument& added = *end_++;
    added.bytes = bytes;
    added.name = name;
    added.array = array;
    added.use = use;
    return added;
  }

  // Of the last argument with the earlier ones.
  SOFTNORM_NOINLINE void check_overlaps() {
    const argument& added = end_[-1];
    for (const argument* other = arguments_; other != &added; ++other) {
      if (!(is_written(added.use) || is_written(other->use)) || !added.bytes.meets(other->bytes))
        continue;
      if (may_alias(added, *other) && same_layout(*added.array, *other->array)) {
        in_place_ = true;
      } else {
        refuse_collision(added, *other);
      }
    }
  }

  // True if the two may be the same elements.
  static SOFTNORM_INLINE bool may_alias(const argument& added, const argument& earlier) {
    // A kernel may keep values in an output that replaced nothing when it was admitted.
    const bool roles_allow = may_replace(added.use, earlier.use) ||
                             (added.use != role::operand && may_replace(earlier.use, added.use));
    const bool are_scales = added.use == role::scales || added.use == role::computed_scales;
    return roles_allow && (!are_scales || added.block == earlier.block);
  }

  SOFTNORM_COLD void refuse_collision(const argument& a, const argument& b) const {
    const tensor first = a.array != nullptr ? as_stored(*a.array) : array_of(*a.value);
    const tensor second = b.array != nullptr ? as_stored(*b.array) : array_of(*b.value);
    if (!collide(first, second)) return;
    const auto size = [](const tensor* array) { return array->groups * array->rows * array->cols; };
    fail(kernel_, "%s at %p overlaps %s at %p; %s", a.name, static_cast<void*>(first.data), b.name,
         static_cast<void*>(second.data),
         may_alias(a, b) && size(a.array) == size(b.array)
             ? "to work in place, give both one address, element size, shape and strides"
             : "give each its own memory");
  }

  SOFTNORM_COLD void expect_array(const char* name, const row_value& value, const domain& allowed) {
    expect_count(name, value);
    const index count = value.detail_count;
    const line values = line_of(array_of(value), {});
    for (index i = 0; i < count; ++i) {
      const double each = values.get(i);
      if (allowed.holds(each)) continue;
      if (goes_by_group(value)) fail_value(name, each, allowed, "group", i);
      fail_value(name, each, allowed, "row", i % x_.rows, count > x_.rows ? i / x_.rows : -1);
    }
  }

  [[noreturn]] SOFTNORM_COLD void fail_value(const char* name, double value, const domain& allowed,
                                             const char* unit = nullptr, index number = 0,
                                             index group = -1) const {
    char where[80] = "";
    if (unit != nullptr) {
      std::snprintf(where, sizeof where, group < 0 ? " for %s %lld" : " for %s %lld of group %lld",
                    unit, printable(number), printable(group));
    }
    char shown[32];  // 0.9 as it was typed, but a neighbour of 1 with all its digits
    std::snprintf(shown, sizeof shown, "%.15g", value);
    if (std::strtod(shown, nullptr) != value) std::snprintf(shown, sizeof shown, "%.17g", value);
    char end[64] = "";
    if (allowed.after_end != nullptr)
      std::snprintf(end, sizeof end, "%.0f%s", allowed.high + 1, allowed.after_end);
    fail(kernel_, "%s must be %s%s, but is %s%s", name, allowed.description, end, shown, where);
  }

  [[noreturn]] SOFTNORM_COLD void fail_type(const char* name, const tensor& array,
                                            contents kind) const {
    needs(name, array);
    if (kind == contents::indices) {
      fail(kernel_, "%s is %s, but must be an integer type that holds -1 and %s's %lld columns",
           name, name_of(array.type), x_name_, printable(x_.cols));
    }
    if (kind == contents::values && size_of(array.type) == 1 && is_number(array.type) &&
        x_.type != element::f64)
      fail(kernel_,
           "%s is %s, which needs its scale: write sn::quantized(codes, scale), or "
           "softnorm_quantized in C",
           name, name_of(array.type));
    if (kind == contents::numbers && is_quantized(array.type))
      fail(kernel_, "%s is %s, but must be a plain array, such as its codes", name,
           name_of(array.type));
    const char* wanted = kind == contents::flags     ? "bool or an integer type"
                         : kind == contents::numbers ? "numbers"
                         : &array == &x_             ? "float, double, f16 or bf16"
                         : x_.type == element::f64   ? "double, which goes only with double"
                                                     : "float, f16 or bf16";
    fail(kernel_, "%s is %s, but must be %s (%s is %s)", name, name_of(array.type), wanted, x_name_,
         name_of(x_.type));
  }

  [[noreturn]] SOFTNORM_COLD void fail_shape(const char* name, const tensor& array, index groups,
                                             index rows, index cols) const {
    fail(kernel_, "%s is %lld x %lld x %lld, but must be %lld x %lld x %lld", name,
         printable(array.groups), printable(array.rows), printable(array.cols), printable(groups),
         printable(rows), printable(cols));
  }

  [[noreturn]] SOFTNORM_COLD void fail_layout(const char* name, const tensor& array,
                                              const char* fault) const {
    fail(kernel_, "%s %s: it is %lld x %lld x %lld with strides %lld, %lld, %lld", name, fault,
         printable(array.groups), printable(array.rows), printable(array.cols),
         printable(array.group_stride), printable(array.row_stride), printable(array.col_stride));
  }

  const char* kernel_;
  const char* x_name_;
  const tensor& x_;
  contents kind_;
  unsigned types_;  // for that kind
  argument arguments_[most_arguments];
  argument* end_ = arguments_;

  bool in_place_ = false;
};

SOFTNORM_END
