// How often each token occurs in a list, without allocating.
#pragma once

#include <softnorm/pass/scan.hpp>
#include <softnorm/sampling/token_lists.hpp>

SOFTNORM_BEGIN_DETAIL

// Lists token - first for those of at most a block of tokens that are in [first, first + width),
// and returns their number. `Float` has 32 bits, and its registers carry the tokens' bits.
template <class Float>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN index list_offsets(const token_lists& lists, place at,
                                                      interval positions, index first, index width,
                                                      Float* to) {
  const auto* tokens = reinterpret_cast<const Float*>(lists.as_array<std::int32_t>(at));
  if (tokens != nullptr && first + width <= INT32_MAX) {
    tokens += positions.begin;
  } else {
    lists.each(at, positions, [=](index position, std::uint64_t token) SOFTNORM_LAMBDA {
      const auto offset =
          at_most<std::uint64_t>(token - static_cast<std::uint64_t>(first), INT32_MAX);
      store_unaligned(to + (position - positions.begin), static_cast<std::int32_t>(offset));
    });
    tokens = to;
    first = 0;
  }
  const auto from_first = [base = static_cast<std::uint32_t>(first)](vec<Float> token) {
    return vec<Float>::from_counts(token.bits() - base);
  };
  index inside = 0;
  each_wanted<false>(
      tokens, positions.size(),
      [=, end = static_cast<Float>(width)](vec<Float> token) {
        return (from_first(token) >= Float{0}) & (from_first(token) < end);
      },
      [&](index /*at*/, vec<Float> token, mask<Float> chosen) {
        inside += compress(to + inside, from_first(token), chosen);
      });
  return inside;
}

// Reads a list once for each range of the vocabulary. A token's first occurrence takes only a bit,
// so that a range can be wide. The others are counted in a hash table, and if that fills up, the
// range is narrowed.
template <class Float>
class token_counter {
 public:
  token_counter(const token_lists& lists, index vocabulary)
      : lists_(lists), vocabulary_(vocabulary) {
    while (entries_ > 4 && entries_ >= 2 * lists.length()) entries_ /= 2;
  }

  // Calls visit(token, how often it occurs) once for each distinct token of a row's list.
  SOFTNORM_NOINLINE void each_distinct(place at, function_ref<void(index, double)> visit) {
    for (index first = 0, width = marked_tokens; first < vocabulary_;) {
      width = at_most(width, vocabulary_ - first);
      for (index read = count(at, first, width); read < lists_.length();
           read = count(at, first, width))
        width = narrowed(width, read);
      report(first, width, visit);
      first += width;
      if (repeated_ < most_repeated / 3) width = at_most(2 * width, marked_tokens);
    }
  }

 private:
  static constexpr index most_repeated = repeat_entries / 4 * 3;

  struct entry {
    std::uint32_t offset;   // of the token in its range
    std::uint32_t repeats;  // 0 in a free entry
  };

  static std::uint64_t bit_of(std::uint32_t offset) { return std::uint64_t{1} << offset % 64; }

  // Returns how much of the list it read, which is less than all if too many tokens repeat. Some
  // range always fits, since the offsets below `repeat_entries` have an entry each.
  SOFTNORM_NOINLINE index count(place at, index first, index width) {
    constexpr index block = block_size<Float>;
    std::memset(seen_, 0, static_cast<std::size_t>(divide_up(width, 64)) * sizeof seen_[0]);
    std::memset(table_, 0, static_cast<std::size_t>(entries_) * sizeof table_[0]);
    repeated_ = 0;
    for (index begin = 0; begin < lists_.length(); begin += block) {
      static_assert(most_repeated + block < repeat_entries, "or a search might find no free entry");
      if (repeated_ > most_repeated && width > repeat_entries) return begin;
      buffer<Float> offsets;
      const index inside =
          list_offsets(lists_, at, {begin, at_most(begin + block, lists_.length())}, first, width,
                       offsets.values);
      // Which tokens repeat cannot be predicted, so they are listed without a branch.
      std::uint32_t repeats[block];
      index listed = 0;
      for (index nth = 0; nth < inside; ++nth) {
        const auto offset = repeats[listed] = static_cast<std::uint32_t>(offsets.values[nth]);
        listed += (seen_[offset / 64] & bit_of(offset)) != 0;
        seen_[offset / 64] |= bit_of(offset);
      }
      for (index nth = 0; nth < listed; ++nth) add_repeat(repeats[nth]);
    }
    return lists_.length();
  }

  // A width whose repeats should fit, if the rest of the list adds them as the first `read` did.
  index narrowed(index width, index read) const {
    for (;;) {
      width = at_least(width / 2, repeat_entries);
      index inside = 0;
      for (const entry& each : table_) inside += (each.repeats != 0) & (each.offset < width);
      if (width == repeat_entries || inside * lists_.length() <= most_repeated * read) return width;
    }
  }

  SOFTNORM_INLINE void add_repeat(std::uint32_t offset) {
    // The odd factor permutes the entries, and scatters a run of tokens.
    index at = index{offset} * 2531 + (offset / repeat_entries * 0x9E3779B9 >> 20);
    for (;; ++at) {
      entry& found = table_[at & (entries_ - 1)];
      if (found.repeats != 0 && found.offset != offset) continue;
      repeated_ += found.repeats == 0;
      found = {offset, found.repeats + 1};
      return;
    }
  }

  void report(index first, index width, function_ref<void(index, double)> visit) {
    for (index at = 0; at < entries_ && repeated_ > 0; ++at) {
      const entry found = table_[at];
      if (found.repeats == 0) continue;
      seen_[found.offset / 64] ^= bit_of(found.offset);
      visit(first + found.offset, found.repeats + 1.0);
    }
    for (index word = 0, words = divide_up(width, 64); word < words; ++word) {
      for (std::uint64_t bits = seen_[word]; SOFTNORM_UNLIKELY(bits != 0); bits &= bits - 1) {
        // The place of the lowest bit is its exponent as a double.
        const auto lowest = static_cast<double>(static_cast<std::int64_t>(bits & (0 - bits)));
        const auto exponent = static_cast<index>(bit_cast<std::uint64_t>(lowest) >> 52U & 0x7FFU);
        visit(first + 64 * word + exponent - 1023, 1);
      }
    }
  }

  const token_lists& lists_;
  index vocabulary_;
  index entries_ = repeat_entries;  // a power of two; a short list clears and searches fewer
  index repeated_ = 0;
  std::uint64_t seen_[marked_tokens / 64];
  entry table_[repeat_entries];
};

SOFTNORM_END
