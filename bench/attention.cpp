// The calls of sn::attention and its backward pass that compare.py times.
#include <map>
#include <softnorm/executors/openmp.hpp>
#include <softnorm/training.hpp>

#include "problem.hpp"

namespace sn = softnorm;

constexpr std::int64_t q8_0_cache = -1;  // any other type is a `sn::dtype`

// Arrays are dense. With a page size, `table` says where in k and v each page lies.
struct attention_problem {
  std::int64_t heads, key_heads, queries, keys, d;
  std::int64_t query_type, cache_type, is_causal, threads, page_size, forward, backward;
  const char* weighting;
  void *q, *k, *v, *out;
  const std::int64_t* table;
  void *dout, *dq, *dk, *dv;
  float* logsumexp;  // null if it is not saved
};

extern "C" bench::runner* bench_prepare_attention(const attention_problem* given) {
  static const std::map<std::string, sn::weighting> weightings{
      {"softmax", sn::weighting::softmax()},
      {"relu_attention", sn::weighting::relu_attention()},
      {"sigmoid", sn::weighting::sigmoid()},
      {"sigmoid_attention", sn::weighting::sigmoid_attention()},
      {"ssmax", sn::weighting::ssmax(0.43)},
      {"entmax", sn::weighting::entmax(1.5)},
      {"sparsemax", sn::weighting::sparsemax()},
      {"stablemax", sn::weighting::stablemax()},
      {"softplus_attention", sn::weighting::softplus_attention(64)}};
  return new bench::runner([p = *given, weights = weightings.at(given->weighting)] {
    const auto queries = [&](void* data) {
      return sn::any_view(data, static_cast<sn::dtype>(p.query_type), {p.heads, p.queries, p.d});
    };
    const auto cache = [&](void* data) {
      return sn::any_view(data, static_cast<sn::dtype>(p.cache_type), {p.key_heads, p.keys, p.d});
    };
    const std::int64_t starts[] = {0, p.queries};
    sn::attention_options o;
    if (p.is_causal != 0) o.range = sn::causal();
    if (p.page_size != 0)
      o.batch = sn::paged(starts, sn::row(&p.keys, 1), sn::row(p.table, p.keys / p.page_size),
                          p.page_size);
    if (p.threads > 1) o.executor = sn::openmp_executor(p.threads);
    if (p.logsumexp != nullptr) o.logsumexp = sn::row(p.logsumexp, p.heads * p.queries);

    if (p.cache_type == q8_0_cache) {
      const auto blocks = [&](const void* data) {
        return sn::q8_0(data, {p.key_heads, p.keys, p.d});
      };
      sn::attention(queries(p.q), blocks(p.k), blocks(p.v), queries(p.out), weights, o);
    } else if (p.forward != 0) {
      sn::attention(queries(p.q), cache(p.k), cache(p.v), queries(p.out), weights, o);
    }
    if (p.backward != 0) {
      sn::attention_backward(queries(p.q), cache(p.k), cache(p.v), queries(p.out), queries(p.dout),
                             queries(p.dq), cache(p.dk), cache(p.dv), weights, o);
    }
  });
}
