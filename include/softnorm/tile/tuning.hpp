// The cut-offs that choose between ways, for speed or for the stack. The times are from
// one core of a Zen 3, on AVX2.
#pragma once

#include <softnorm/simd/simd.hpp>

SOFTNORM_BEGIN_DETAIL

// What is not in memory is made in blocks of 2 KiB. Sources nest four deep, each with a few blocks,
// within the 64 KiB of stack that a call may use.
template <class T>
inline constexpr index block_size = 2048 / sizeof(T);

// A tile of up to 16 KiB waits on the stack between passes: half of the smallest L1 cache.
template <class T>
inline constexpr index scratch_size = 16384 / sizeof(T);

// Rows join a tile while it is within 16 KiB. With 8 KiB a norm of rows of 768 takes a tenth
// longer.
template <class T>
inline constexpr index tile_size = 16384 / sizeof(T);

// After a wrong guess of a tile's max, so many tiles go by before the next guess.
inline constexpr int tiles_after_wrong_guess = 16;

// A task of fewer elements takes under 5 us, which is about what handing it over costs.
inline constexpr index task_elements = 16384;

// Several tasks for each worker even out their speeds.
inline constexpr index tasks_per_worker = 8;

// A row is cut into at most this many segments, whose partial results wait on the stack.
inline constexpr index most_segments = 32;

// An output of 16 MiB would only push the input out of the cache, so it bypasses it, unless its
// rows are so short that their unaligned ends would be a tenth of them.
inline constexpr index uncached_bytes = index{16} << 20U;
inline constexpr index uncached_row_bytes = 1024;

// Prefetching the next tile saves up to a quarter on 8 MiB of x, and costs as much on 4 MiB, where
// x and y stay in the L3 cache.
inline constexpr index prefetch_bytes = index{6} << 20U;

// The next row waits in the L2 cache beside this one, if they have at most this many elements.
inline constexpr index prefetched_row = 65536;

// A longer row is fetched this far ahead. With 2 KiB log_softmax takes up to an eighth longer on a
// Zen 5.
inline constexpr index near_prefetch_bytes = 4096;

// Along another axis each column is a stream of its own, which is fetched two cache lines ahead,
// and up to this many rows are transposed together.
inline constexpr index across_prefetch_bytes = 128;
inline constexpr index most_slab_rows = 64;

// Up to this many values are ranked by comparing all pairs, which has no branch to mispredict.
inline constexpr index all_pairs_count = 32;

// Rows of up to this length are searched for a value by one pass over the tile, with no branch.
inline constexpr index searched_together = 64;

// Top-k keeps its candidates on the stack up to this k, and beyond it in the caller's indices.
template <class T>
inline constexpr index buffered_k = block_size<T> / 2;

// In a row of up to this many times k, a test for registers without a candidate is often
// mispredicted.
inline constexpr index crowded_row = 64;

// From this length on, top-k takes the max from its ranking, and has no pass for it.
inline constexpr index max_free_row = 256;

// From this length on, a draw with top-k copies the k best scores and leaves the row.
inline constexpr index shortlisted_row = 1024;

// The first bound of top-k comes from this many blocks of a long row, wherever they rise or fall.
inline constexpr index sampled_blocks = 8;

// For up to this many candidates, a bound of entmax's width takes longer than the steps it saves.
inline constexpr index bounded_support = 32;

// In one pass `penalize` marks this many tokens of the vocabulary, in 20 KiB of the stack, and
// counts those that repeat in a hash table of 32 KiB.
inline constexpr index marked_tokens = 163840;
inline constexpr index repeat_entries = 4096;

// A reduction down columns takes 512 bytes of each row at a time, so that its sums stay in 4 KiB.
template <class T>
inline constexpr index stripe_width = 512 / sizeof(T);

// It is cut into at most this many segments, whose sums wait in 2 KiB of the stack each.
inline constexpr index most_stripe_segments = 8;

// The backward pass of a norm widens its sums down the columns once a tile. Tiles this many times
// the usual size save it a sixth, though they outgrow the L1 cache.
inline constexpr index summed_tallness = 3;

// A channel norm's roots and quotients take as long as 500 elements, for a tile of any height.
// Tiles this many times the usual size save it a tenth, though they outgrow the L1 cache.
inline constexpr index channel_tallness = 4;

// With fewer positions than this, `batch_norm` writes many channels as one row, and the terms of
// each column come from memory. That takes half the time at 49 positions, and a fiftieth at 1.
template <class T>
inline constexpr index few_positions = block_size<T> / 8;

// The same where the terms change with each sample, and where too few samples share them.
inline constexpr index few_measured_positions = 16;
inline constexpr index few_lone_positions = 8;
inline constexpr index sharing_samples = 4;

// The same in training, where a stripe should have four channels to sum.
template <class T>
inline constexpr index few_summed_positions = stripe_width<T> / 4;

// Short rows of a channel norm are joined into no fewer long ones than this, which repay the copies
// of their terms.
inline constexpr index least_joined_rows = 8;

// A chunk of a sum over rows has at least this many, since its own sums must be cleared and merged.
inline constexpr index least_summed_rows = 32;

SOFTNORM_END
