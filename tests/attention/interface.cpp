// Attention as users call it: literal values, 8-bit caches, custom weightings, C, and mistakes.
#include <softnorm/softnorm.h>

#include <set>

#include "../support/refusals.hpp"

using namespace test;

namespace {

using weighting = sn::weighting;

// 4 heads on 2, with 3 queries and 40 keys.
struct layer {
  floats q = ramp(4UL * 3 * 32);
  floats k = ramp(2UL * 40 * 32, 2);
  floats v = ramp(2UL * 40 * 32, -3);
  floats out = floats(q.size(), 42);
  sn::view<float> queries{q.data(), {4, 3, 32}};
  sn::view<float> keys{k.data(), {2, 40, 32}};
  sn::view<float> values{v.data(), {2, 40, 32}};
  sn::view<float> result{out.data(), {4, 3, 32}};
  sn::attention_options o;

  floats run(const weighting& weights = weighting::softmax()) {
    sn::attention(queries, keys, values, result, weights, o);
    return taken();
  }

  floats taken() {
    floats got = out;
    std::fill(out.begin(), out.end(), 42.0F);
    return got;
  }

  // What is wrong with the way `call` fails, or nothing. Options are reset afterwards.
  std::string flaw(const std::string& wanted, const std::function<void()>& call) {
    std::string message = "no error";
    try {
      call();
    } catch (const sn::error& error) {
      message = error.what();
    }
    o = {};
    if (taken() != floats(out.size(), 42) || k != ramp(k.size(), 2)) return "something was written";
    return message.find(wanted) != std::string::npos ? "" : message;
  }
};

}  // namespace

TEST_CASE("attention on small numbers", "[attention]") {
  const float q[] = {1, 1};
  const float k[] = {0, std::log(3.0F)};
  const float v[] = {4, 8};
  floats out(2);
  floats logsumexp(2);
  sn::attention_options o;
  o.range = sn::causal();
  o.logsumexp = logsumexp;
  sn::attention(sn::rows(q, 2, 1), sn::rows(k, 2, 1), sn::rows(v, 2, 1), sn::rows(out.data(), 2, 1),
                o);
  CHECK_CLOSE(out, {4, 7});
  CHECK_CLOSE(logsumexp, {0, std::log(4.0L)});

  // SSMax's factor is 0 for one key.
  const float endless[] = {infinite, 0};
  sn::attention(sn::rows(q, 2, 1), sn::rows(endless, 2, 1), sn::rows(v, 2, 1),
                sn::rows(out.data(), 2, 1), weighting::ssmax(0.43), o);
  CHECK_CLOSE(out, {4, 4});
}

TEST_CASE_METHOD(layer, "parts of the keys merge by their logsumexp", "[attention]") {
  floats sums[2] = {floats(12), floats(12)};
  floats parts[2];
  for (int part = 0; part < 2; ++part) {
    o.range = sn::between(17 * part, 17 + 23 * part);
    o.logsumexp = sums[part];
    parts[part] = run();
  }
  reals merged;
  for (std::size_t i = 0; i < out.size(); ++i) {
    const real second = 1 / (1 + std::exp(real{sums[0][i / 32]} - sums[1][i / 32]));
    merged.push_back(parts[0][i] * (1 - second) + parts[1][i] * second);
  }
  o = {};
  CHECK_CLOSE(run(), merged, 0, 3e-6L);
}

TEST_CASE_METHOD(layer, "attention may write over q", "[attention]") {
  const floats apart = run();
  for (int member = 0; member < 16; ++member) {
    o.executor = sn::team_member(member, 16);
    sn::attention(queries, keys, values, queries, o);
  }
  CHECK(q == apart);
}

TEST_CASE_METHOD(layer, "8-bit keys and values give what their values do", "[attention]") {
  std::vector<std::int8_t> codes(k.size());
  std::vector<sn::f8_e4m3> bytes(k.size());
  floats scales(2UL * 40);
  std::vector<char> blocks(2UL * 40 * 34);
  const sn::quantized_view caches[] = {
      sn::auto_scaled(sn::view(codes.data(), {2, 40, 32}), sn::view(scales.data(), {2, 40, 1})),
      sn::quantized(sn::view(bytes.data(), {2, 40, 32}, {32, 64, 1}), 0.25),
      sn::q8_0(blocks.data(), {2, 40, 32}, 34, 68)};
  const int starts[] = {0, 3};
  const int count[] = {37};
  const int table[] = {4, 0, 3, 1, 2};
  for (const sn::quantized_view& cache : caches) {
    sn::affine(keys, cache);
    sn::affine(cache, values);
    o.batch = &cache == caches ? sn::batch{} : sn::paged(starts, count, table, 8);
    for (const int64_t heads : {4, 12}) {  // read in place, and packed
      const floats many = ramp(static_cast<std::size_t>(heads) * 3 * 32 * 2);
      floats want(many.size());
      floats got(many.size());
      const auto shaped = [&](auto* data) { return sn::view(data, {2 * heads, 3, 32}); };
      sn::attention(shaped(many.data()), values, values, shaped(want.data()), o);
      sn::attention(shaped(many.data()), cache, cache, shaped(got.data()), o);
      CHECK(got == want);
    }
  }
}

TEST_CASE_METHOD(layer, "a weighting's parameter may differ by head", "[attention]") {
  const double orders[] = {1, 1.5, 2, 1.25};
  for (const auto make : {+[](const sn::row_value& a) { return weighting::entmax(a); },
                          +[](const sn::row_value& s) { return weighting::ssmax(s); }}) {
    const floats mixed = run(make(sn::per_group(orders)));
    for (int head = 0; head < 4; ++head) {
      const floats same = run(make(orders[head]));
      CHECK(std::equal(same.begin() + head * 96L, same.begin() + (head + 1) * 96L,
                       mixed.begin() + head * 96L));
    }
  }
}

TEST_CASE_METHOD(layer, "a custom weighting sees each whole row once, and cannot revive a key",
                 "[attention]") {
  const int query_starts[] = {0, 1, 3};
  const int key_starts[] = {0, 11, 40};
  std::vector<char> keep(29, 1);
  keep[5] = 0;
  for (const std::size_t head : {0U, 1U})
    v[(head * 40 + 5) * 32] = v[(head * 40 + 16) * 32] = not_a_number;
  o.batch = sn::packed(query_starts, key_starts);
  o.range = sn::causal();
  o.keep = keep;
  std::multiset<std::vector<int64_t>> seen;
  const floats got = run(weighting::custom([&](sn::view<float> z, sn::attention_place at) {
    for (int64_t i = 0; i < z.groups * z.rows; ++i) {
      float* row = z.data + i / z.rows * z.group_stride + i % z.rows * z.row_stride;
      seen.insert({at.sequence, at.head + i / z.rows, at.query + i % z.rows, at.queries, z.cols,
                   std::count(row, row + z.cols, -infinite)});
      std::fill_n(row, z.cols, 1.0F);
    }
  }));
  std::multiset<std::vector<int64_t>> rows;
  reals sums;
  for (int64_t head = 0; head < 4; ++head) {
    rows.insert({{0, head, 0, 1, 11, 1}, {1, head, 0, 2, 29, 2}, {1, head, 1, 2, 29, 1}});
    for (const auto& [first, count] : {std::pair{0, 11}, {11, 28}, {11, 29}}) {
      for (int64_t col = 0; col < 32; ++col) {
        real& total = sums.emplace_back(0);
        for (int64_t j = 0; j < count; ++j)
          total += j == 5 ? 0 : v.begin()[(head / 2 * 40 + first + j) * 32 + col];
      }
    }
  }
  CHECK(seen == rows);
  CHECK_CLOSE(got, sums, 0, 3e-5L);
}

TEST_CASE_METHOD(layer, "a custom weighting may own memory, change, or throw", "[attention]") {
  const auto tempered = [scale = floats{0.5F}](auto z, sn::attention_place) {
    sn::score_options own;
    own.scale = scale[0];
    sn::softmax(z, z, own);
  };
  o.scale = 0.5;
  const floats got = run(weighting::custom(tempered));
  o.scale = 0.25;
  const floats want = run();
  CHECK_CLOSE(got, reals(want.begin(), want.end()), 0, 3e-6L);
  CHECK(run(weighting::custom([scale = floats{1}](auto& z, auto&) mutable {
          sn::score_options own;
          own.scale = scale[0];
          sn::softmax(z, z, own);
        })) == got);
  int calls = 0;
  auto counting = [&calls, own = 0](auto, auto) mutable { calls = ++own; };
  run(weighting::custom(counting));
  run(weighting::custom(counting));
  CHECK(calls == 4);
  void (&plain)(sn::view<float>, sn::attention_place) =
      *+[](sn::view<float> z, sn::attention_place) { sn::softmax(z, z); };
  CHECK(run(weighting::custom(plain)) == got);
  CHECK_THROWS_AS(run(weighting::custom([](auto, auto) { throw std::domain_error("mine"); })),
                  std::domain_error);
}

TEST_CASE_METHOD(layer, "attention from C has the bits of C++", "[attention][c]") {
  const auto in_c = [](const sn::view<float>& a) {
    return softnorm_view(a.data, SOFTNORM_F32, a.groups, a.rows, a.cols);
  };
  const auto list = [](const int* data, int count) {
    return softnorm_row(data, SOFTNORM_I32, count);
  };
  softnorm_attention_options c = softnorm_attention_defaults();
  const auto run_in_c = [&](const softnorm_weighting& weights) {
    CHECK(softnorm_attention_weighted(in_c(queries), in_c(keys), in_c(values), in_c(result),
                                      weights, &c) == SOFTNORM_OK);
    return taken();
  };
  CHECK(softnorm_attention(in_c(queries), in_c(keys), in_c(values), in_c(result), nullptr) ==
        SOFTNORM_OK);
  const floats plain = taken();
  CHECK(plain == run());

  const softnorm_value two = softnorm_number(2);
  const softnorm_value half = softnorm_number(0.5);
#define SAME(name, in_c, in_cpp) \
  CHECK(run_in_c(softnorm_weighting_##name in_c) == run(weighting::name in_cpp))
  SAME(softmax, (), ());
  SAME(softmax_online, (), ());
  SAME(softmax_three_pass, (), ());
  SAME(softmax_three_pass_recompute, (), ());
  SAME(softmax_two_pass, (), ());
  SAME(softmax_unified_max, (two), (2));
  SAME(ssmax, (half), (0.5));
  SAME(ssmax_biased, (half, two), (0.5, 2));
  SAME(sparse_softmax, (two), (2));
  SAME(sigmoid, (), ());
  SAME(sigmoid_attention, (), ());
  SAME(relu_attention, (), ());
  SAME(reluformer, (two), (2));
  SAME(softplus_attention, (32), (32));
  SAME(softplus_attention_reweight, (3, half), (3, 0.5));
  SAME(stablemax, (), ());
  SAME(power_softmax, (4, 0.5), (4, 0.5));
  SAME(sa_softmax, (), ());
  SAME(sa_softmax_normalized, (), ());
  SAME(normalized_attention, (two, half), (2, 0.5));
  SAME(adaptive_temperature_softmax, (), ());
  SAME(sparsemax, (), ());
  SAME(entmax, (two), (2));
  SAME(soft_top_k, (two), (2));
  SAME(gumbel_activation, (), ());
  SAME(binary_softmax, (half), (0.5));
#undef SAME

  int64_t rows_seen = 0;
  const auto weigh = [](void* counter, const softnorm_array* z,
                        const softnorm_attention_place* at) {
    *static_cast<int64_t*>(counter) +=
        at->queries == 3 && at->head % 2 == 0 ? z->groups * z->rows : 0;
    softnorm_stablemax(*z, *z, nullptr);
  };
  CHECK(run_in_c(softnorm_weighting_custom(weigh, &rows_seen)) == run(weighting::stablemax()));
  CHECK(rows_seen == 12);

  const int starts[] = {0, 1, 3};
  const int key_starts[] = {0, 11, 40};
  const int counts[] = {9, 16};
  const int table[] = {4, 1, 0, 2};
  const softnorm_array pages = softnorm_rows(table, SOFTNORM_I32, 2, 2);
  const softnorm_weighting softmax = softnorm_weighting_softmax();
  c.batch = softnorm_packed(list(starts, 3), list(key_starts, 3));
  o.batch = sn::packed(starts, key_starts);
  CHECK(run_in_c(softmax) == run());
  c.batch = softnorm_paged(list(starts, 3), list(counts, 2), pages, 8);
  o.batch = sn::paged(starts, counts, sn::rows(table, 2, 2), 8);
  CHECK(run_in_c(softmax) == run());
  keys = {k.data(), {10, 8, 32}};
  values = {v.data(), {10, 8, 32}};
  c.batch = softnorm_paged_by_head(list(starts, 3), list(counts, 2), pages, 2);
  o.batch = sn::paged_by_head(starts, counts, sn::rows(table, 2, 2), 2);
  std::size_t bytes = 0;
  CHECK(softnorm_attention_work_size(in_c(queries), in_c(keys), in_c(values), softmax, &bytes,
                                     &c) == SOFTNORM_OK);
  std::vector<std::byte> work(bytes);
  c.work = softnorm_row(work.data(), SOFTNORM_U8, static_cast<int64_t>(bytes));
  CHECK(run_in_c(softmax) == run());
}

TEST_CASE_METHOD(layer, "attention refuses mistakes before it writes", "[attention]") {
  const auto part = [](sn::view<float> all, int64_t groups, int64_t rows, int64_t cols) {
    return sn::view(all.data, {groups, rows, cols});
  };
  REFUSES("k is 2 x 40 x 16, but must be 2 x 40 x 32",
          sn::attention(queries, part(keys, 2, 40, 16), values, result));
  REFUSES("v is 2 x 39 x 32, but must be 2 x 40 x 32",
          sn::attention(queries, keys, part(values, 2, 39, 32), result));
  REFUSES("out is 4 x 3 x 32, but must be 4 x 3 x 8",
          sn::attention(queries, keys, part(values, 2, 40, 8), result));
  REFUSES("q has 4 heads, which must be a multiple of k's 3",
          sn::attention(queries, part(keys, 3, 5, 32), part(values, 3, 5, 32), result));
  REFUSES("overlaps k", sn::attention(queries, part(keys, 4, 3, 32), part(values, 4, 3, 32),
                                      part(keys, 4, 3, 32)));
  const std::vector<double> doubles(k.size());
  REFUSES("k is double",
          sn::attention(queries, sn::view(doubles.data(), {2, 40, 32}), values, result));
  REFUSES("bias is 1 x 3 x 41, but must be 1 x 3 x 40", o.bias = part(values, 1, 3, 41); run());
  const float three[] = {1, 2, 3};
  REFUSES("alibi has 3 values per_group, but q has 4", o.alibi = sn::per_group(three); run());
  REFUSES("scale must be finite", o.scale = infinite; run());
  REFUSES("sink has no meaning for the weighting sparsemax", o.sink = 1;
          run(weighting::sparsemax()));
  REFUSES("alpha must be >= 1", run(weighting::entmax(0.5)));
  REFUSES("gamma must be > 0", run(weighting::reluformer(0)));
  REFUSES("s has no value", run(weighting::ssmax({})));
  REFUSES("takes no view of float",
          run(weighting::custom([](sn::view<double>, sn::attention_place) {})));

  std::vector<std::byte> work(sn::attention_work_size(queries, keys, values, weighting::softmax()) -
                              1);
  REFUSES("but must have attention_work_size's", o.work = work; run());
  REFUSES("work must be one run", o.work = sn::rows(work.data(), 2, 8, 16); run());
  REFUSES("overlaps v", o.work = v; run());

  using list = std::vector<int>;
  const auto packed = [&](const list& query_starts, const list& key_starts) {
    o.batch = sn::packed(query_starts, key_starts);
    run();
  };
  REFUSES("query_starts[2] is 1", packed({0, 2, 1, 3}, {0, 1, 2, 3}));
  REFUSES("query_starts must run from 0 to q's 3 rows", packed({0, 2}, {0, 40}));
  REFUSES("query_starts is empty", packed({}, {}));
  REFUSES("key_starts[1] is 4", packed({0, 3}, {5, 4}));
  REFUSES("key_starts[1] is 41", packed({0, 3}, {0, 41}));
  REFUSES("key_starts has 2 values, but 2 sequences need 3", packed({0, 1, 3}, {0, 40}));
  REFUSES("query_starts is float, but must be integers", o.batch = sn::packed(three, three); run());
  REFUSES("keep is 1 x 1 x 20, but must be 1 x 1 x 30", const list flags(20); o.keep = flags;
          packed({0, 1, 3}, {0, 10, 40}));

  const list starts{0, 3};
  const auto paged = [&](const list& counts, const list& table, int size) {
    o.batch = sn::paged(starts, counts, table, size);
    run();
  };
  REFUSES("table[0][1] is page 5, but k holds 5 pages of 8 keys", paged({9}, {0, 5}, 8));
  REFUSES("table[0][0] is page -1", paged({1}, {-1}, 8));
  REFUSES("key_counts[0] is 17, but a row of the table holds 0 to 16 keys", paged({17}, {0, 1}, 8));
  REFUSES("key_counts[0] is -1", paged({-1}, {0, 1}, 8));
  REFUSES("page_size must be at least 1", paged({1}, {0}, 0));
  REFUSES("key_heads is 4, but must divide k's 2 groups", const list one{1};
          o.batch = sn::paged_by_head(starts, one, one, 4); run());
}
