// The C interface's kernels for inference. docs/reference has all about each.
// scripts/generate/interface writes this file from the C++ headers. Do not edit it.
#pragma once

#include <softnorm/c/attention.h>

SOFTNORM_BEGIN_C
// NOLINTBEGIN(modernize-use-using, modernize-redundant-void-arg)

/// What `finish_linear_attention` makes of a query's row. N is scale x, and Z is scale times the
/// dot product of the query's features and `key_sum`.
typedef int32_t softnorm_linear_rule;
enum {
  /// N / (Z + eps), the usual rule
  SOFTNORM_LINEAR_RULE_PLUS_EPS,
  /// N / max(Z, eps), as in cosFormer
  SOFTNORM_LINEAR_RULE_AT_LEAST_EPS,
  /// N / Z, with 2 eps added to Z if |Z| <= eps, as in Performer
  SOFTNORM_LINEAR_RULE_PERFORMER,
  /// N + N / (Z + eps) - Z mean_value, as in MALA
  SOFTNORM_LINEAR_RULE_MALA,
  /// N + (1 - Z) mean_value, as in InLine
  SOFTNORM_LINEAR_RULE_IN_LINE,
};

/// Where `gated_rms_norm` applies its gate.
typedef int32_t softnorm_gating;
enum {
  /// the norm of x silu(gate), as in Mamba-2
  SOFTNORM_GATING_BEFORE_NORM,
  /// the norm, with its weight and bias, times silu(gate), as in Qwen3-Next
  SOFTNORM_GATING_AFTER_NORM,
};

/// What turns a router's logits into its scores s.
typedef int32_t softnorm_router_score;
enum {
  /// s = e^x / sum e^x, over all the experts
  SOFTNORM_ROUTER_SCORE_SOFTMAX,
  /// s = 1 / (1 + e^-x)
  SOFTNORM_ROUTER_SCORE_SIGMOID,
  /// s = sqrt(ln(1 + e^x)), as in DeepSeek-V4
  SOFTNORM_ROUTER_SCORE_SQRT_SOFTPLUS,
};

/// Turns a row x into scores z, in the order of the fields. A position is excluded if `keep` or
/// `range` says so, or if x or the bias is -inf there. The others are live, and n is their number.
/// Each step is rounded once, as if the exponent could not overflow.
typedef struct softnorm_score_options {
  size_t struct_size;
  /// z = scale x
  softnorm_value scale;
  /// if above 0, z = softcap tanh(z / softcap)
  double softcap;
  /// z += bias_scale bias; a mask may hold -inf
  softnorm_array bias;
  /// multiplies the bias, as ALiBi's slopes do
  softnorm_value bias_scale;
  /// integers or `bits`; 0 excludes the position
  softnorm_array keep;
  /// positions outside it are excluded
  softnorm_range range;
  /// one more logit in the denominator, unscaled, with no output
  softnorm_value sink;
  /// receives ln sum e^z for each row, sink included
  softnorm_array logsumexp;
  /// the threads to use
  softnorm_executor executor;
} softnorm_score_options;

SOFTNORM_API void softnorm_score_init(softnorm_score_options* o, size_t size);
#ifdef SOFTNORM_DEFAULTS
#define softnorm_score_defaults() SOFTNORM_DEFAULTS(softnorm_score_options, softnorm_score_init)
#else
static inline softnorm_score_options softnorm_score_defaults(void) {
  softnorm_score_options o;
  softnorm_score_init(&o, sizeof o);
  return o;
}
#endif

/// Each filter sees the renormalized survivors of those before it, and keeps at least one. They act
/// in the order of the fields, unless `temperature_last` or `min_p_first` moves one.
typedef struct softnorm_sampling_options {
  size_t struct_size;
  /// if above 0, z = softcap tanh(x / softcap)
  double softcap;
  /// added to z; -inf bans a token
  softnorm_array bias;
  /// integers or `bits`; 0 bans a token
  softnorm_array keep;
  /// divides z. 0 or less is greedy
  softnorm_value temperature;
  /// Keeps the scores within this many standard deviations of the largest. 0 or less is off.
  softnorm_value top_n_sigma;
  /// keeps the k largest. An integer, and 0 or less is off
  softnorm_value top_k;
  /// Keeps the fewest largest whose mass reaches p. In [0, 1], where 1 is off and 0 is greedy.
  softnorm_value top_p;
  /// Keeps the probabilities of at least min_p times the largest. At most 1, and 0 or less is off.
  softnorm_value min_p;
  /// the threads to use
  softnorm_executor executor;
  /// The chain of llama.cpp: the filters see temperature 1, and `typical_p` acts before `top_p`.
  int32_t temperature_last;
  /// min-p acts before top-k and top-p, as in vLLM
  int32_t min_p_first;
  /// receives each drawn token's log-probability, after the filters
  softnorm_array logprob;
  /// Keeps the tokens whose -ln p is nearest the entropy, until their mass reaches this, and all
  /// that tie with the last. With `temperature_last` it keeps the fewest whose mass exceeds this.
  /// In [0, 1], where 1 is off.
  softnorm_value typical_p;
  /// Keeps the probabilities of at least this, or else the largest. At most 1, and 0 or less is
  /// off.
  softnorm_value epsilon;
  /// The same for those of at least min(eta, sqrt(eta) e^-entropy). At most 1, and 0 or less is
  /// off.
  softnorm_value eta;
  /// The chance that XTC excludes the tokens whose probability reaches `xtc_threshold`, all but the
  /// least likely of them. At most 1, and 0 or less is off.
  softnorm_value xtc_probability;
  /// in [0, 1]; above 0.5 it excludes nothing
  softnorm_value xtc_threshold;
  /// The fewest tokens that a filter from `top_p` on leaves; XTC is skipped if it would leave
  /// fewer. Without `temperature_last` it raises `top_k` too. An integer, and 0 counts as 1.
  softnorm_value min_keep;
} softnorm_sampling_options;

SOFTNORM_API void softnorm_sampling_init(softnorm_sampling_options* o, size_t size);
#ifdef SOFTNORM_DEFAULTS
#define softnorm_sampling_defaults() \
  SOFTNORM_DEFAULTS(softnorm_sampling_options, softnorm_sampling_init)
#else
static inline softnorm_sampling_options softnorm_sampling_defaults(void) {
  softnorm_sampling_options o;
  softnorm_sampling_init(&o, sizeof o);
  return o;
}
#endif

/// y = normalized (weight + weight_offset) + bias. A norm's formula gives `normalized`.
typedef struct softnorm_norm_options {
  size_t struct_size;
  /// for each column, or each channel of a channel norm; absent means 1
  softnorm_array weight;
  /// 1 for a weight stored minus 1; it needs a weight
  double weight_offset;
  /// shaped as the weight is; absent means 0
  softnorm_array bias;
  /// receives the mean of each row or group of channels
  softnorm_array mean;
  /// receives the factor by which each was multiplied
  softnorm_array inv_std;
  /// the threads to use
  softnorm_executor executor;
} softnorm_norm_options;

SOFTNORM_API void softnorm_norm_init(softnorm_norm_options* o, size_t size);
#ifdef SOFTNORM_DEFAULTS
#define softnorm_norm_defaults() SOFTNORM_DEFAULTS(softnorm_norm_options, softnorm_norm_init)
#else
static inline softnorm_norm_options softnorm_norm_defaults(void) {
  softnorm_norm_options o;
  softnorm_norm_init(&o, sizeof o);
  return o;
}
#endif

/// Turns the products q.k into scores z, in the order of the fields. Operands and row values are
/// for heads x queries x keys. A key is excluded from a query if `keep` or `range` says so, or if
/// the bias is -inf there. The fields from `accumulate` on are for `attention_backward`.
/// `attention` ignores them, so that one object serves both.
typedef struct softnorm_attention_options {
  size_t struct_size;
  /// z = scale q.k; absent means 1 / sqrt(d)
  softnorm_value scale;
  /// if above 0, z = softcap tanh(z / softcap)
  double softcap;
  /// z += bias_scale bias; a mask may hold -inf
  softnorm_array bias;
  /// multiplies the bias
  softnorm_value bias_scale;
  /// integers or `bits`; 0 excludes the key
  softnorm_array keep;
  /// keys outside it are excluded
  softnorm_range range;
  /// one more logit in the denominator, unscaled, with no value
  softnorm_value sink;
  /// receives ln sum e^z for each query, sink included
  softnorm_array logsumexp;
  /// A slope for each head: z -= slope |i + keys - queries - j|, for query i and key j.
  softnorm_value alibi;
  /// where each sequence's queries and keys lie
  softnorm_batch batch;
  /// Scratch space of `attention_work_size` bytes, or for training `attention_backward_work_size`.
  /// Without it the call allocates once.
  softnorm_array work;
  /// the threads to use
  softnorm_executor executor;
  /// adds to every gradient, in place of writing it
  int32_t accumulate;
  /// Receives the gradient of the bias, in its shape and in the compute type. So it is summed over
  /// the heads, queries or keys that share an element. For a table, pass `gradient_by_distance`.
  softnorm_array dbias;
  /// Receives the gradient of the scale: one for each of its values, one for each query of each
  /// head, or, if it is a single element, their sum.
  softnorm_array dscale;
  /// likewise of the sink
  softnorm_array dsink;
  /// Likewise of the weighting's first parameter: SSMax's s, entmax's alpha, or normalized
  /// attention's gain.
  softnorm_array dparameter;
  /// Likewise of its second: SSMax's b, or normalized attention's shift.
  softnorm_array dsecond_parameter;
} softnorm_attention_options;

SOFTNORM_API void softnorm_attention_init(softnorm_attention_options* o, size_t size);
#ifdef SOFTNORM_DEFAULTS
#define softnorm_attention_defaults() \
  SOFTNORM_DEFAULTS(softnorm_attention_options, softnorm_attention_init)
#else
static inline softnorm_attention_options softnorm_attention_defaults(void) {
  softnorm_attention_options o;
  softnorm_attention_init(&o, sizeof o);
  return o;
}
#endif

/// The parameters of `exp_features`: y = gain (e^(z - top - offset) + eps).
typedef struct softnorm_exp_map {
  size_t struct_size;
  /// Subtracted from z. A larger z counts as `top`. Absent means the row's largest z.
  softnorm_value top;
  /// Subtracted from the exponent, such as Performer's half of the squared norm. 0 by default.
  softnorm_value offset;
  /// Added to each exponential. At least 0, and 0 by default.
  double eps;
  /// Multiplies the result. 1 by default.
  softnorm_value gain;
} softnorm_exp_map;

SOFTNORM_API void softnorm_exp_map_init(softnorm_exp_map* o, size_t size);
#ifdef SOFTNORM_DEFAULTS
#define softnorm_exp_map_defaults() SOFTNORM_DEFAULTS(softnorm_exp_map, softnorm_exp_map_init)
#else
static inline softnorm_exp_map softnorm_exp_map_defaults(void) {
  softnorm_exp_map o;
  softnorm_exp_map_init(&o, sizeof o);
  return o;
}
#endif

/// The options of `finish_linear_attention`.
typedef struct softnorm_linear_attention_options {
  size_t struct_size;
  /// multiplies both N and Z, such as 1 / (keys sqrt(d))
  softnorm_value scale;
  /// The mean of the values' rows, which broadcasts to x. The rules `mala` and `in_line` need it,
  /// and the others refuse it.
  softnorm_array mean_value;
  /// the threads to use
  softnorm_executor executor;
} softnorm_linear_attention_options;

SOFTNORM_API void softnorm_linear_attention_init(softnorm_linear_attention_options* o, size_t size);
#ifdef SOFTNORM_DEFAULTS
#define softnorm_linear_attention_defaults() \
  SOFTNORM_DEFAULTS(softnorm_linear_attention_options, softnorm_linear_attention_init)
#else
static inline softnorm_linear_attention_options softnorm_linear_attention_defaults(void) {
  softnorm_linear_attention_options o;
  softnorm_linear_attention_init(&o, sizeof o);
  return o;
}
#endif

/// The options of `integer_layer_norm`.
typedef struct softnorm_integer_norm_options {
  size_t struct_size;
  /// I-BERT's stored shift: x - mean loses this many low bits before it is squared. From 0 to 31,
  /// and 0 keeps them all.
  int64_t shift;
  /// Added to the result, and made by `integer_layer_norm_terms`. Of an integer type that `int32_t`
  /// holds. A dimension of size 1 broadcasts, and absent means 0.
  softnorm_array offsets;
  /// the threads to use
  softnorm_executor executor;
} softnorm_integer_norm_options;

SOFTNORM_API void softnorm_integer_norm_init(softnorm_integer_norm_options* o, size_t size);
#ifdef SOFTNORM_DEFAULTS
#define softnorm_integer_norm_defaults() \
  SOFTNORM_DEFAULTS(softnorm_integer_norm_options, softnorm_integer_norm_init)
#else
static inline softnorm_integer_norm_options softnorm_integer_norm_defaults(void) {
  softnorm_integer_norm_options o;
  softnorm_integer_norm_init(&o, sizeof o);
  return o;
}
#endif

/// The options of `integer_softmax`.
typedef struct softnorm_integer_softmax_options {
  size_t struct_size;
  /// Positions outside it are excluded, and get 0. The default is the whole row.
  softnorm_range range;
  /// the threads to use
  softnorm_executor executor;
} softnorm_integer_softmax_options;

SOFTNORM_API void softnorm_integer_softmax_init(softnorm_integer_softmax_options* o, size_t size);
#ifdef SOFTNORM_DEFAULTS
#define softnorm_integer_softmax_defaults() \
  SOFTNORM_DEFAULTS(softnorm_integer_softmax_options, softnorm_integer_softmax_init)
#else
static inline softnorm_integer_softmax_options softnorm_integer_softmax_defaults(void) {
  softnorm_integer_softmax_options o;
  softnorm_integer_softmax_init(&o, sizeof o);
  return o;
}
#endif

/// The penalties of `penalize`, for a token that occurs c > 0 times in the history. They act in the
/// order of the fields.
typedef struct softnorm_penalty_options {
  size_t struct_size;
  /// Divides a positive logit, and multiplies any other. Above 0, and 1 is off.
  softnorm_value repetition;
  /// is subtracted c times. Of either sign, and 0 is off
  softnorm_value frequency;
  /// is subtracted once. Of either sign, and 0 is off
  softnorm_value presence;
  /// the threads to use
  softnorm_executor executor;
} softnorm_penalty_options;

SOFTNORM_API void softnorm_penalty_init(softnorm_penalty_options* o, size_t size);
#ifdef SOFTNORM_DEFAULTS
#define softnorm_penalty_defaults() \
  SOFTNORM_DEFAULTS(softnorm_penalty_options, softnorm_penalty_init)
#else
static inline softnorm_penalty_options softnorm_penalty_defaults(void) {
  softnorm_penalty_options o;
  softnorm_penalty_init(&o, sizeof o);
  return o;
}
#endif

/// What `speculative_sample` returns.
typedef struct softnorm_speculation {
  /// how many of the draft's first tokens to keep, from 0 to all
  int64_t accepted;
  /// the token that follows those, or -1 if none could be drawn
  int64_t token;
} softnorm_speculation;

/// What the inverted softmaxes keep of a bank of stored queries. B is the bank's similarities to
/// the gallery, bank queries x items. The arrays have a value for each item, and broadcast to x.
/// Neither may be y.
typedef struct softnorm_bank {
  size_t struct_size;
  /// The inverse temperature. Above 0, and 20 by default.
  double beta;
  /// For each item, ln sum over the bank of e^(beta B). It is required.
  softnorm_array logsumexp;
  /// Not 0 for the items that some bank query ranks first. Of `bool` or any integer type, or
  /// `bits`. Absent means that every row is inverted.
  softnorm_array active;
} softnorm_bank;

SOFTNORM_API void softnorm_bank_init(softnorm_bank* o, size_t size);
#ifdef SOFTNORM_DEFAULTS
#define softnorm_bank_defaults() SOFTNORM_DEFAULTS(softnorm_bank, softnorm_bank_init)
#else
static inline softnorm_bank softnorm_bank_defaults(void) {
  softnorm_bank o;
  softnorm_bank_init(&o, sizeof o);
  return o;
}
#endif

/// How `route` chooses and weighs experts. The fields act in the order shown.
typedef struct softnorm_routing_options {
  size_t struct_size;
  /// What turns the logits into the scores s.
  softnorm_router_score score;
  /// Added to s for the choice, and not for the weights. It broadcasts to x; absent means none.
  softnorm_array selection_bias;
  /// Splits the experts into this many equal runs, so it must divide their number; 0 or 1 is off. A
  /// group scores the sum of its best two experts if there is a bias, and otherwise its best.
  int64_t groups;
  /// The experts are chosen from this many of the best groups. With several `groups` it is
  /// required, and from 1 to their number.
  int64_t top_groups;
  /// If true, the weights are the chosen s over their sum. If false, they are s itself.
  int32_t normalize;
  /// multiplies the weights
  softnorm_value scale;
  /// the threads to use
  softnorm_executor executor;
} softnorm_routing_options;

SOFTNORM_API void softnorm_routing_init(softnorm_routing_options* o, size_t size);
#ifdef SOFTNORM_DEFAULTS
#define softnorm_routing_defaults() \
  SOFTNORM_DEFAULTS(softnorm_routing_options, softnorm_routing_init)
#else
static inline softnorm_routing_options softnorm_routing_defaults(void) {
  softnorm_routing_options o;
  softnorm_routing_init(&o, sizeof o);
  return o;
}
#endif

/// y = [max(z, 0) sin t, max(z, 0) cos t], the two halves side by side (Qin et al., 2022). Row i of
/// a group has t = (pi / 2) (offset + i + 1) / length.
SOFTNORM_API softnorm_status softnorm_cosformer_features(softnorm_array x, softnorm_array y,
                                                         softnorm_value offset,
                                                         softnorm_value length,
                                                         const softnorm_score_options* o);

/// y = elu(z) + 1, which is z + 1 above 0 and e^z below (Katharopoulos et al., 2020).
SOFTNORM_API softnorm_status softnorm_elu_plus_one(softnorm_array x, softnorm_array y,
                                                   const softnorm_score_options* o);

/// y = gain (e^(min(z - top, 0) - offset) + eps). It gives the positive features of Performer
/// (Choromanski et al., 2021) and ReGLA (Lu et al., 2025), and the Gaussian kernel of SOFT (Lu et
/// al., 2021).
SOFTNORM_API softnorm_status softnorm_exp_features(softnorm_array x, softnorm_array y,
                                                   const softnorm_exp_map* f,
                                                   const softnorm_score_options* o);

/// y = N / (Z + eps), or another `linear_rule`, with N = scale x and Z = scale features . key_sum
/// for each query. It turns the matrix products of linear attention, with a feature map f, into its
/// output.
SOFTNORM_API softnorm_status softnorm_finish_linear_attention(
    softnorm_array x, softnorm_array features, softnorm_array key_sum, softnorm_array y,
    softnorm_linear_rule rule, double eps, const softnorm_linear_attention_options* o);

/// y = [max(u, 0)^P, max(-u, 0)^P], the two halves side by side (Meng et al., 2025). u = z / norm
/// and P = 1.5 + 3 tanh(norm), with the Euclidean norm of the live scores.
SOFTNORM_API softnorm_status softnorm_nalaformer_query_features(softnorm_array x, softnorm_array y,
                                                                const softnorm_score_options* o);

/// y = [max(z, 0)^3, max(-z, 0)^3], the two halves side by side (Meng et al., 2025).
SOFTNORM_API softnorm_status softnorm_nalaformer_key_features(softnorm_array x, softnorm_array y,
                                                              const softnorm_score_options* o);

/// y = z - mean + 1 / n, over the n live scores (Han et al., 2024). The weights sum to 1, and may
/// be negative.
SOFTNORM_API softnorm_status softnorm_inline_weights(softnorm_array x, softnorm_array y,
                                                     const softnorm_score_options* o);

/// y = z - mean + z / (sum z + eps), over the live scores (Fan et al., 2025).
SOFTNORM_API softnorm_status softnorm_mala_weights(softnorm_array x, softnorm_array y, double eps,
                                                   const softnorm_score_options* o);

/// y = x (weight + weight_offset) + bias: a norm's weight and bias without the normalization. With
/// neither, it copies x to y and converts the element type.
SOFTNORM_API softnorm_status softnorm_affine(softnorm_array x, softnorm_array y,
                                             const softnorm_norm_options* o);

/// y = (x - mean) / sqrt(variance + eps), with a stored mean and variance for each channel, as at
/// inference (Ioffe and Szegedy, 2015). The weight and bias have a value for each channel.
SOFTNORM_API softnorm_status softnorm_batch_norm(softnorm_array x, softnorm_array y,
                                                 softnorm_array mean, softnorm_array variance,
                                                 double eps, const softnorm_norm_options* o);

/// y = x / sqrt((sum x^2 + (sum x)^2) / (n + 1) + eps), for rows of n columns (Jiang et al., 2023).
/// This is `rms_norm` of a vector of n + 1 values with mean 0, stored without its last value.
SOFTNORM_API softnorm_status softnorm_crms_norm(softnorm_array x, softnorm_array y, double eps,
                                                const softnorm_norm_options* o);

/// y = (s - mean) / sqrt(variance + eps), the `layer_norm` of s = x + alpha residual (Wang et al.,
/// 2022). The product and the sum are each rounded to the compute type, as if the exponent could
/// not overflow, and s is not written out.
SOFTNORM_API softnorm_status softnorm_deep_norm(softnorm_array x, softnorm_array residual,
                                                softnorm_array y, softnorm_value alpha, double eps,
                                                const softnorm_norm_options* o);

/// y = erf(alpha x + shift), or Dynamic erf, which replaces a norm by a pointwise function (Chen et
/// al., 2025).
SOFTNORM_API softnorm_status softnorm_derf(softnorm_array x, softnorm_array y, softnorm_value alpha,
                                           softnorm_value shift, const softnorm_norm_options* o);

/// y = tanh(alpha x), or Dynamic Tanh, which replaces a norm by a pointwise function (Zhu et al.,
/// 2025).
SOFTNORM_API softnorm_status softnorm_dyt(softnorm_array x, softnorm_array y, softnorm_value alpha,
                                          const softnorm_norm_options* o);

/// y = x sigmoid(v x) / sqrt(variance + eps), with the variance of x over each group of channels in
/// each sample (Liu et al., 2020). The weight and bias have a value for each channel. The options
/// `mean` and `inv_std` receive samples x groups values.
SOFTNORM_API softnorm_status softnorm_evonorm_s0(softnorm_array x, softnorm_array y, double groups,
                                                 softnorm_array v, double eps,
                                                 const softnorm_norm_options* o);

/// y = x / max(sqrt(variance + eps), v x + sqrt(s + eps)), where `variance` is stored and s is the
/// variance of x over one channel of one sample (Liu et al., 2020). The weight and bias have a
/// value for each channel.
SOFTNORM_API softnorm_status softnorm_evonorm_b0(softnorm_array x, softnorm_array y,
                                                 softnorm_array variance, softnorm_array v,
                                                 double eps, const softnorm_norm_options* o);

/// `rms_norm` with a SiLU gate (Dao and Gu, 2024): y = rms_norm(x silu(gate)) or y = rms_norm(x)
/// silu(gate), where silu(g) = g sigmoid(g). Each step is rounded to the compute type, but x
/// silu(gate) may lie beyond its range.
SOFTNORM_API softnorm_status softnorm_gated_rms_norm(softnorm_array x, softnorm_array gate,
                                                     softnorm_array y, softnorm_gating order,
                                                     double eps, const softnorm_norm_options* o);

/// y = (x - mean) / sqrt(variance + eps), with the statistics of each group of channels in each
/// sample (Wu and He, 2018). The weight and bias have a value for each channel. The options `mean`
/// and `inv_std` receive samples x groups values.
SOFTNORM_API softnorm_status softnorm_group_norm(softnorm_array x, softnorm_array y, double groups,
                                                 double eps, const softnorm_norm_options* o);

/// y = v sigmoid(v), where v = (x - mean) / sqrt(variance + eps) weight + bias is the result of
/// `group_norm`. The weight and bias have a value for each channel. The options `mean` and
/// `inv_std` receive samples x groups values.
SOFTNORM_API softnorm_status softnorm_group_norm_silu(softnorm_array x, softnorm_array y,
                                                      double groups, double eps,
                                                      const softnorm_norm_options* o);

/// y = (x - mean) / sqrt(variance + eps), with the statistics of each channel in each sample
/// (Ulyanov et al., 2016). It is `group_norm` with a group for each channel. The weight and bias
/// have a value for each channel. The options `mean` and `inv_std` receive samples x channels
/// values.
SOFTNORM_API softnorm_status softnorm_instance_norm(softnorm_array x, softnorm_array y, double eps,
                                                    const softnorm_norm_options* o);

/// y = (x - mean) / (constant d + eps), where d is the mean of |x - mean| (after Hoffer et al.,
/// 2018).
SOFTNORM_API softnorm_status softnorm_l1_layer_norm(softnorm_array x, softnorm_array y,
                                                    double constant, double eps,
                                                    const softnorm_norm_options* o);

/// y = x / max(sqrt(sum x^2), eps), which scales each row to unit length.
SOFTNORM_API softnorm_status softnorm_l2_normalize(softnorm_array x, softnorm_array y, double eps,
                                                   const softnorm_norm_options* o);

/// y = (x - mean) / sqrt(variance + eps), with each row's mean and population variance (Ba et al.,
/// 2016).
SOFTNORM_API softnorm_status softnorm_layer_norm(softnorm_array x, softnorm_array y, double eps,
                                                 const softnorm_norm_options* o);

/// sum = x + residual, and then y = (sum - mean) / sqrt(variance + eps). The norm sees `sum` as
/// rounded to its type, so the bits are those of an addition followed by `layer_norm`.
SOFTNORM_API softnorm_status softnorm_add_layer_norm(softnorm_array x, softnorm_array residual,
                                                     softnorm_array sum, softnorm_array y,
                                                     double eps, const softnorm_norm_options* o);

/// y = N(a + |alpha| (b - a)), where N scales a row to unit length, a = N(x) and b = N(block)
/// (Loshchilov et al., 2024). A row whose step nearly cancels, or with any |alpha| above about 1.5,
/// is computed in pairs of doubles and takes 20 to 30 times as long.
SOFTNORM_API softnorm_status softnorm_ngpt_update(softnorm_array x, softnorm_array block,
                                                  softnorm_array y, softnorm_array alpha,
                                                  const softnorm_norm_options* o);

/// y = x / sqrt(m + eps), where m is the mean of x^2 over the first `count` columns (Zhang and
/// Sennrich, 2019). The whole row is divided.
SOFTNORM_API softnorm_status softnorm_partial_rms_norm(softnorm_array x, softnorm_array y,
                                                       double count, double eps,
                                                       const softnorm_norm_options* o);

/// y = x / sqrt(mean of x^2 + eps), for each row (Zhang and Sennrich, 2019).
SOFTNORM_API softnorm_status softnorm_rms_norm(softnorm_array x, softnorm_array y, double eps,
                                               const softnorm_norm_options* o);

/// sum = x + residual, and then y = sum / sqrt(mean of sum^2 + eps). The norm sees `sum` as rounded
/// to its type, so the bits are those of an addition followed by `rms_norm`.
SOFTNORM_API softnorm_status softnorm_add_rms_norm(softnorm_array x, softnorm_array residual,
                                                   softnorm_array sum, softnorm_array y, double eps,
                                                   const softnorm_norm_options* o);

/// y = 1.0507 x above 0, and 1.7581 (e^x - 1) otherwise (Klambauer et al., 2017). The constants are
/// rounded here, but have full precision in the kernel.
SOFTNORM_API softnorm_status softnorm_selu(softnorm_array x, softnorm_array y,
                                           const softnorm_norm_options* o);

/// y = (x - mean) / sqrt(max(n variance, eps)), for rows of n columns (Brock et al., 2021). It
/// standardizes a layer's weights, and not its activations.
SOFTNORM_API softnorm_status softnorm_weight_standardization(softnorm_array x, softnorm_array y,
                                                             double eps,
                                                             const softnorm_norm_options* o);

/// beta = (1 - sum x) / n for each row of probabilities, over its n live positions (after Pandey et
/// al., 2023). Adding beta to each of those makes the row sum to 1 again. Pass the same `keep` and
/// `range` as to the softmax.
SOFTNORM_API softnorm_status softnorm_softmax_bias_correction(softnorm_array x, softnorm_array beta,
                                                              const softnorm_score_options* o);

/// y = 1 where softmax(z) is at least `ratio` times its largest value, and 0 elsewhere (He et al.,
/// 2023). It tests z - max z >= ln ratio, so it needs no exponential.
SOFTNORM_API softnorm_status softnorm_binary_softmax(softnorm_array x, softnorm_array y,
                                                     softnorm_value ratio,
                                                     const softnorm_score_options* o);

/// I-BERT's LayerNorm in integer arithmetic alone (Kim et al., 2021): y is about (x - mean) /
/// deviation in steps of sqrt(n) / 2^30, plus the offsets, for rows of n columns. There is no eps,
/// and x's own scale does not matter. To apply the weight, multiply y by the scales from
/// `integer_layer_norm_terms`.
SOFTNORM_API softnorm_status softnorm_integer_layer_norm(softnorm_array x, softnorm_array y,
                                                         const softnorm_integer_norm_options* o);

/// Prepares a LayerNorm's weight and bias for `integer_layer_norm`, once and in floating point.
/// With n channels and G = sqrt(n) / 2^30, offsets = floor(bias / weight / G) and scales = G
/// weight. A channel's real result is its integer result times its scale.
SOFTNORM_API softnorm_status softnorm_integer_layer_norm_terms(softnorm_array weight,
                                                               softnorm_array bias,
                                                               softnorm_array offsets,
                                                               softnorm_array scales);

/// I-BERT's softmax in integer arithmetic alone (Kim et al., 2021): y is about softmax(scale x),
/// with a quadratic in place of the exponential. It rounds down, so a row sums to at most 1.
SOFTNORM_API softnorm_status softnorm_integer_softmax(softnorm_array x, softnorm_array y,
                                                      double scale,
                                                      const softnorm_integer_softmax_options* o);

/// x[indices[i]] += values[i], in place, for each row. The additions happen in order, so an index
/// that is listed twice gets both values.
SOFTNORM_API softnorm_status softnorm_add_at(softnorm_array x, softnorm_array indices,
                                             softnorm_array values);

/// Fills each row of N codes with (i / (N + 1) + u) mod 1 for i = 1 to N, where u is one uniform
/// draw for the row (Vilnis et al., 2023). Each code is uniform in [0, 1), and together they are
/// evenly spaced.
SOFTNORM_API softnorm_status softnorm_arithmetic_codes(softnorm_array codes, softnorm_rng* r);

/// One step of arithmetic sampling (Vilnis et al., 2023). Each row draws a token as `sample` does,
/// with its code as the uniform. The code is then replaced by its position within that token's
/// share of [0, 1), ready for the next step. The digits that a token of probability p uses up are
/// replaced by pseudorandom ones, made from the old code, so the draws stay fair for any number of
/// steps. The executor cannot be a `team_member`.
SOFTNORM_API softnorm_status softnorm_arithmetic_sample(softnorm_array x, softnorm_array indices,
                                                        softnorm_array codes,
                                                        const softnorm_sampling_options* o);

/// Fills y with standard Gumbel noise, -ln(-ln U). U = (word + 1/2) / 2^32, where each column gets
/// its own 32-bit word from `r`.
SOFTNORM_API softnorm_status softnorm_gumbel_noise(softnorm_array y, softnorm_rng* r);

/// y = softmax((z + g) / tau), where g is the noise of `gumbel_noise` (Jang et al., 2017; Maddison
/// et al., 2017). As tau falls, y nears a one-hot draw from softmax(z). The executor cannot be a
/// `team_member`.
SOFTNORM_API softnorm_status softnorm_gumbel_softmax(softnorm_array x, softnorm_array y,
                                                     softnorm_value tau, softnorm_rng* r,
                                                     const softnorm_score_options* o);

/// y = 1 at the largest z + g and 0 elsewhere, where g is the noise of `gumbel_noise` (Jang et al.,
/// 2017; Maddison et al., 2017). This is a draw from softmax(z). The executor cannot be a
/// `team_member`.
SOFTNORM_API softnorm_status softnorm_gumbel_softmax_hard(softnorm_array x, softnorm_array y,
                                                          softnorm_rng* r,
                                                          const softnorm_score_options* o);

/// Writes the columns of the k largest z + g, largest first, where g is the noise of `gumbel_noise`
/// (Kool et al., 2019). These are k draws from softmax(z) without replacement. The executor cannot
/// be a `team_member`.
SOFTNORM_API softnorm_status softnorm_gumbel_top_k(softnorm_array x, softnorm_array indices,
                                                   softnorm_rng* r,
                                                   const softnorm_score_options* o);

/// Draws Gumbel noise y on the condition that z + y is largest at each row's target (Ravfogel et
/// al., 2025). Adding y to other scores shows what the same random draw would have chosen from
/// those. `r` may have the seed that drew the targets. The executor cannot be a `team_member`.
SOFTNORM_API softnorm_status softnorm_hindsight_gumbel_noise(softnorm_array x,
                                                             softnorm_array targets,
                                                             softnorm_array y, softnorm_rng* r,
                                                             const softnorm_score_options* o);

/// Penalizes, in place, the logit of each token that occurs c > 0 times in the row's history
/// (Keskar et al., 2019). A positive logit is divided by `repetition` and any other is multiplied
/// by it. Then c `frequency` + `presence` is subtracted. The history is read once for each 163,840
/// tokens of the vocabulary, and more often if over 3,072 of those are repeated in it.
SOFTNORM_API softnorm_status softnorm_penalize(softnorm_array x, softnorm_array history,
                                               const softnorm_penalty_options* o);

/// Draws a token from one row of logits, after the options' temperature and filters, and returns
/// its index. It takes a 53-bit uniform from `r`, and returns the first token at which the
/// cumulative probability, in index order, exceeds it. The row is never sorted. The executor cannot
/// be a `team_member`.
SOFTNORM_API softnorm_status softnorm_sample(softnorm_array x, softnorm_rng* r, int64_t* result,
                                             const softnorm_sampling_options* o);

/// Draws a token from one row of logits with the caller's own uniform. It returns the first token
/// at which the cumulative probability, in index order and after the options' temperature and
/// filters, exceeds `u`. The executor cannot be a `team_member`.
SOFTNORM_API softnorm_status softnorm_sample_at(softnorm_array x, double u, int64_t* result,
                                                const softnorm_sampling_options* o);

/// Draws a token from each row of logits, as `sample` does. The rows take successive steps of `r`,
/// so a batch equals its rows sampled in turn. The executor cannot be a `team_member`.
SOFTNORM_API softnorm_status softnorm_sample_rows(softnorm_array x, softnorm_array indices,
                                                  softnorm_rng* r,
                                                  const softnorm_sampling_options* o);

/// Draws a token from each row of logits, as `sample` does, with a generator for each row. A
/// request thus draws the same tokens in any batch. The executor cannot be a `team_member`.
SOFTNORM_API softnorm_status softnorm_sample_rows_each(softnorm_array x, softnorm_array indices,
                                                       softnorm_rng* draws, int64_t count,
                                                       const softnorm_sampling_options* o);

/// Draws a token from each row of logits, as `sample` does, with the caller's own uniform for each
/// row. This is the only form that accepts a `team_member` as its executor.
SOFTNORM_API softnorm_status softnorm_sample_rows_at(softnorm_array x, softnorm_array indices,
                                                     softnorm_array draws,
                                                     const softnorm_sampling_options* o);

/// Writes the distribution that `sample` draws from: softmax(z / temperature) over the tokens that
/// pass the filters, and 0 for the rest.
SOFTNORM_API softnorm_status softnorm_sampling_probs(softnorm_array x, softnorm_array y,
                                                     const softnorm_sampling_options* o);

/// Verifies m draft tokens, and returns how many are accepted and the token that follows them
/// (Leviathan et al., 2023; Chen et al., 2023). Draft token d is accepted if a uniform is below
/// p(d) / q(d). The first that is rejected is replaced by a draw in proportion to max(p - q, 0). If
/// all are accepted, the next row of p gives one more token.
SOFTNORM_API softnorm_status softnorm_speculative_sample(softnorm_array p, softnorm_array q,
                                                         softnorm_array draft, softnorm_rng* r,
                                                         softnorm_speculation* result);

/// y = softmax(beta z), where beta follows the entropy H of softmax(z) (Velickovic et al., 2024).
/// beta is max(1, -0.037 H^4 + 0.481 H^3 - 2.3 H^2 + 4.917 H - 1.791) if H is above 0.5, and
/// otherwise 1. H is exact, without the paper's 1e-9.
SOFTNORM_API softnorm_status softnorm_adaptive_temperature_softmax(softnorm_array x,
                                                                   softnorm_array y,
                                                                   const softnorm_score_options* o);

/// y = max((alpha - 1) z - tau, 0)^(1 / (alpha - 1)), with tau such that the row sums to 1 (Peters
/// et al., 2019). alpha = 1 is softmax and 2 is sparsemax. Those two and 1.5 have fast paths.
SOFTNORM_API softnorm_status softnorm_entmax(softnorm_array x, softnorm_array y,
                                             softnorm_value alpha, const softnorm_score_options* o);

/// out = -sum p ln p for each row, with p = softmax(z). It is in nats.
SOFTNORM_API softnorm_status softnorm_entropy(softnorm_array x, softnorm_array out,
                                              const softnorm_score_options* o);

/// y = e^(-e^-z), the Gumbel distribution function (Alexandridis et al., 2022).
SOFTNORM_API softnorm_status softnorm_gumbel_activation(softnorm_array x, softnorm_array y,
                                                        const softnorm_score_options* o);

/// y = e^(beta z) / sum over the bank of e^(beta B), where B is a stored query's similarity to the
/// same item (Smith et al., 2017). It demotes the gallery items that are close to everything.
SOFTNORM_API softnorm_status softnorm_inverted_softmax(softnorm_array x, softnorm_array y,
                                                       const softnorm_bank* queries,
                                                       const softnorm_score_options* o);

/// y = e^(beta z) / sum over the bank of e^(beta B), as in `inverted_softmax`, for a row whose best
/// item is in the bank's active set. Any other row gets y = z (Bogolin et al., 2022).
SOFTNORM_API softnorm_status softnorm_dynamic_inverted_softmax(softnorm_array x, softnorm_array y,
                                                               const softnorm_bank* queries,
                                                               const softnorm_score_options* o);

/// y = the product over two banks of e^(beta z) / sum over the bank of e^(beta B) (Wang et al.,
/// 2023). A bank with an active set acts as in `dynamic_inverted_softmax`: its factor is z in a row
/// whose best item is not active.
SOFTNORM_API softnorm_status softnorm_dual_inverted_softmax(softnorm_array x, softnorm_array y,
                                                            const softnorm_bank* queries,
                                                            const softnorm_bank* gallery,
                                                            const softnorm_score_options* o);

/// y = z - ln sum e^z along each row.
SOFTNORM_API softnorm_status softnorm_log_softmax(softnorm_array x, softnorm_array y,
                                                  const softnorm_score_options* o);

/// out = ln sum e^z for each row.
SOFTNORM_API softnorm_status softnorm_logsumexp(softnorm_array x, softnorm_array out,
                                                const softnorm_score_options* o);

/// out = z[target] - ln sum e^z, which is `log_softmax` at one column of each row. Its negation is
/// the cross-entropy.
SOFTNORM_API softnorm_status softnorm_log_softmax_at(softnorm_array x, softnorm_array targets,
                                                     softnorm_array out,
                                                     const softnorm_score_options* o);

/// y = gain (z - mean) / (deviation + 0.001) + shift, with the mean and the standard deviation of
/// the live scores (Richter and Wattenhofer, 2020).
SOFTNORM_API softnorm_status softnorm_normalized_attention(softnorm_array x, softnorm_array y,
                                                           softnorm_value gain,
                                                           softnorm_value shift,
                                                           const softnorm_score_options* o);

/// y = e^z / sum e^z, by the online algorithm (Milakov and Gimelshein, 2018). One pass finds the
/// max and the sum together, and rescales the sum whenever a block raises the max. It reads x twice
/// and writes y once.
SOFTNORM_API softnorm_status softnorm_softmax_online(softnorm_array x, softnorm_array y,
                                                     const softnorm_score_options* o);

/// Fills a table with ALiBi's bias, -slope distance (Press et al., 2022). With H heads, a power of
/// two, head h from 0 has the slope 2^(-8 (h + 1) / H). Otherwise H is the power of two below, and
/// the heads from H on have 2^(-8 (h - H + 0.5) / H). `by_distance` turns the table into a `bias`
/// option.
SOFTNORM_API softnorm_status softnorm_alibi(softnorm_array table);

/// Fills a table with KERPLE's logarithmic bias, -factor ln(1 + rate distance) (Chi et al., 2022).
/// `by_distance` turns the table into a `bias` option.
SOFTNORM_API softnorm_status softnorm_kerple_log(softnorm_array table, softnorm_value factor,
                                                 softnorm_value rate);

/// Fills a table with KERPLE's power bias, -factor distance^exponent (Chi et al., 2022).
/// `by_distance` turns the table into a `bias` option.
SOFTNORM_API softnorm_status softnorm_kerple_power(softnorm_array table, softnorm_value factor,
                                                   softnorm_value exponent);

/// y = z^power / (eps + sum z^power) (Zimerman et al., 2024).
SOFTNORM_API softnorm_status softnorm_power_softmax(softnorm_array x, softnorm_array y,
                                                    double power, double eps,
                                                    const softnorm_score_options* o);

/// y = max(z, 0) / n, with n live scores (Wortsman et al., 2023).
SOFTNORM_API softnorm_status softnorm_relu_attention(softnorm_array x, softnorm_array y,
                                                     const softnorm_score_options* o);

/// y = max(z, 0) / (gamma sqrt(n / 2)), with n live scores (Shen et al., 2023).
SOFTNORM_API softnorm_status softnorm_reluformer(softnorm_array x, softnorm_array y,
                                                 softnorm_value gamma,
                                                 const softnorm_score_options* o);

/// Chooses k experts for each row of logits, and writes their weights and indices (DeepSeek-AI,
/// 2024). k is the width of `weights`. The scores s are a `router_score` of the logits. The experts
/// come in descending order of s + selection_bias, and their weights are made from s alone.
SOFTNORM_API softnorm_status softnorm_route(softnorm_array x, softnorm_array weights,
                                            softnorm_array indices,
                                            const softnorm_routing_options* o);

/// y = z softmax(z): self-adjusting softmax (Zheng et al., 2025).
SOFTNORM_API softnorm_status softnorm_sa_softmax(softnorm_array x, softnorm_array y,
                                                 const softnorm_score_options* o);

/// y = softmax(z) (z - low) / (high - low), where [low, high] spans the live scores and 0 (Zheng et
/// al., 2025).
SOFTNORM_API softnorm_status softnorm_sa_softmax_normalized(softnorm_array x, softnorm_array y,
                                                            const softnorm_score_options* o);

/// y = 1 / (1 + e^-z).
SOFTNORM_API softnorm_status softnorm_sigmoid(softnorm_array x, softnorm_array y,
                                              const softnorm_score_options* o);

/// y = sigmoid(z - ln n), with n live scores (Ramapuram et al., 2024). n is each row's own, so
/// under a causal range the shift differs from row to row. The authors' code adds one constant b to
/// every score. For a model trained that way, call `sigmoid` with a `bias` that holds the one value
/// b.
SOFTNORM_API softnorm_status softnorm_sigmoid_attention(softnorm_array x, softnorm_array y,
                                                        const softnorm_score_options* o);

/// Scales e^z so that each group's rows sum to cols / rows, then its columns to 1, and so on in
/// turn (Sander et al., 2022). It needs a barrier after each step, so the executor may not be a
/// `team_member`.
SOFTNORM_API softnorm_status softnorm_sinkhorn(softnorm_array x, softnorm_array y,
                                               softnorm_array work, double half_steps,
                                               const softnorm_score_options* o);

/// y = sigmoid(z - t), with t such that the row sums to k (Gupta et al., 2024). The option `scale`
/// is the paper's sharpness.
SOFTNORM_API softnorm_status softnorm_soft_top_k(softnorm_array x, softnorm_array y,
                                                 softnorm_value k, const softnorm_score_options* o);

/// y = e^z / sum e^z along each row.
SOFTNORM_API softnorm_status softnorm_softmax(softnorm_array x, softnorm_array y,
                                              const softnorm_score_options* o);

/// y = a / sum a, with a = softplus(t), t = ln(head_dim) ln(n) z and n live scores (Gao and
/// Spratling, 2025). It is meant for cosine scores.
SOFTNORM_API softnorm_status softnorm_softplus_attention(softnorm_array x, softnorm_array y,
                                                         double head_dim,
                                                         const softnorm_score_options* o);

/// y = w / sum w, with w = max(n z - shift, 0)^power and n live scores (Gao and Spratling, 2025).
/// It sharpens weights z that sum to 1.
SOFTNORM_API softnorm_status softnorm_softplus_attention_reweight(softnorm_array x,
                                                                  softnorm_array y, double power,
                                                                  softnorm_value shift,
                                                                  const softnorm_score_options* o);

/// y = the softmax of the k largest scores, and 0 elsewhere (Sun et al., 2021). It is `top_k_gate`
/// written as a full row.
SOFTNORM_API softnorm_status softnorm_sparse_softmax(softnorm_array x, softnorm_array y,
                                                     softnorm_value k,
                                                     const softnorm_score_options* o);

/// y = max(z - tau, 0), with tau such that the row sums to 1 (Martins and Astudillo, 2016).
SOFTNORM_API softnorm_status softnorm_sparsemax(softnorm_array x, softnorm_array y,
                                                const softnorm_score_options* o);

/// y = softmax(s ln(n) z), with n live scores: scalable softmax (Nakanishi, 2025).
SOFTNORM_API softnorm_status softnorm_ssmax(softnorm_array x, softnorm_array y, softnorm_value s,
                                            const softnorm_score_options* o);

/// y = softmax((s ln(n) + b) z), with n live scores: scalable softmax with a bias (Nakanishi,
/// 2025).
SOFTNORM_API softnorm_status softnorm_ssmax_biased(softnorm_array x, softnorm_array y,
                                                   softnorm_value s, softnorm_value b,
                                                   const softnorm_score_options* o);

/// y = s(z) / sum s(z), where s(z) is z + 1 from 0 up and 1 / (1 - z) below (Prieto et al., 2025).
SOFTNORM_API softnorm_status softnorm_stablemax(softnorm_array x, softnorm_array y,
                                                const softnorm_score_options* o);

/// Adds a block of each row to that row's running softmax, as in FlashAttention (Dao et al., 2022).
/// It raises the state's `max` to the block's, writes weights = e^(z - max), and adds them to the
/// rescaled `sum`. It is `softmax_state::update` for a whole tile. Columns count from the block's
/// start, so a causal range or a window needs its offset. The option `logsumexp` receives that of
/// all the blocks so far.
SOFTNORM_API softnorm_status softnorm_softmax_update(softnorm_array tile, softnorm_array weights,
                                                     softnorm_states states, softnorm_array factors,
                                                     const softnorm_score_options* o);

/// y = e^z / sum e^z, in three passes: one finds the max, one stores the exponentials in y and sums
/// them, and one reloads and divides them. If y is a half type they wait on the stack, or for a
/// long row are computed again.
SOFTNORM_API softnorm_status softnorm_softmax_three_pass(softnorm_array x, softnorm_array y,
                                                         const softnorm_score_options* o);

/// y = e^z / sum e^z, in three passes: one finds the max, one sums the exponentials, and one
/// computes them again and divides. It writes y once.
SOFTNORM_API softnorm_status softnorm_softmax_three_pass_recompute(softnorm_array x,
                                                                   softnorm_array y,
                                                                   const softnorm_score_options* o);

/// The k largest scores of each row and their columns, in descending order. k is the width of
/// `values`. It takes n + k log k steps.
SOFTNORM_API softnorm_status softnorm_top_k(softnorm_array x, softnorm_array values,
                                            softnorm_array indices,
                                            const softnorm_score_options* o);

/// The k largest log-probabilities z - ln sum e^z of each row and their columns, in descending
/// order. The sum is over the whole row, and k is the width of `logprobs`.
SOFTNORM_API softnorm_status softnorm_log_softmax_top_k(softnorm_array x, softnorm_array logprobs,
                                                        softnorm_array indices,
                                                        const softnorm_score_options* o);

/// The k largest probabilities e^z / sum e^z of each row and their columns, in descending order
/// (Milakov and Gimelshein, 2018). The sum is over the whole row, and k is the width of `probs`. Up
/// to k = 256 (128 in double) it reads a long row once.
SOFTNORM_API softnorm_status softnorm_softmax_top_k(softnorm_array x, softnorm_array probs,
                                                    softnorm_array indices,
                                                    const softnorm_score_options* o);

/// The softmax of the k largest scores of each row, and their columns, in descending order. The sum
/// is over those k alone, as in the gate of a mixture of experts (Shazeer et al., 2017). k is the
/// width of `weights`.
SOFTNORM_API softnorm_status softnorm_top_k_gate(softnorm_array x, softnorm_array weights,
                                                 softnorm_array indices,
                                                 const softnorm_score_options* o);

/// y = e^z / sum e^z, by the Two-Pass algorithm (Dukhan and Ablavatski, 2020). It holds each
/// exponential as a mantissa and an exponent, so it needs no pass for the max. A row whose max is
/// beyond about +-830 (+-363,000 in double) is shifted by it first, at the cost of more passes. On
/// AVX2 it measures slower than `softmax`, beyond the cache too.
SOFTNORM_API softnorm_status softnorm_softmax_two_pass(softnorm_array x, softnorm_array y,
                                                       const softnorm_score_options* o);

/// y = e^(z - phi) / sum e^(z - phi), which is softmax with a constant in place of the max
/// (FlashDecoding++; Hong et al., 2023). A row whose max is outside [phi - 20, phi + 40] is done
/// again with its own max.
SOFTNORM_API softnorm_status softnorm_softmax_unified_max(softnorm_array x, softnorm_array y,
                                                          softnorm_value phi,
                                                          const softnorm_score_options* o);

/// out = softmax(z) v, where z is made from the products q.k, which are never all in memory.
SOFTNORM_API softnorm_status softnorm_attention(softnorm_array q, softnorm_array k,
                                                softnorm_array v, softnorm_array out,
                                                const softnorm_attention_options* o);

/// out = weights(z) v, with any row operator in place of the softmax, or a function of your own.
SOFTNORM_API softnorm_status softnorm_attention_weighted(softnorm_array q, softnorm_array k,
                                                         softnorm_array v, softnorm_array out,
                                                         softnorm_weighting weights,
                                                         const softnorm_attention_options* o);

/// The bytes of `work` with which that call of `attention` uses no heap. They also serve a call
/// with the same head sizes and options that has fewer queries, keys, sequences or workers.
SOFTNORM_API softnorm_status softnorm_attention_work_size(softnorm_array q, softnorm_array k,
                                                          softnorm_array v,
                                                          softnorm_weighting weights,
                                                          size_t* result,
                                                          const softnorm_attention_options* o);

// NOLINTEND(modernize-use-using, modernize-redundant-void-arg)
SOFTNORM_END_C
