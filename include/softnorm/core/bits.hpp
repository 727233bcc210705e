// A mask packed in 32-bit words, as grammar engines make them.
#pragma once

#include <softnorm/core/arguments.hpp>

SOFTNORM_BEGIN_DETAIL

inline constexpr index word_bits = 32;

SOFTNORM_INLINE constexpr index words_for(index flags) {
  return flags <= 0 ? flags : (flags - 1) / word_bits + 1;
}

template <class Word>
using if_word = require<std::is_integral_v<Word> && sizeof(Word) == 4>;

SOFTNORM_INLINE tensor packed_rows(const void* words, index rows, index cols, index row_stride) {
  return {words, element::bits, view<const char>(nullptr, {1, rows, cols}, {0, row_stride, 1})};
}

// `words` is one run of them, or has a row for each row of flags.
inline tensor packed_in(const tensor& words, index rows, index cols) {
  const index each = words_for(cols);
  const bool by_rows = words.rows != 1;
  if (words.groups != 1 || (rows != 0 && words.cols > 1 && words.col_stride != 1) ||
      (by_rows && words.rows != rows) || (rows > 0 && each > words.cols / (by_rows ? 1 : rows))) {
    fail("bits",
         "%lld x %lld flags need %lld adjacent words a row, but the words are %lld x %lld x %lld",
         printable(rows), printable(cols), printable(each), printable(words.groups),
         printable(words.rows), printable(words.cols));
  }
  return packed_rows(words.data, rows, cols, by_rows ? words.row_stride : each);
}

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// A `keep` of `rows` x `cols` flags. Column j is bit j % 32, from the lowest, of word j / 32, and
/// each row starts on a word.
template <class Word, detail::if_word<Word> = 0>
operand_view bits(Word* const& words, any_integer rows, any_integer cols) {
  return detail::packed_rows(words, rows, cols, detail::words_for(cols));
}

/// The same for an array of words, which must have enough. A view of several rows keeps its stride.
template <class Words, detail::if_word<detail::value_of<Words>> = 0,
          detail::require<detail::outlives<Words>> = 0>
operand_view bits(Words&& words, any_integer rows, any_integer cols) {
  return detail::packed_in(detail::tensor(detail::view_of(words)), rows, cols);
}

inline operand_view bits(const any_view& words, any_integer rows, any_integer cols) {
  const detail::tensor all = detail::tensor_of(words);
  if (words.type != dtype::u32 && words.type != dtype::i32)
    detail::fail("bits", "the words are %s, but must be 32-bit integers",
                 detail::name_of(all.type));
  return detail::packed_in(all, rows, cols);
}

/// One row of flags, which serves every row of x.
template <class Words>
auto bits(Words&& words, any_integer cols)
    -> decltype(softnorm::bits(static_cast<Words&&>(words), 1, cols)) {
  return softnorm::bits(static_cast<Words&&>(words), 1, cols);
}

SOFTNORM_END
