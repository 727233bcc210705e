// A mask packed in 32-bit words, as grammar engines make them.
#pragma once

#include <softnorm/core/row_value.hpp>

SOFTNORM_BEGIN_DETAIL

inline constexpr index word_bits = 32;

SOFTNORM_INLINE constexpr index words_for(index flags) {
  return flags <= 0 ? flags : (flags - 1) / word_bits + 1;
}

// The words that hold packed flags. Any other array is itself.
inline tensor as_stored(tensor array) {
  if (array.type != element::bits) return array;
  array.type = element::u32;
  array.cols = words_for(array.cols);
  return array;
}

template <class Word>
using if_word = require<std::is_integral_v<Word> && sizeof(Word) == 4>;

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// A `keep` of `rows` x `cols` flags. Column j is bit j % 32, from the lowest, of word j / 32, and
/// each row starts on a word.
template <class Word, detail::if_word<Word> = 0>
operand_view bits(const Word* words, any_integer rows, any_integer cols) {
  return detail::tensor(words, detail::element::bits,
                        view<const Word>(words, {1, rows, cols}, {0, detail::words_for(cols), 1}));
}

/// The same for words in a container, which must have enough of them.
template <class Words, detail::if_word<detail::value_of<Words>> = 0,
          detail::require<detail::outlives<Words> && !std::is_array_v<detail::bare<Words>>> = 0>
operand_view bits(Words&& words, any_integer rows, any_integer cols) {
  const auto all = detail::view_of(words);
  detail::tensor run(all);
  const detail::index count =
      detail::flatten(run) && (run.cols < 2 || run.col_stride == 1) ? run.cols : 0;
  if (rows > 0 && detail::words_for(cols) > count / rows) {
    detail::fail("bits",
                 "%lld x %lld flags need %lld adjacent words a row, but there are %lld in all",
                 detail::printable(rows), detail::printable(cols),
                 detail::printable(detail::words_for(cols)), detail::printable(count));
  }
  return softnorm::bits(all.data, rows, cols);
}

/// One row of flags, which serves every row of x.
template <class Words>
auto bits(Words&& words, any_integer cols)
    -> decltype(softnorm::bits(static_cast<Words&&>(words), 1, cols)) {
  return softnorm::bits(static_cast<Words&&>(words), 1, cols);
}

SOFTNORM_END
