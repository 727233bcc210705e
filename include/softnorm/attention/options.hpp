// The options of `attention`, and the ways in which a batch of sequences may lie.
#pragma once

#include <softnorm/core/options.hpp>

SOFTNORM_BEGIN_SHARED
namespace detail {

enum class batch_kind : std::uint8_t { single, packed, paged, paged_by_head };

}  // namespace detail

/// Made by `packed`, `paged` or `paged_by_head`. The default is one sequence.
struct batch {
  template <class = detail::own_copy>
  SOFTNORM_METHOD constexpr batch() {}  // NOLINT(modernize-use-equals-default)

  // Not part of the interface.
  operand_view detail_query_starts;
  operand_view detail_keys;  // their starts, or with pages their counts
  operand_view detail_table;
  std::int64_t detail_size = 0;  // a page's keys, or its heads
  detail::batch_kind detail_kind = detail::batch_kind::single;
};

namespace detail {
constexpr softnorm::batch one_sequence;
}  // namespace detail

/// Turns the products q.k into scores z, in the order of the fields. Operands and row values are
/// for heads x queries x keys. A key is excluded from a query if `keep` or `range` says so, or if
/// the bias is -inf there. The fields from `accumulate` on are for `attention_backward`.
/// `attention` ignores them, so that one object serves both.
/// @param q The queries, heads x queries x d.
/// @param k The keys, key heads x keys x d, which may be an 8-bit view. Query head h reads key head
///   h / (heads / key heads).
/// @param v The values, key heads x keys x dv, which may be an 8-bit view.
/// @param out The output, heads x queries x dv. It may be q.
/// @special An excluded key has no effect, whatever k and v hold for it, and a query with nothing
///   live gets zeros. A live NaN makes NaN of the outputs that depend on it.
struct attention_options {
  row_value scale = detail::absent;           ///< z = scale q.k; absent means 1 / sqrt(d)
  any_real softcap = detail::off;             ///< if above 0, z = softcap tanh(z / softcap)
  operand_view bias{};                        ///< z += bias_scale bias; a mask may hold -inf
  row_value bias_scale = detail::one;         ///< multiplies the bias
  operand_view keep{};                        ///< integers or `bits`; 0 excludes the key
  softnorm::range range = detail::whole_row;  ///< keys outside it are excluded
  row_value sink = detail::absent;  ///< one more logit in the denominator, unscaled, with no value
  output_view logsumexp{};          ///< receives ln sum e^z for each query, sink included
  /// A slope for each head: z -= slope |i + keys - queries - j|, for query i and key j.
  row_value alibi = detail::absent;
  softnorm::batch batch = detail::one_sequence;  ///< where each sequence's queries and keys lie
  /// Scratch space of `attention_work_size` bytes, or for training `attention_backward_work_size`.
  /// Without it the call allocates once.
  output_view work{};
  softnorm::executor executor = detail::this_thread;  ///< the threads to use
  bool accumulate = false;  ///< adds to every gradient, in place of writing it
  /// Receives the gradient of the bias, in its shape and in the compute type. So it is summed over
  /// the heads, queries or keys that share an element. For a table, pass `gradient_by_distance`.
  output_view dbias{};
  /// Receives the gradient of the scale: one for each of its values, one for each query of each
  /// head, or, if it is a single element, their sum.
  output_view dscale{};
  output_view dsink{};  ///< likewise of the sink
  /// Likewise of the weighting's first parameter: SSMax's s, entmax's alpha, or normalized
  /// attention's gain.
  output_view dparameter{};
  /// Likewise of its second: SSMax's b, or normalized attention's shift.
  output_view dsecond_parameter{};
};

SOFTNORM_END_SHARED

SOFTNORM_BEGIN_DETAIL

inline batch batch_of(batch_kind kind, const operand& query_starts, const operand& keys,
                      const operand& table, index size) {
  batch sequences;
  sequences.detail_query_starts = query_starts;
  sequences.detail_keys = keys;
  sequences.detail_table = table;
  sequences.detail_size = size;
  sequences.detail_kind = kind;
  return sequences;
}

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// Sequences that lie end to end. Sequence s has the rows of q from `query_starts[s]` up to
/// `query_starts[s + 1]`, and likewise those of k and v by `key_starts`.
inline batch packed(const operand_view& query_starts, const operand_view& key_starts) {
  return detail::batch_of(detail::batch_kind::packed, query_starts, key_starts, {}, 0);
}

/// Sequences whose keys lie in pages. Key j of sequence s is the row
/// `table[s][j / page_size] * page_size + j % page_size` of k and v.
inline batch paged(const operand_view& query_starts, const operand_view& key_counts,
                   const operand_view& table, any_integer page_size) {
  return detail::batch_of(detail::batch_kind::paged, query_starts, key_counts, table, page_size);
}

/// The same for a pool of pages x key heads x size x d. Then k and v have a group for each head of
/// each page, and their rows are the page's size.
inline batch paged_by_head(const operand_view& query_starts, const operand_view& key_counts,
                           const operand_view& table, any_integer key_heads) {
  return detail::batch_of(detail::batch_kind::paged_by_head, query_starts, key_counts, table,
                          key_heads);
}

SOFTNORM_END
