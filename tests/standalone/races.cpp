// For TSan: the first use of the dispatch library from many threads, and each way in which a call
// is shared among threads.
#include <softnorm/softnorm.hpp>

#include "../support/threads.hpp"

namespace sn = softnorm;

int main() {
  std::atomic<int> chosen{0};
  test::threads(8)(8, sn::task(
                          [](const void* total, std::int64_t /*number*/) {
                            *static_cast<std::atomic<int>*>(const_cast<void*>(total)) +=
                                1 + sn::detail::active_backend();
                          },
                          &chosen));

  std::atomic<std::int64_t> tasks{0};
  std::vector<float> x(240000);
  std::vector<float> y(x.size());
  std::vector<float> work(1000);
  sn::score_options scores;
  sn::norm_options norm;
  sn::sampling_options sampling;
  scores.scale = 0.5;
  scores.executor = norm.executor = sampling.executor = test::threads(3, &tasks);
  sn::rng r(1);
  sn::gumbel_noise(x, r);
  for (const long rows : {1, 400}) {
    const auto in = sn::rows(x.data(), rows, 240000 / rows);
    const auto out = sn::rows(y.data(), rows, 240000 / rows);
    sn::softmax(in, out, scores);
    sn::gumbel_softmax(in, out, 1, r, scores);
    sn::layer_norm(in, out, 0, norm);
  }
  sn::sample(x, r, sampling);
  sn::softmax(sn::along(x.data(), {20, 12000}, 0), sn::along(y.data(), {20, 12000}, 0), scores);
  sn::sinkhorn(sn::rows(x.data(), 400, 600), sn::rows(y.data(), 400, 600), work, 3, scores);
  sn::group_norm(sn::channels_last(x.data(), 4, 300, 200), sn::channels_last(y.data(), 4, 300, 200),
                 30, 0, norm);
  for (const long queries : {1, 100}) {  // the workers share the keys, or the queries
    sn::attention_options attention;
    attention.executor = scores.executor;
    const auto q = sn::view(x.data(), {2, queries, 32});
    const auto cache = sn::view(x.data(), {1, 2000, 32});
    for (const sn::weighting& weights :
         {sn::weighting::softmax(), sn::weighting::custom([](auto, auto) {})})
      sn::attention(q, cache, cache, sn::view(y.data(), {2, queries, 32}), weights, attention);
  }
  return chosen == 8 * (1 + sn::detail::active_backend()) && tasks > 50 ? 0 : 1;
}
