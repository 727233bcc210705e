// Spreads flags that are packed in words over the lanes of registers.
#pragma once

#include <softnorm/core/bits.hpp>
#include <softnorm/tile/row_pointer.hpp>

SOFTNORM_BEGIN_DETAIL

// Calls visit(step, flags) for the steps that cover `cols` of a row. A set flag is some T other
// than 0, which is only ever compared.
template <class T, class Visit>
SOFTNORM_INLINE void each_packed_step(const line& row, interval cols, const Visit& visit) {
  using integers = typename vec<T>::integers;
  constexpr index width = vec<T>::size;
  const auto word_at = [words = row.data](index col) {
    return bits_of<T>{load_unaligned<std::uint32_t>(words + (col >> 5U) * 4)};
  };
  const integers own = integers::load(lane_bits<bits_of<T>>);
  const auto spread = [&](interval part, integers word, int shift) {
    run_loop<T, false>(part, [&](auto step) SOFTNORM_LAMBDA {
      visit(step, vec<T>::from_bits(word & own));
      word = word >> shift;
    });
  };
  if (cols.size() == 0) return;
  if (row.stride == 0) return spread(cols, bits_of<T>{0} - (word_at(0) & 1U), 0);
  index col = at_most(cols.end, round_up(cols.begin, word_bits));
  if (cols.begin < col)
    spread({cols.begin, col}, word_at(cols.begin) >> cols.begin % word_bits, width);
  for (; col + word_bits <= cols.end; col += word_bits) {
    const integers word = word_at(col);
    unroll<word_bits / width>([&](index nth) SOFTNORM_LAMBDA {
      visit(one_register{col + nth * width},
            vec<T>::from_bits((word >> static_cast<int>(nth * width)) & own));
    });
  }
  if (col < cols.end) spread({col, cols.end}, word_at(col), width);
}

// In these two, columns keep their numbers in `from` and `to`.
template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN void read_bits(const line& flags, interval cols, T* to) {
  each_packed_step<T>(flags, cols,
                      [out = row_pointer<T>(to)](auto step, vec<T> set)
                          SOFTNORM_LAMBDA { out.store(step, set); });
}

// Copies values, with -inf where the flag is not set.
template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN void mask_by_bits(const line& flags, interval cols, T* from,
                                                     T* to) {
  each_packed_step<T>(
      flags, cols,
      [in = row_pointer<T>(from), out = row_pointer<T>(to)](auto step, vec<T> set)
          SOFTNORM_LAMBDA { out.store(step, select(set == T{0}, -infinity<T>, in.load(step))); });
}

SOFTNORM_END
