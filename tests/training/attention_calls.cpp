// Attention's backward pass as a user calls it: against central differences of the forward pass,
// in place, and with wrong arguments.
#include <softnorm/training.hpp>
#include <utility>

#include "../support/refusals.hpp"
#include "../support/scenario.hpp"

using namespace test;

namespace {

using weighting = sn::weighting;
using doubles = std::vector<double>;

struct learnable {
  doubles value;
  doubles gradient;
};

// A batch of two samples is folded into the heads. Each has four heads on two key heads, and what
// it learns beside q, k and v is for each of those four.
struct layer {
  static constexpr int64_t heads = 4, groups = 2 * heads, queries = 4, keys = 6, d = 3, dv = 2;

  chooser choose{11};
  learnable q = around(0, groups* queries* d);
  learnable k = around(0, groups / 2 * keys * d);
  learnable v = around(0, groups / 2 * keys * dv);
  learnable table = around(0, heads*(2 * keys - 1));
  learnable scale = around(1.5, heads);
  learnable sink = around(0, heads);
  learnable first = around(2.1, heads);
  learnable second = around(0, heads);
  doubles dout = around(0, groups* queries* dv).value;
  doubles out = dout;
  doubles logsumexp = doubles(groups * queries);
  sn::attention_options o;

  layer() {
    o.scale = sn::repeating(scale.value);
    o.dscale = scale.gradient;
    o.softcap = 2;
    const auto by_head = [](doubles& all) { return sn::rows(all.data(), heads, 2 * keys - 1); };
    o.bias = sn::repeating(sn::by_distance(by_head(table.value), queries, keys));
    o.dbias = sn::gradient_by_distance(by_head(table.gradient), queries, keys);
    o.bias_scale = 0.5;
    o.range = sn::window(5);
  }

  learnable around(double centre, int64_t count) {
    doubles values(static_cast<std::size_t>(count));
    for (double& value : values)
      value = centre + static_cast<double>(choose.below(200'001) - 100'000) / 100'000;
    return {values, doubles(values.size())};
  }

  static sn::view<double> by_query(doubles& all, int64_t cols) {
    return {all.data(), {groups, queries, cols}};
  }
  static sn::view<double> by_key(doubles& all, int64_t cols) {
    return {all.data(), {groups / 2, keys, cols}};
  }

  double loss(const weighting& weights) {
    sn::attention(by_query(q.value, d), by_key(k.value, d), by_key(v.value, dv), by_query(out, dv),
                  weights, o);
    double sum = 0;
    for (std::size_t i = 0; i < out.size(); ++i) sum += out[i] * dout[i];
    return sum;
  }

  // The largest distance of a gradient from its central difference, beyond a share of its size.
  double worst_error(const weighting& weights) {
    loss(weights);
    sn::attention_backward(by_query(q.value, d), by_key(k.value, d), by_key(v.value, dv),
                           by_query(out, dv), by_query(dout, dv), by_query(q.gradient, d),
                           by_key(k.gradient, d), by_key(v.gradient, dv), weights, o);
    reals errors;
    for (learnable* each : {&q, &k, &v, &table, &scale, &sink, &first, &second}) {
      for (std::size_t i = 0; i < each->value.size(); ++i) {
        constexpr double step = 1e-6;
        const double before = each->value[i];
        each->value[i] = before + step;
        const double above = loss(weights);
        each->value[i] = before - step;
        const double slope = (above - loss(weights)) / (2 * step);
        each->value[i] = before;
        errors.push_back(std::abs(each->gradient[i] - slope) / (1 + std::abs(slope)));
      }
    }
    return static_cast<double>(largest_of(errors));
  }
};

}  // namespace

TEST_CASE("attention_backward gives the central differences of attention, with every weighting",
          "[attention][training]") {
  struct choice {
    weighting (*make)(const sn::row_value& first, const sn::row_value& second);
    int learned = 0;
    bool has_denominator = false;
  };
#define WITH(...)                                                      \
  []([[maybe_unused]] const auto& a, [[maybe_unused]] const auto& b) { \
    return weighting::__VA_ARGS__;                                     \
  }
  const choice all[] = {{WITH(softmax()), 0, true},
                        {WITH(softmax_online()), 0, true},
                        {WITH(softmax_unified_max(1)), 0, true},
                        {WITH(ssmax(a)), 1, true},
                        {WITH(ssmax_biased(a, b)), 2, true},
                        {WITH(sparse_softmax(3)), 0, true},
                        {WITH(sigmoid())},
                        {WITH(sigmoid_attention())},
                        {WITH(relu_attention())},
                        {WITH(reluformer(1.5))},
                        {WITH(sparsemax())},
                        {WITH(entmax(a)), 1},
                        {WITH(stablemax())},
                        {WITH(power_softmax(4, 0.5))},
                        {WITH(softplus_attention(64))},
                        {WITH(softplus_attention_reweight(3, 1))},
                        {WITH(sa_softmax())},
                        {WITH(sa_softmax_normalized())},
                        {WITH(normalized_attention(a, b)), 2},
                        {WITH(soft_top_k(2))},
                        {WITH(gumbel_activation())}};
#undef WITH
  for (const choice& each : all) {
    layer l;
    const weighting weights =
        each.make(sn::repeating(l.first.value), sn::repeating(l.second.value));
    if (each.learned > 0) l.o.dparameter = l.first.gradient;
    if (each.learned > 1) l.o.dsecond_parameter = sn::repeating(l.second.gradient);
    INFO(weights.detail_form.name);
    if (each.has_denominator) {
      l.o.sink = sn::repeating(l.sink.value);
      l.o.dsink = l.sink.gradient;
      CHECK(l.worst_error(weights) < 1e-7);
      l.o.logsumexp = l.logsumexp;
    }
    CHECK(l.worst_error(weights) < 1e-7);
  }
}

TEST_CASE("a shared bias and a sink have the same gradients on any threads, and by query too",
          "[attention][training]") {
  constexpr int64_t heads = 2, groups = 3 * heads, tokens = 130, d = 4, reach = tokens + 1;
  const floats values = ramp(groups * tokens * d);
  const floats table = ramp(heads * (2 * reach + 1));
  const floats sinks{0.5F, -1};
  floats out(values.size()), unread(3 * values.size());
  const auto all = [&](auto* data) { return sn::view(data, {groups, tokens, d}); };
  const auto x = all(values.data());
  const auto run = [&](int workers, int64_t dsinks) {
    floats dtable(table.size(), 42), dsink(static_cast<std::size_t>(dsinks));
    sn::attention_options o;
    o.bias = sn::repeating(
        sn::by_distance(sn::rows(table.data(), heads, 2 * reach + 1), tokens, tokens, 1));
    o.dbias =
        sn::gradient_by_distance(sn::rows(dtable.data(), heads, 2 * reach + 1), tokens, tokens, 1);
    o.sink = sn::repeating(sinks);
    o.dsink = dsink;
    o.executor = threads(workers);
    sn::attention(x, x, x, all(out.data()), o);
    sn::attention_backward(x, x, x, all(out.data()), x, all(unread.data()),
                           all(&unread[values.size()]), all(&unread[2 * values.size()]), o);
    return std::pair{dtable, dsink};
  };
  const auto alone = run(1, heads);
  for (const int workers : {2, 5}) CHECK(run(workers, heads) == alone);
  // No query is so far from a key as the table's ends are.
  CHECK(std::count(alone.first.begin(), alone.first.end(), 42) == heads * 4);

  reals by_head(heads);
  const floats by_query = run(1, groups * tokens).second;
  for (std::size_t row = 0; row < by_query.size(); ++row)
    by_head[row / tokens % heads] += by_query[row];
  CHECK_CLOSE(alone.second, by_head, 1);
}

TEST_CASE("dq may be q, out or dout, and the gradients may lie side by side",
          "[attention][training]") {
  constexpr int64_t tokens = 110, d = 5;
  const floats qkv = ramp(tokens * 3 * d);
  const auto part = [](auto& all, int64_t nth) {
    return sn::view(all.data() + nth * d, {1, tokens, d}, {0, 3 * d, 1});
  };
  floats inputs = ramp(qkv.size(), 2);  // q, out and dout
  sn::attention(part(inputs, 0), part(qkv, 1), part(qkv, 2), part(inputs, 1));
  floats apart(qkv.size());
  sn::attention_backward(part(inputs, 0), part(qkv, 1), part(qkv, 2), part(inputs, 1),
                         part(inputs, 2), part(apart, 0), part(apart, 1), part(apart, 2));
  for (int64_t replaced = 0; replaced < 3; ++replaced) {
    floats own = inputs;
    floats got(qkv.size());
    sn::attention_backward(part(own, 0), part(qkv, 1), part(qkv, 2), part(own, 1), part(own, 2),
                           part(own, replaced), part(got, 1), part(got, 2));
    for (int64_t row = 0; row < tokens; ++row)
      std::copy_n(own.begin() + (3 * row + replaced) * d, d, got.begin() + 3 * row * d);
    CHECK(got == apart);
  }
}

TEST_CASE("a lone key keeps all the weight under a saved logsumexp, however its score was rounded",
          "[attention][training]") {
  // These terms add up to 3 in turn, and to 6 if the first meets the third.
  const floats q{1e8F, 3, -1e8F, 3}, k(4, 1), v{2}, dout{0.25F};
  for (const int64_t queries : {1, 24, 25}) {
    const auto size = static_cast<std::size_t>(queries);
    floats out(size), logsumexp(size), dq(4 * size), dk(4), dv(1);
    const auto for_each_query = [&](const floats& row) {
      return sn::view(row.data(), {1, queries, static_cast<int64_t>(row.size())}, {0, 0, 1});
    };
    const auto outs = sn::rows(out.data(), queries, 1);
    sn::attention_options o;
    o.logsumexp = logsumexp;
    sn::attention(for_each_query(q), k, v, outs, o);
    sn::attention_backward(for_each_query(q), k, v, outs, for_each_query(dout),
                           sn::rows(dq.data(), queries, 4), dk, dv, o);
    INFO(queries << " queries");
    CHECK_CLOSE(dv, reals{0.25L * static_cast<real>(queries)}, 4);
  }
}

TEST_CASE("keys that no head reads get a gradient of 0", "[attention][training]") {
  const floats values = ramp(8);
  floats dk(8, 42), dv(8, 42);
  const sn::view<float> no_heads(nullptr, {0, 3, 2});
  const auto cache = [](auto& all) { return sn::view(all.data(), {2, 2, 2}); };
  sn::attention_backward(no_heads, cache(values), cache(values), no_heads, no_heads, no_heads,
                         cache(dk), cache(dv));
  CHECK((dk == floats(8) && dv == floats(8)));
}

TEST_CASE_METHOD(fixture, "attention_backward refuses what has no gradient, and wrong arguments",
                 "[attention][training]") {
  // One query on two keys, with d = 2. The gradients are all in y.
  const auto q = sn::rows(x.data(), 1, 2);
  const auto kv = sn::rows(x.data(), 2, 2);
  const auto dq = sn::rows(y.data(), 1, 2);
  const auto dk = sn::rows(&y[2], 2, 2);
  const auto dv = sn::rows(&y[6], 2, 2);
  const auto spare = sn::row(&y[10], 2);
  sn::attention_options o;
  const auto with = [&](const weighting& weights) {
    sn::attention_backward(q, kv, kv, q, q, dq, dk, dv, weights, std::exchange(o, {}));
  };
  const weighting softmax = weighting::softmax();

  REFUSES("the weighting binary_softmax has no gradient", with(weighting::binary_softmax(0.5)));
  REFUSES("the weighting adaptive_temperature_softmax has no gradient",
          with(weighting::adaptive_temperature_softmax()));
  REFUSES("the weighting custom has no gradient", with(weighting::custom([](auto, auto) {})));
  REFUSES("alpha must be", with(weighting::entmax(0.5)));

  const int starts[] = {0, 1}, counts[] = {2}, pages[] = {0};
  REFUSES("a paged batch has no gradient", o.batch = sn::paged(starts, counts, pages, 2);
          with(softmax));
  const std::int8_t codes[4] = {};
  const auto coded = sn::quantized(sn::rows(codes, 2, 2), 0.5);
  REFUSES("k is an 8-bit view", sn::attention_backward(q, coded, kv, q, q, dq, dk, dv));
  REFUSES("v is an 8-bit view", sn::attention_backward(q, kv, coded, q, q, dq, dk, dv));
  REFUSES("team_member", o.executor = sn::team_member(0, 2); with(softmax));

  REFUSES("out is 1 x 2 x 2", sn::attention_backward(q, kv, kv, kv, q, dq, dk, dv));
  REFUSES("dout is 1 x 2 x 2", sn::attention_backward(q, kv, kv, q, kv, dq, dk, dv));
  REFUSES("dq is 1 x 2 x 2", sn::attention_backward(q, kv, kv, q, q, dk, dk, dv));
  REFUSES("dv is 1 x 1 x 2", sn::attention_backward(q, kv, kv, q, q, dq, dk, spare));
  REFUSES("dout cannot be repeating",
          sn::attention_backward(q, kv, kv, q, sn::repeating(q), dq, dk, dv));
  REFUSES("dk cannot be repeating",
          sn::attention_backward(q, kv, kv, q, q, dq, sn::repeating(dk), dv));
  REFUSES("overlaps dk", sn::attention_backward(q, kv, kv, q, q, dq, dk, dk));
  REFUSES("overlaps k", sn::attention_backward(q, dk, kv, q, q, dq, dk, dv));
  REFUSES("logsumexp is 1 x 1 x 3", o.logsumexp = few; with(softmax));
  REFUSES("must have attention_backward_work_size's", o.work = few; with(softmax));

  REFUSES("dsink needs the option sink", o.dsink = sn::row(few.data(), 1); with(softmax));
  REFUSES("dscale has 3 values", o.dscale = few; with(softmax));
  REFUSES("dparameter has no meaning for the weighting reluformer", o.dparameter = spare;
          with(weighting::reluformer(1)));
  REFUSES("dsecond_parameter has no meaning for the weighting ssmax", o.dsecond_parameter = spare;
          with(weighting::ssmax(1)));
  REFUSES("dbias needs the option bias", o.dbias = spare; with(softmax));
  REFUSES("dbias is 1 x 1 x 3", o.bias = q; o.dbias = few; with(softmax));
  sn::f16 halves[2] = {};
  REFUSES("dbias is f16, but must be float", o.bias = q; o.dbias = halves; with(softmax));
}
