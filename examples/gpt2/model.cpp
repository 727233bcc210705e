#include "model.hpp"

#include "../plain_loops.hpp"

namespace gpt2 {
namespace {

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

const std::map<std::string, sn::weighting>& normalizers() {
  static const std::map<std::string, sn::weighting> all{
      {"softmax", sn::weighting::softmax()},
      // The s with which the paper converts a model that was trained at 1024 tokens.
      {"ssmax", sn::weighting::ssmax(0.168)},
      {"adaptive_temperature", sn::weighting::adaptive_temperature_softmax()},
      {"sparse_softmax_64", sn::weighting::sparse_softmax(64)},
      {"entmax_1.1", sn::weighting::entmax(1.1)},
      {"entmax_1.5", sn::weighting::entmax(1.5)},
      {"sparsemax", sn::weighting::sparsemax()},
      {"stablemax", sn::weighting::stablemax()},
      {"sigmoid", sn::weighting::sigmoid_attention()},
      {"relu", sn::weighting::relu_attention()},
  };
  return all;
}

model::model(weights all, const sn::weighting& attention, profile& timings)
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

  // Each matrix has a row for each token, in which the heads lie side by side.
  const auto heads_of = [&](auto& m, long first_col, long tokens) {
    return sn::view(m.data() + first_col, {w_.heads, tokens, size}, {size, m.cols(), 1});
  };
  matrix mixed(queries, dim);
  sn::attention_options o;
  o.scale = scale;
  o.range = sn::causal();
  const auto kernel = [&] {
    sn::attention(heads_of(qkv, 0, queries), heads_of(cache, 0, keys), heads_of(cache, dim, keys),
                  heads_of(mixed, 0, queries), attention_, o);
  };
  profile_.run("attention", qkv, kernel, [&](matrix& x) {
    for (long first = 0; first < dim; first += size) {
      matrix z = x.middleCols(first, size) * cache.block(0, first, keys, size).transpose();
      for (long i = 0; i < queries; ++i) {
        const long visible = cached_ + i + 1;
        plain::softmax(&z(i, 0), &z(i, 0), visible, scale);
        z.row(i).tail(keys - visible).setZero();
      }
      x.middleCols(first, size).noalias() = z * cache.block(0, dim + first, keys, size);
    }
  });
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
