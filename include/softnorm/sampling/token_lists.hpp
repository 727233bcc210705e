// A list of token numbers for each row of logits, which may have numbers that name no logit.
#pragma once

#include <softnorm/call/checks.hpp>
#include <softnorm/core/range.hpp>

SOFTNORM_BEGIN_DETAIL

class token_lists {
 public:
  // One list may serve all the rows or all the groups.
  token_lists(checked_call& call, const char* name, const tensor& lists) : lists_(lists) {
    if (!is_integer(lists.type) || lists.type == element::boolean)
      fail(call.kernel(), "%s is %s, but must be an integer type", name, name_of(lists.type));
    call.reads_lists(name, lists, lists.cols);
  }

  index length() const { return lists_.cols; }

  // A row's list as an array, or null if it is not one of that type.
  template <class Token>
  const Token* as_array(place at) const {
    return line_of(lists_, at).as_array<Token>(length());
  }

  // Calls visit(position, token) along a row's list. A negative token comes as a number past the
  // columns.
  template <class Visit>
  SOFTNORM_INLINE void each(place at, const Visit& visit) const {
    each(at, {0, length()}, visit);
  }

  template <class Visit>
  SOFTNORM_INLINE void each(place at, interval positions, const Visit& visit) const {
    const line list = line_of(lists_, at);
    const auto walk = [&](auto type) SOFTNORM_LAMBDA {
      using stored = decltype(type);
      const index step = list.stride * index{sizeof(stored)};
      for (index position = positions.begin; position < positions.end; ++position)
        visit(position,
              static_cast<std::uint64_t>(load_unaligned<stored>(list.data + position * step)));
    };
    const bool is_signed = list.type >= element::i8;
    const index bytes = size_of(list.type);
    if (bytes == 8) return walk(std::uint64_t{});
    if (bytes == 4) return is_signed ? walk(std::int32_t{}) : walk(std::uint32_t{});
    if (bytes == 2) return is_signed ? walk(std::int16_t{}) : walk(std::uint16_t{});
    is_signed ? walk(std::int8_t{}) : walk(std::uint8_t{});
  }

 private:
  const tensor& lists_;
};

SOFTNORM_END
