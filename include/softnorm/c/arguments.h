// What the C interface's kernels take: arrays, row values, ranges, threads and states. Functions
// make them and never fail; the kernel that gets one checks it. All zeros means absent.
#pragma once

#include <softnorm/c/linkage.h>

SOFTNORM_BEGIN_C
// NOLINTBEGIN(modernize-use-using, modernize-redundant-void-arg)

/// What a kernel returns. After SOFTNORM_INVALID_ARGUMENT nothing was written.
typedef int32_t softnorm_status;
enum { SOFTNORM_OK, SOFTNORM_INVALID_ARGUMENT, SOFTNORM_FAILED };

/// An element type.
typedef int32_t softnorm_dtype;
// clang-format off
enum {
  SOFTNORM_F32 = 1, SOFTNORM_F64, SOFTNORM_F16, SOFTNORM_BF16,
  SOFTNORM_U8, SOFTNORM_U16, SOFTNORM_U32, SOFTNORM_U64,
  SOFTNORM_I8, SOFTNORM_I16, SOFTNORM_I32, SOFTNORM_I64,
  SOFTNORM_BOOL, SOFTNORM_F8_E4M3, SOFTNORM_F8_E5M2
};
// clang-format on

/// groups x rows x cols of the caller's memory. A kernel works on each row.
typedef struct softnorm_array {
  const void* data;  ///< written, if the array is an output
  softnorm_dtype type;
  int32_t zero_point;  ///< of 8-bit codes
  int64_t groups, rows, cols;
  int64_t group_stride, row_stride, col_stride;  ///< in elements
  /// NULL for a plain array. These three are set by the makers of the other kinds.
  const struct softnorm_codec* codec;
  const struct softnorm_array* scales;
  double scale;  ///< or, where there are `scales`, the size of a block if it was stated
} softnorm_array;

/// Dense arrays. For any other layout, set the strides afterwards.
SOFTNORM_API softnorm_array softnorm_row(const void* data, softnorm_dtype type, int64_t cols);
SOFTNORM_API softnorm_array softnorm_rows(const void* data, softnorm_dtype type, int64_t rows,
                                          int64_t cols);
SOFTNORM_API softnorm_array softnorm_view(const void* data, softnorm_dtype type, int64_t groups,
                                          int64_t rows, int64_t cols);

/// An NHWC tensor for the channel norms. An NCHW one is a `softnorm_view` of the same sizes.
SOFTNORM_API softnorm_array softnorm_channels_last(const void* data, softnorm_dtype type,
                                                   int64_t samples, int64_t channels,
                                                   int64_t positions);

/// A `keep` of flags. Column j is bit j % 32, from the lowest, of word j / 32. Each row starts on a
/// word, and `row_stride` counts words.
SOFTNORM_API softnorm_array softnorm_bits(const uint32_t* words, int64_t rows, int64_t cols);

/// Values that are scale x (code - zero_point), for codes of SOFTNORM_I8, SOFTNORM_U8 or an 8-bit
/// float. `scales` is rows x blocks, where the blocks divide the row evenly. It must outlive the
/// result.
SOFTNORM_API softnorm_array softnorm_quantized(softnorm_array codes, double scale,
                                               int32_t zero_point);
SOFTNORM_API softnorm_array softnorm_quantized_blocks(softnorm_array codes,
                                                      const softnorm_array* scales,
                                                      int32_t zero_point);

/// An output that also writes `scales`, which are floats.
SOFTNORM_API softnorm_array softnorm_auto_scaled(softnorm_array codes,
                                                 const softnorm_array* scales);

/// The same two with a scale for each `block` columns, of which a row's last may have fewer.
SOFTNORM_API softnorm_array softnorm_quantized_blocks_of(softnorm_array codes,
                                                         const softnorm_array* scales,
                                                         int32_t zero_point, int64_t block);
SOFTNORM_API softnorm_array softnorm_auto_scaled_blocks_of(softnorm_array codes,
                                                           const softnorm_array* scales,
                                                           int64_t block);

/// Rows of ggml's Q8_0 blocks. Set `groups` for more than one. `group_stride` and `row_stride`
/// count bytes.
SOFTNORM_API softnorm_array softnorm_q8_0(const void* blocks, int64_t rows, int64_t cols);

/// A parameter that is one number, or has one for each row or group.
typedef struct softnorm_value {
  int32_t kind;
  softnorm_dtype type;
  double number;
  const void* data;
  int64_t count;
  int64_t stride;  ///< in elements
} softnorm_value;
enum { SOFTNORM_ABSENT, SOFTNORM_NUMBER, SOFTNORM_PER_ROW, SOFTNORM_PER_GROUP, SOFTNORM_REPEATING };

SOFTNORM_API softnorm_value softnorm_number(double number);
SOFTNORM_API softnorm_value softnorm_per_row(const void* data, softnorm_dtype type, int64_t count);
SOFTNORM_API softnorm_value softnorm_per_group(const void* data, softnorm_dtype type,
                                               int64_t count);

/// Group g takes entry g mod their number, which must divide the groups: one of `count` values, or
/// one of an operand's groups.
SOFTNORM_API softnorm_value softnorm_repeating(const void* data, softnorm_dtype type,
                                               int64_t count);
SOFTNORM_API softnorm_array softnorm_repeating_array(softnorm_array entries);

/// The columns of each row that take part.
typedef struct softnorm_range {
  int32_t kind;
  softnorm_value first;   ///< the window's size, or the first column
  softnorm_value second;  ///< the causal offset, or the end
} softnorm_range;
enum { SOFTNORM_WHOLE_ROW, SOFTNORM_CAUSAL, SOFTNORM_BETWEEN };

// GCC's -fpack-struct overrides our pragma, so it is refused, in a form that cffi can read.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-const-variable"
static const char softnorm_cannot_take_fpack_struct =
    sizeof(char[sizeof(softnorm_range) % sizeof(void*) == 0 ? 1 : -1]);
#pragma GCC diagnostic pop
#endif

/// Row i sees the columns <= i + offset. Without one the offset is cols - rows, as with a KV cache.
SOFTNORM_API softnorm_range softnorm_causal(void);
SOFTNORM_API softnorm_range softnorm_causal_at(softnorm_value offset);

/// The last `size` of those columns.
SOFTNORM_API softnorm_range softnorm_window(softnorm_value size);
SOFTNORM_API softnorm_range softnorm_window_at(softnorm_value size, softnorm_value offset);

/// The first `count` columns, or those from `begin` up to, but without, `end`.
SOFTNORM_API softnorm_range softnorm_lengths(softnorm_value count);
SOFTNORM_API softnorm_range softnorm_between(softnorm_value begin, softnorm_value end);

typedef void (*softnorm_task)(const void* context, int64_t number);

/// Must call `task(context, i)` once for each i in [0, count), in any order and on any threads, and
/// return when all are done.
typedef void (*softnorm_parallel_for)(void* pool, int64_t count, softnorm_task task,
                                      const void* context);

/// The host's threads. The library starts none of its own.
typedef struct softnorm_executor {
  int32_t kind;
  int64_t workers;
  int64_t member;
  softnorm_parallel_for run;
  void* pool;
} softnorm_executor;
enum { SOFTNORM_THIS_THREAD, SOFTNORM_POOL, SOFTNORM_TEAM };

SOFTNORM_API softnorm_executor softnorm_pool(int64_t workers, softnorm_parallel_for run,
                                             void* pool);

/// For `nth` workers that are already running. Each makes the same call with its own `ith`.
SOFTNORM_API softnorm_executor softnorm_team_member(int64_t ith, int64_t nth);

/// Start it at {seed, 0}. A call takes one step for each row.
typedef struct softnorm_rng {
  uint64_t seed;
  uint64_t step;
} softnorm_rng;

#if defined(__GNUC__) && defined(__i386__)
#define SOFTNORM_ALIGNED_AS_IN_CPP __attribute__((aligned(8)))  // where a double would get 4
#else
#define SOFTNORM_ALIGNED_AS_IN_CPP
#endif

/// The largest score of a row so far, and the sum of e^(z - max). A sum of 0 means that it has seen
/// nothing, so zeroed memory is a fresh state.
typedef struct softnorm_float_state {
  float max;
  double sum SOFTNORM_ALIGNED_AS_IN_CPP;
} softnorm_float_state;

/// The same for a row of doubles.
typedef struct softnorm_double_state {
  double max;
  double sum SOFTNORM_ALIGNED_AS_IN_CPP;
} softnorm_double_state;

/// A state for each row.
typedef struct softnorm_states {
  void* data;
  int64_t count;
  softnorm_dtype type;  ///< of `max`
} softnorm_states;

SOFTNORM_API softnorm_states softnorm_float_states(softnorm_float_state* states, int64_t count);
SOFTNORM_API softnorm_states softnorm_double_states(softnorm_double_state* states, int64_t count);

// NOLINTEND(modernize-use-using, modernize-redundant-void-arg)
SOFTNORM_END_C

#ifdef SOFTNORM_INLINE_COPY
#define SOFTNORM_DENSE_MAKER SOFTNORM_INLINE_COPY
#include <softnorm/c/dense.h>
#endif
