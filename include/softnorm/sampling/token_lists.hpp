// A list of token numbers for each row of logits, with padding.
#pragma once

#include <softnorm/call/checks.hpp>
#include <softnorm/core/range.hpp>

SOFTNORM_BEGIN_DETAIL

class token_lists {
 public:
  // One list may serve all the rows or all the groups.
  token_lists(checked_call& call, const char* name, const tensor& lists) : lists_(lists) {
    const tensor& x = call.x();
    if (!is_integer(lists.type) || lists.type == element::boolean)
      fail(call.kernel(), "%s is %s, but must be an integer type", name, name_of(lists.type));
    call.reads_lists(name, lists, lists.cols);
    // Padding is negative, or what -1 wraps to.
    const std::uint64_t padding = lists.type >= element::i8
                                      ? std::uint64_t{1} << 63U
                                      : ~std::uint64_t{0} >> (64 - 8 * size_of(lists.type));
    for (index group = 0; group < lists.groups && !is_empty(lists); ++group) {
      for (index list = 0; list < lists.rows; ++list) {
        each({group, list}, [&](index position, std::uint64_t token) {
          if (token < static_cast<std::uint64_t>(x.cols) || token >= padding) return;
          fail(call.kernel(),
               "%s has the token %llu at position %lld of row %lld, but x has %lld columns", name,
               static_cast<unsigned long long>(token), printable(position),
               printable(group * lists.rows + list), printable(x.cols));
        });
      }
    }
  }

  index length() const { return lists_.cols; }

  // Calls visit(position, token) along a row's list. Padding comes as a number past the columns.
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
