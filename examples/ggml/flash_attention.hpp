// ggml's FLASH_ATTN_EXT as calls of sn::attention. It needs only ggml's public header, so any ggml
// program may copy this file.
#pragma once

#include <ggml.h>

#include <cmath>
#include <cstring>
#include <softnorm/attention/attention.hpp>
#include <softnorm/quantized/views.hpp>
#include <vector>

namespace ggml_softnorm {

namespace sn = softnorm;

// The operator's arguments. ggml lists dimensions innermost first: q is d, queries, heads and
// sequences, and k and v likewise. The result is dv, heads, queries and sequences.
struct flash_attention {
  const ggml_tensor* out;
  const ggml_tensor* q = out->src[0];
  const ggml_tensor* k = out->src[1];
  const ggml_tensor* v = out->src[2];
  const ggml_tensor* mask = out->src[3];   // may be null
  const ggml_tensor* sinks = out->src[4];  // may be null
  float scale = parameter(0);
  float max_bias = parameter(1);
  float softcap = parameter(2);

  explicit flash_attention(const ggml_tensor* node) : out(node) {}

  float parameter(int nth) const {
    float value = 0;
    std::memcpy(&value, out->op_params + nth, sizeof value);
    return value;
  }
};

// True if its rows are adjacent values of a type that softnorm reads.
inline bool is_readable(const ggml_tensor* t, bool may_be_quantized = false) {
  const bool is_q8_0 = t->type == GGML_TYPE_Q8_0;
  if (t->type != GGML_TYPE_F32 && t->type != GGML_TYPE_F16 && t->type != GGML_TYPE_BF16 &&
      !(is_q8_0 && may_be_quantized))
    return false;
  const std::size_t unit = ggml_type_size(t->type);
  const auto steps_evenly = [&](int axis) {
    return t->nb[axis] % unit == 0 && (!is_q8_0 || t->nb[axis] >= ggml_row_size(t->type, t->ne[0]));
  };
  return t->nb[0] == unit && steps_evenly(1) && steps_evenly(2);
}

// True if `compute` gives this node the result that ggml defines for it.
inline bool supports(const ggml_tensor* node) {
  if (node->op != GGML_OP_FLASH_ATTN_EXT || ggml_is_empty(node)) return false;
  // A later ggml, or a fork, may give the operator an input or a parameter that is unknown here.
  // The fourth parameter only asks for sums in float, which these always are.
  for (int nth = 5; nth < GGML_MAX_SRC; ++nth) {
    if (node->src[nth] != nullptr) return false;
  }
  for (std::size_t nth = 4; nth < GGML_MAX_OP_PARAMS / sizeof *node->op_params; ++nth) {
    if (node->op_params[nth] != 0) return false;
  }
  const flash_attention a(node);
  return is_readable(a.q) && is_readable(a.k, true) && is_readable(a.v, true) &&
         is_readable(node) && !ggml_is_empty(a.k) && a.k->ne[1] == a.v->ne[1] &&
         a.k->ne[2] == a.v->ne[2] && a.k->ne[3] == a.q->ne[3] && a.v->ne[3] == a.q->ne[3] &&
         (a.mask == nullptr ||
          (is_readable(a.mask) && a.mask->ne[0] >= a.k->ne[1] && a.mask->ne[1] >= a.q->ne[1])) &&
         (a.sinks == nullptr || (a.sinks->type == GGML_TYPE_F32 && ggml_is_contiguous(a.sinks))) &&
         std::isfinite(a.scale) && std::isfinite(a.max_bias) && std::isfinite(a.softcap);
}

// `count` heads of one sequence, from `first` on. `heads` and `rows` say which axes those are.
inline sn::any_view view_of(const ggml_tensor* t, int64_t sequence, int64_t first, int64_t count,
                            int heads = 2, int rows = 1) {
  const auto bytes = [&](int axis) { return static_cast<int64_t>(t->nb[axis]); };
  const sn::dtype type = t->type == GGML_TYPE_F32    ? sn::dtype::f32
                         : t->type == GGML_TYPE_F16  ? sn::dtype::f16
                         : t->type == GGML_TYPE_BF16 ? sn::dtype::bf16
                                                     : sn::dtype::i8;
  const int64_t unit = type == sn::dtype::i8 ? 1 : bytes(0);
  return {static_cast<char*>(t->data) + sequence * bytes(3) + first * bytes(heads),
          type,
          {count, t->ne[rows], t->ne[0]},
          {bytes(heads) / unit, bytes(rows) / unit, 1}};
}

inline sn::input_view cache_of(const ggml_tensor* t, int64_t sequence, int64_t first,
                               int64_t count) {
  const sn::any_view rows = view_of(t, sequence, first, count);
  if (t->type != GGML_TYPE_Q8_0) return rows;
  return sn::q8_0(rows.data, {rows.groups, rows.rows, rows.cols}, rows.group_stride,
                  rows.row_stride);
}

// With ALiBi, ggml's mask holds the negated distances, and each head multiplies it by its slope.
inline std::vector<double> slopes_for(int64_t heads, double max_bias) {
  const double power_of_two = std::exp2(std::floor(std::log2(static_cast<double>(heads))));
  std::vector<double> slopes;
  for (int64_t head = 0; head < heads && max_bias > 0; ++head) {
    const auto h = static_cast<double>(head);
    slopes.push_back(
        std::exp2(-max_bias * (h < power_of_two ? h + 1 : h - power_of_two + 0.5) / power_of_two));
  }
  return slopes;
}

// Writes the result of a node that `supports` accepts. `work` grows as needed, so keep it for the
// next node. It may throw, as sn::attention does.
inline void compute(const ggml_tensor* node, std::vector<std::byte>& work,
                    const sn::executor& threads = {}) {
  const flash_attention a(node);
  const int64_t heads = a.q->ne[2];
  const int64_t group = heads / a.k->ne[2];
  const int64_t planes = a.mask == nullptr ? 1 : a.mask->ne[2];
  // Head h has the mask h % planes. A view can say that only of one plane, or of one for each head.
  const int64_t together = planes == 1 || planes == heads ? heads : 1;
  const int64_t key_heads = (together + group - 1) / group;
  const std::vector<double> slopes = slopes_for(heads, a.max_bias);

  sn::attention_options o;
  o.scale = a.scale;
  o.softcap = std::abs(a.softcap);
  o.executor = threads;
  for (int64_t sequence = 0; sequence < a.q->ne[3]; ++sequence) {
    for (int64_t head = 0; head < heads; head += together) {
      if (a.mask != nullptr) {
        sn::any_view padded =
            view_of(a.mask, sequence % a.mask->ne[3], head % planes, together == 1 ? 1 : planes);
        padded.rows = a.q->ne[1];
        padded.cols = a.k->ne[1];
        o.bias = padded;
      }
      if (!slopes.empty()) o.bias_scale = sn::per_group(sn::row(slopes.data() + head, together));
      if (a.sinks != nullptr)
        o.sink = sn::per_group(sn::row(static_cast<const float*>(a.sinks->data) + head, together));
      const sn::any_view q = view_of(a.q, sequence, head, together);
      const sn::input_view k = cache_of(a.k, sequence, head / group, key_heads);
      const sn::input_view v = cache_of(a.v, sequence, head / group, key_heads);
      const std::size_t bytes = sn::attention_work_size(q, k, v, sn::weighting::softmax(), o);
      if (work.size() < bytes) work.resize(bytes);
      o.work = work;
      sn::attention(q, k, v, view_of(node, sequence, head, together, 1, 2), o);
    }
  }
}

}  // namespace ggml_softnorm
