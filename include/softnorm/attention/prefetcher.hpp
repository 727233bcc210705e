// Fetches the next block of k or v while this one is multiplied. The products go down the columns,
// but memory is quickest when it is asked in order and at an even pace. So for each byte that they
// read, they ask for the next byte of a list.
#pragma once

#include <softnorm/attention/tuning.hpp>

SOFTNORM_BEGIN_DETAIL

struct address_run {
  std::uintptr_t begin;
  std::uintptr_t end;
};

// A loop takes a copy, which stays in registers, and hands it back.
struct prefetcher {
  address_run run;
  const address_run* next;
  const address_run* idle;  // ends the list, is in the cache, and repeats
  index lines_a_tile = 0;   // for a product that reads each byte many times

  template <class T, index Bytes>
  SOFTNORM_INLINE void advance() {
    for (std::uintptr_t done = 0; done < Bytes; done += cache_line)
      vec<T>::prefetch(run.begin + done);
    run.begin += Bytes;
    if (!SOFTNORM_UNLIKELY(run.begin >= run.end)) return;
    run = *next;
    next = at_most(next + 1, idle);
  }

  template <class T>
  SOFTNORM_INLINE void advance_for_tile() {
    for (index left = lines_a_tile; left > 0 && run.end != idle->end; --left)
      advance<T, cache_line>();
  }
};

inline constexpr index most_runs = packed_cuts.block + 1;

// For up to a block of rows, of `bytes` each. `runs` has room for `most_runs`.
inline prefetcher prefetcher_of(const char* const* rows, index count, index bytes,
                                address_run* runs) {
  const auto address = [&](index row) { return reinterpret_cast<std::uintptr_t>(rows[row]); };
  const auto size = static_cast<std::uintptr_t>(bytes);
  address_run* last = runs;
  for (index row = 0; row < count && bytes > 0; ++last) {
    *last = {address(row) / cache_line * cache_line, address(row) + size};
    const bool rest_adjoins =
        address(count - 1) - address(row) == size * static_cast<std::uintptr_t>(count - 1 - row);
    if (rest_adjoins) row = count - 1;
    for (last->end = address(row) + size; ++row < count && address(row) == last->end;)
      last->end += size;
  }
  *last = {reinterpret_cast<std::uintptr_t>(runs),
           reinterpret_cast<std::uintptr_t>(runs + most_runs)};
  return {runs[0], at_most(runs + 1, last), last};
}

SOFTNORM_END
