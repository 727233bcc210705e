// A server's attention: two prompts in one call, then a token for each, on a paged f16 cache.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <random>
#include <softnorm/softnorm.hpp>
#include <vector>

namespace sn = softnorm;

namespace {

constexpr long heads = 8;
constexpr long key_heads = 2;
constexpr long d = 64;
constexpr long page_size = 16;
constexpr long pages = 8;

// A model's projections give tokens x heads x d, and attention takes heads x tokens x d.
template <class T>
sn::view<T> by_head(T* data, long count, long tokens) {
  return {data, {count, tokens, d}, {d, count * d, 1}};
}

template <class T>
std::vector<T> random_values(long count) {
  static std::mt19937 random(1);
  std::vector<T> values(static_cast<std::size_t>(count));
  for (T& value : values) value = T(std::normal_distribution<float>()(random));
  return values;
}

}  // namespace

int main() {
  const auto k = random_values<sn::f16>(pages * page_size * key_heads * d);
  const auto v = random_values<sn::f16>(pages * page_size * key_heads * d);
  const auto keys = by_head(k.data(), key_heads, pages * page_size);
  const auto values = by_head(v.data(), key_heads, pages * page_size);
  const int table[2][3] = {{5, 0, 3}, {6, 1, -1}};  // each request's pages
  const int lengths[] = {40, 20};

  // Both prompts, end to end.
  const int prompt_starts[] = {0, 40, 60};
  const auto q = random_values<float>(60 * heads * d);
  std::vector<float> out(q.size());
  sn::attention_options o;
  o.range = sn::causal();
  o.batch = sn::paged(prompt_starts, lengths, sn::rows(table), page_size);

  // The work of the largest call serves the smaller ones, so no step allocates.
  std::vector<std::byte> work(sn::attention_work_size(by_head(q.data(), heads, 60), keys, values,
                                                      sn::weighting::softmax(), o));
  o.work = work;
  sn::attention(by_head(q.data(), heads, 60), keys, values, by_head(out.data(), heads, 60), o);

  // A decoding step has one query for each request. Here they are the prompts' last ones again.
  const int token_starts[] = {0, 1, 2};
  const sn::view<const float> last(q.data() + 39 * heads * d, {heads, 2, d},
                                   {d, 20 * heads * d, 1});
  std::vector<float> step(2 * heads * d);
  o.batch = sn::paged(token_starts, lengths, sn::rows(table), page_size);
  sn::attention(last, keys, values, by_head(step.data(), heads, 2), o);

  const bool agree = std::equal(step.end() - heads * d, step.end(), out.end() - heads * d,
                                [](float a, float b) { return std::abs(a - b) < 1e-5F; });
  std::printf("decoding %s the prompt's last row to 1e-5\n", agree ? "matches" : "does not match");
  return agree ? 0 : 1;
}
