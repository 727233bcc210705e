// What `softnorm_attention` takes beyond arrays: a batch and a weighting. docs/attention.md is the
// guide.
#pragma once

#include <softnorm/c/arguments.h>

SOFTNORM_BEGIN_C
// NOLINTBEGIN(modernize-use-using, modernize-redundant-void-arg)

/// Where each sequence's queries and keys lie. All zeros is one sequence.
typedef struct softnorm_batch {
  int32_t kind;
  softnorm_array query_starts;
  softnorm_array keys;  ///< their starts, or with pages their counts
  softnorm_array table;
  int64_t size;  ///< a page's keys, or its heads
} softnorm_batch;
enum { SOFTNORM_ONE_SEQUENCE, SOFTNORM_PACKED, SOFTNORM_PAGED, SOFTNORM_PAGED_BY_HEAD };

/// Sequence s has the rows of q from `query_starts[s]` up to `query_starts[s + 1]`, and likewise
/// those of k and v by `key_starts`.
SOFTNORM_API softnorm_batch softnorm_packed(softnorm_array query_starts, softnorm_array key_starts);

/// Key j of sequence s is the row `table[s][j / page_size] * page_size + j % page_size` of k and v.
SOFTNORM_API softnorm_batch softnorm_paged(softnorm_array query_starts, softnorm_array key_counts,
                                           softnorm_array table, int64_t page_size);

/// The same for a pool of pages x key heads x size x d, with a group for each head of each page.
SOFTNORM_API softnorm_batch softnorm_paged_by_head(softnorm_array query_starts,
                                                   softnorm_array key_counts, softnorm_array table,
                                                   int64_t key_heads);

/// Row r of group g is the query `query + r` of the head `head + g`, within its sequence.
typedef struct softnorm_attention_place {
  int64_t sequence;
  int64_t head;
  int64_t query;
  int64_t queries;  ///< how many the sequence has
} softnorm_attention_place;

/// Turns z into weights in place. z is some heads x some queries x all the keys of a sequence, with
/// -inf where a key is excluded. Its type is SOFTNORM_F64 if q's is, and otherwise SOFTNORM_F32.
/// Several threads may call it at once.
typedef void (*softnorm_weigh)(void* context, const softnorm_array* z,
                               const softnorm_attention_place* at);

/// How scores become weights.
typedef struct softnorm_weighting {
  const struct softnorm_weighting_kind* kind;
  softnorm_value first, second;
  softnorm_weigh weigh;
  void* context;
} softnorm_weighting;

SOFTNORM_API softnorm_weighting softnorm_weighting_custom(softnorm_weigh weigh, void* context);

/// Each is the row operator of the same name, with its parameters.
SOFTNORM_API softnorm_weighting softnorm_weighting_softmax(void);
SOFTNORM_API softnorm_weighting softnorm_weighting_sigmoid(void);
SOFTNORM_API softnorm_weighting softnorm_weighting_softmax_online(void);
SOFTNORM_API softnorm_weighting softnorm_weighting_softmax_three_pass(void);
SOFTNORM_API softnorm_weighting softnorm_weighting_softmax_three_pass_recompute(void);
SOFTNORM_API softnorm_weighting softnorm_weighting_softmax_two_pass(void);
SOFTNORM_API softnorm_weighting softnorm_weighting_softmax_unified_max(softnorm_value phi);
SOFTNORM_API softnorm_weighting softnorm_weighting_ssmax(softnorm_value s);
SOFTNORM_API softnorm_weighting softnorm_weighting_ssmax_biased(softnorm_value s, softnorm_value b);
SOFTNORM_API softnorm_weighting softnorm_weighting_sparse_softmax(softnorm_value k);
SOFTNORM_API softnorm_weighting softnorm_weighting_sigmoid_attention(void);
SOFTNORM_API softnorm_weighting softnorm_weighting_relu_attention(void);
SOFTNORM_API softnorm_weighting softnorm_weighting_reluformer(softnorm_value gamma);
SOFTNORM_API softnorm_weighting softnorm_weighting_softplus_attention(double head_dim);
SOFTNORM_API softnorm_weighting
softnorm_weighting_softplus_attention_reweight(double power, softnorm_value shift);
SOFTNORM_API softnorm_weighting softnorm_weighting_stablemax(void);
SOFTNORM_API softnorm_weighting softnorm_weighting_power_softmax(double power, double eps);
SOFTNORM_API softnorm_weighting softnorm_weighting_sa_softmax(void);
SOFTNORM_API softnorm_weighting softnorm_weighting_sa_softmax_normalized(void);
SOFTNORM_API softnorm_weighting softnorm_weighting_normalized_attention(softnorm_value gain,
                                                                        softnorm_value shift);
SOFTNORM_API softnorm_weighting softnorm_weighting_adaptive_temperature_softmax(void);
SOFTNORM_API softnorm_weighting softnorm_weighting_sparsemax(void);
SOFTNORM_API softnorm_weighting softnorm_weighting_entmax(softnorm_value alpha);
SOFTNORM_API softnorm_weighting softnorm_weighting_soft_top_k(softnorm_value k);
SOFTNORM_API softnorm_weighting softnorm_weighting_gumbel_activation(void);
SOFTNORM_API softnorm_weighting softnorm_weighting_binary_softmax(softnorm_value ratio);

// NOLINTEND(modernize-use-using, modernize-redundant-void-arg)
SOFTNORM_END_C
