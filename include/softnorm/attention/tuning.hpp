// The sizes into which attention is cut. Keys are cut by their position alone, so that no size that
// depends on the threads, the pages or the batch can change the order of a sum.
#pragma once

#include <softnorm/simd/simd.hpp>

SOFTNORM_BEGIN_DETAIL

inline constexpr index cache_line = 64;

// A *block* of keys is multiplied at once. A *segment* of blocks has sums of its own, in the
// compute type, and is the unit in which threads share a long row.
struct key_cuts {
  bool packs;  // k is transposed and v is copied, a block at a time
  index block;
  index segment;
  index strip;  // the queries whose sums are in registers together
};

// When few queries share a key head, as in decoding, memory sets the pace, and the cache is read
// where it lies. Short segments let one query keep many threads busy.
inline constexpr key_cuts in_place_cuts{false, 64, 256, 4};
inline constexpr key_cuts packed_cuts{true, 256, 1024, 6};

// A packed block is shorter if its keys and values would take more than a quarter of a small L2
// cache.
inline constexpr index block_bytes = index{128} << 10U;

// The sum of weighted values is cut after so many terms, for its accuracy.
inline constexpr index most_terms = 128;

// Packing a key costs as much as multiplying it by three queries, and a product in place takes an
// eighth longer, for its sums across the lanes.
inline constexpr index most_in_place_rows = 24;

// For a key head that so many `rows` of q read. The backward pass chooses as the forward pass did,
// so its scores have the bits that a saved logsumexp was made of.
inline const key_cuts& cuts_for(index rows, const key_cuts& packed) {
  return rows <= most_in_place_rows ? in_place_cuts : packed;
}

// A *panel* is the queries that pass over the keys together, and so share the cost of packing. They
// and their sums should take half of a small L2 cache.
inline constexpr index panel_bytes = index{256} << 10U;
inline constexpr index least_panel_height = 48;
inline constexpr index most_panel_height = 384;

// A weighting that needs whole rows holds so many of them, or fewer if they pass so many bytes.
inline constexpr index most_whole_rows = 96;
inline constexpr index whole_rows_bytes = index{16} << 20U;

// A strip skips its zero weights one by one if at most one in so many is not zero.
inline constexpr index sparse_weights = 5;

// Fewer multiplications than this take under 3 us, which is about what handing them over costs.
inline constexpr double least_shared_products = 0x1p16;

// With so many pieces for each worker, they finish at about the same time.
inline constexpr index pieces_per_worker = 4;

// When workers share the keys, each query has sums for every segment. So unless the queries are
// fewer than the workers, they share only up to so many queries and bytes for each worker.
inline constexpr index most_split_rows = 32;
inline constexpr index shared_sums_bytes = index{1} << 20U;

SOFTNORM_END
