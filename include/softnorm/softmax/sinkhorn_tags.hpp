// What `sinkhorn` knows of a row or column whose factor is too large for one logarithm.
#pragma once

#include <softnorm/driver/source.hpp>

SOFTNORM_BEGIN_DETAIL

// The tags of all the rows, or of all the columns. A line's tag is in the last bits of its
// logarithm, since `work` has no other room. It has two parts:
// - A mark. +inf is taken as the limit of one large score M. A row that has it then has a factor
//   e^-M more, and a column whose scores are all finite and in such rows has e^M.
// - The number of an offset, which is added to the line's scores before anything else. Otherwise a
//   line that is all a mask, such as -1e9, would have a logarithm that swallows every small term.
template <class T>
class line_tags {
 public:
  bool are_used() const { return bits_ != 0; }

  // Leaves only the tags of the logarithms, with no line marked.
  void use_marks(const line& logs, index count) {
    for (index i = 0; i < count; ++i) logs.set_as<T>(i, bit_cast<T>(tag_of(logs.get_as<T>(i))));
    bits_ |= mark_bit;
  }

  static void mark(const line& logs, index i) {
    logs.set_as<T>(i, bit_cast<T>(static_cast<word>(bit_cast<word>(logs.get_as<T>(i)) | mark_bit)));
  }

  bool is_marked(T log) const { return (tag_of(log) & mark_bit) != 0; }
  T offset_of(T log) const { return offsets_[tag_of(log) >> 1U]; }

  // A line's next logarithm, with the tag of its last one.
  T retagged(T next, T last) const {
    return bit_cast<T>(static_cast<word>((bit_cast<word>(next) & ~bits_) | tag_of(last)));
  }

  // Moves the large logarithms into offsets, and then leaves only the tags. Masks take few values,
  // so if these take many they are scores, and nothing changes.
  void take_offsets(const line& logs, index count) {
    for (index i = 0; i < count; ++i) {
      if (SOFTNORM_UNLIKELY(magnitude(logs.get_as<T>(i)) > mask_size)) return move(logs, count);
    }
  }

 private:
  using word = std::conditional_t<is_float<T>, std::uint32_t, std::uint64_t>;

  static constexpr word mark_bit = 1;
  static constexpr word offset_count = 8;  // of which the first is 0
  static constexpr T mask_size = 8192;
  // The most that an offset leaves of a logarithm. What a tag rounds from so little is less than
  // the rounding of a mask.
  static constexpr T remainder = mask_size / (2 * offset_count);

  word tag_of(T log) const { return bit_cast<word>(log) & bits_; }

  // The number of the first offset that is near enough, and `offset_count` if none is.
  word offset_near(T log) const {
    word number = 0;
    while (number < offset_count && magnitude(log - offsets_[number]) > remainder) ++number;
    return number;
  }

  SOFTNORM_COLD void move(const line& logs, index count) {
    word used = 1;
    for (index i = 0; i < count; ++i) {
      const T log = logs.get_as<T>(i);
      if (offset_near(log) < used) continue;
      if (used == offset_count) return;
      offsets_[used++] = static_cast<T>(std::round(double{log}));  // so that it adds exactly
    }
    for (index i = 0; i < count; ++i) {
      logs.set_as<T>(i, bit_cast<T>(static_cast<word>(offset_near(logs.get_as<T>(i)) << 1U)));
    }
    bits_ = 2 * offset_count - 1;
  }

  word bits_ = 0;
  T offsets_[offset_count] = {};
};

// What is left of a score once the powers of e^M have cancelled, or have made its weight 0, and
// the offsets are added.
template <class T>
T untagged_score(T z, const line_tags<T>& rows, T row_log, const line_tags<T>& cols, T col_log) {
  if (z == -infinity<T> || is_nan(z)) return z;
  if (z == infinity<T>) return 0;
  if (rows.is_marked(row_log) && !cols.is_marked(col_log))
    return is_finite(row_log) && is_finite(col_log) ? -infinity<T> : not_a_number<T>;
  return at_least(z + rows.offset_of(row_log), -largest<T>) + cols.offset_of(col_log);
}

SOFTNORM_END
