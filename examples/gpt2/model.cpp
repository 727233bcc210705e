#include "model.hpp"

#include "../plain_loops.hpp"

namespace gpt2 {
namespace {

using scores = sn::view<float>;
using options = const sn::score_options&;

matrix apply(const layer& linear, const matrix& x) {
  matrix y = linear.bias.replicate(x.rows(), 1);
  y.noalias() += x * linear.weight;
  return y;
}

void gelu(matrix& m) {
  auto x = m.array();
  x = 0.5F * x * (1 + (0.7978845608F * (x + 0.044715F * x.cube())).tanh());
}

}  // namespace

const std::map<std::string, normalizer>& normalizers() {
  static const std::map<std::string, normalizer> all{
      {"softmax", [](scores s, options o) { sn::softmax(s, s, o); }},
      // The s with which the paper converts a model that was trained at 1024 tokens.
      {"ssmax", [](scores s, options o) { sn::ssmax(s, s, 0.168, o); }},
      {"adaptive_temperature",
       [](scores s, options o) { sn::adaptive_temperature_softmax(s, s, o); }},
      {"sparse_softmax_64", [](scores s, options o) { sn::sparse_softmax(s, s, 64, o); }},
      {"entmax_1.1", [](scores s, options o) { sn::entmax(s, s, 1.1, o); }},
      {"entmax_1.5", [](scores s, options o) { sn::entmax(s, s, 1.5, o); }},
      {"sparsemax", [](scores s, options o) { sn::sparsemax(s, s, o); }},
      {"stablemax", [](scores s, options o) { sn::stablemax(s, s, o); }},
      {"sigmoid", [](scores s, options o) { sn::sigmoid_attention(s, s, o); }},
      {"relu", [](scores s, options o) { sn::relu_attention(s, s, o); }},
  };
  return all;
}

model::model(weights all, normalizer attention, profile& timings)
    : w_(std::move(all)),
      attention_(attention),
      profile_(timings),
      caches_(w_.blocks.size(), matrix::Zero(context(), 2 * w_.tokens.cols())) {}

// stream += update, and update becomes the normalized stream.
void model::add_and_normalize(matrix& update, matrix& stream, const layer& norm) {
  sn::norm_options o;
  o.weight = norm.weight;
  o.bias = norm.bias;
  const auto kernel = [&] {
    sn::add_layer_norm(view_of(update), view_of(stream), view_of(stream), view_of(update), w_.eps,
                       o);
  };
  profile_.run("add_layer_norm", update, kernel, [&](matrix& x) {
    x += stream;
    for (long i = 0; i < x.rows(); ++i)
      plain::layer_norm(&x(i, 0), &x(i, 0), x.cols(), norm.weight.data(), norm.bias.data());
  });
}

matrix model::attend(const matrix& qkv, matrix& cache, float scale) {
  const long queries = qkv.rows();
  const long keys = cached_ + queries;
  const long dim = qkv.cols() / 3;
  const long size = dim / w_.heads;
  cache.middleRows(cached_, queries) = qkv.rightCols(2 * dim);

  matrix all(w_.heads * queries, keys);
  for (long head = 0; head < w_.heads; ++head) {
    all.middleRows(head * queries, queries).noalias() =
        qkv.middleCols(head * size, size) * cache.block(0, head * size, keys, size).transpose();
  }

  sn::score_options o;
  o.scale = scale;
  o.range = sn::causal();
  const auto kernel = [&] { attention_(sn::view(all.data(), {w_.heads, queries, keys}), o); };
  profile_.run("attention softmax", all, kernel, [&](matrix& x) {
    for (long i = 0; i < x.rows(); ++i) {
      const long visible = cached_ + i % queries + 1;
      plain::softmax(&x(i, 0), &x(i, 0), visible, scale);
      x.row(i).tail(keys - visible).setZero();
    }
  });

  matrix mixed(queries, dim);
  for (long head = 0; head < w_.heads; ++head) {
    mixed.middleCols(head * size, size).noalias() =
        all.middleRows(head * queries, queries) * cache.block(0, dim + head * size, keys, size);
  }
  return mixed;
}

matrix model::logits(const std::vector<long>& tokens, long wanted) {
  const auto count = static_cast<long>(tokens.size());
  matrix stream = w_.positions.middleRows(cached_, count);
  matrix x(count, stream.cols());
  for (long i = 0; i < count; ++i) x.row(i) = w_.tokens.row(tokens[static_cast<std::size_t>(i)]);
  for (std::size_t number = 0; number < w_.blocks.size(); ++number) {
    const block& b = w_.blocks[number];
    add_and_normalize(x, stream, b.attention_norm);
    x = apply(b.attention_out, attend(apply(b.qkv, x), caches_[number], b.score_scale));
    add_and_normalize(x, stream, b.mlp_norm);
    x = apply(b.mlp_in, x);
    gelu(x);
    x = apply(b.mlp_out, x);
  }
  add_and_normalize(x, stream, w_.final_norm);
  cached_ += count;
  return x.bottomRows(wanted) * (w_.head.size() > 0 ? w_.head : w_.tokens).transpose();
}

}  // namespace gpt2
