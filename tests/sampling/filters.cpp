// Typical, epsilon, eta, XTC and min_keep.
#include "../specs/filters.hpp"
#include "../support/fit.hpp"
#include "../support/refusals.hpp"
#include "../support/suite.hpp"
#include "../support/threads.hpp"

using namespace test;

namespace {

floats logs_of(const reals& probabilities) {
  return rounded(each(probabilities, [](real p) { return std::log(p); }));
}

floats probs(const floats& logits, const sn::sampling_options& o) {
  floats y(logits.size());
  sn::sampling_probs(logits, y, o);
  return y;
}

// Each filter is on in about half of them.
filter_settings arbitrary_filters(chooser& choose) {
  const auto perhaps = [&](double off, double most) {
    return choose.one_in(2) ? off : most * static_cast<double>(choose.below(9973)) / 9973;
  };
  filter_settings o;
  o.temperature = choose.one_in(8) ? 0 : 0.3 + perhaps(0.7, 1.5);
  o.top_k = static_cast<std::size_t>(perhaps(0, perhaps(20, 600)));
  o.top_p = 1 - perhaps(0, 0.3);
  o.min_p = perhaps(0, 0.02);
  o.temperature_last = choose.one_in(2);
  o.min_p_first = choose.one_in(4);
  o.typical_p = perhaps(1, 1);
  o.epsilon = perhaps(0, perhaps(0.001, 0.2));
  o.eta = perhaps(0, perhaps(0.001, 0.2));
  o.xtc_probability = std::min(perhaps(0, 1.3), 1.0);
  o.xtc_threshold = perhaps(0.01, 0.3);
  o.min_keep = static_cast<std::size_t>(perhaps(1, perhaps(6, 300)));
  return o;
}

// Peaked or flat, with ties or without, and with some tokens banned.
floats arbitrary_logits(chooser& choose, std::size_t count) {
  const double deviation = std::ldexp(4.0, -static_cast<int>(choose.below(6)));
  const double step = choose.one_in(3) ? deviation / 4 : 0x1p-30;
  floats logits(count);
  for (float& logit : logits) {
    double normal = -2;
    for (int term = 0; term < 4; ++term)
      normal += static_cast<double>(choose.below(1 << 30)) * 0x1p-30;
    logit = static_cast<float>(std::round(1.7 * deviation * normal / step) * step);
    if (&logit != logits.data() && choose.one_in(16)) logit = -infinite;
  }
  return logits;
}

}  // namespace

TEST_CASE("any chain of filters gives its definition's probabilities, and draws from them") {
  int declined = 0;
  constexpr int64_t trials = 240;
  for (int64_t trial = 0; trial < trials; trial += stride()) {
    INFO(trial);
    chooser choose(static_cast<std::uint64_t>(trial));
    const std::size_t sizes[] = {1, 2, 7, 40, 300, 1500};
    const floats x = arbitrary_logits(choose, trial % 13 == 0 ? 20000 : sizes[trial % 6]);
    const filter_settings settings = arbitrary_filters(choose);
    const filtered_row want(reals(x.begin(), x.end()), settings, f32);
    declined += want.too_close ? 1 : 0;
    if (want.too_close) continue;
    sn::sampling_options o = settings.options();
    const floats y = probs(x, o);
    CHECK_CLOSE(y, want.probabilities, 8, 0);

    float logprob = 0;
    o.logprob = sn::row(&logprob, 1);
    o.executor = threads(trial % 13 == 0 ? 2 : 1);
    for (const double u : {0.0, 0.3137, 0.9713}) {
      const int64_t token = sn::sample(x, u, o);
      const real before = sum(reals(y.begin(), y.begin() + token));
      const real own = y.begin()[token];
      CHECK((own > 0 && before <= u + 1e-6 && before + own >= u - 1e-6));
      CHECK(std::abs(logprob - std::log(own)) < 2e-5);
    }
  }
  CHECK(declined < trials / 10);
}

TEST_CASE("typical sampling may drop the likeliest token, and each engine has its way with ties") {
  sn::sampling_options o;
  o.typical_p = 0.5;
  CHECK_CLOSE(probs(logs_of({0.2L, 0.4L, 0.2L, 0.2L}), o), {1 / 3.0L, 0, 1 / 3.0L, 1 / 3.0L});
  for (const int64_t count : {4, 50000}) {
    const floats flat(static_cast<std::size_t>(count), 7);
    o.temperature_last = false;
    CHECK_CLOSE(probs(flat, o), reals(flat.size(), 1.0L / count));
    o.temperature_last = true;
    reals fewest(flat.size() / 2 + 1, 1 / (count / 2.0L + 1));
    fewest.resize(flat.size());
    CHECK_CLOSE(probs(flat, o), fewest);
  }
  o.typical_p = 0;
  CHECK(probs(logs_of({0.4L, 0.2L, 0.2L, 0.2L}), o) == floats{0, 1, 0, 0});
}

TEST_CASE("epsilon keeps a probability that equals it, and all that tie with the largest") {
  sn::sampling_options o;
  o.epsilon = 0.25;
  CHECK(probs(floats(4), o) == floats(4, 0.25));
  o.epsilon = 0.9;
  CHECK(probs({3, 1, 3}, o) == floats{0.5, 0, 0.5});
}

TEST_CASE("XTC leaves a distribution whatever the temperature, and takes one step of the rng") {
  const floats x = logs_of({0.3L, 0.5L, 0.15L, 0.05L});
  sn::sampling_options o;
  o.xtc_probability = 0.25;
  const reals mixture{0.225L, 0.375L, 0.1125L + 0.1875L, 0.0375L + 0.0625L};
  CHECK_CLOSE(probs(x, o), mixture);

  sn::rng r(5);
  std::vector<int64_t> drawn(4000);
  sn::sample_rows(sn::rows(x.data(), drawn.size(), 4, 0), drawn, r, o);
  CHECK(fits(drawn, mixture));
  CHECK(r.step == drawn.size());

  o.temperature_last = true;
  for (const double temperature : {1e-3, 0.0}) {
    o.temperature = temperature;
    CHECK(probs(x, o) == floats{0, 0.75, 0.25, 0});
    CHECK((sn::sample(x, 0.74, o) == 1 && sn::sample(x, 0.76, o) == 2));
  }
  o.min_keep = 3;
  CHECK(probs(x, o) == floats{0, 1, 0, 0});
  o = {};
  o.xtc_probability = 1;
  o.xtc_threshold = 0.5;
  CHECK(probs({infinite, 0, infinite}, o) == floats{1, 0, 0});
  o.xtc_threshold = 0;
  CHECK(probs({2, -infinite, -1e30F, 0}, o) == floats{0, 0, 1, 0});
}

TEST_CASE("each request of a batch has its own further filters") {
  constexpr std::size_t requests = 19;
  for (const std::size_t cols : {std::size_t{33}, std::size_t{1100}}) {
    chooser choose(cols);
    const floats x = arbitrary_logits(choose, requests * cols);
    std::vector<filter_settings> all(requests);
    for (filter_settings& one : all) one = arbitrary_filters(choose);
    const auto of_each = [&](const auto& first) {
      return sn::per_row(sn::rows(&first, requests, 1, sizeof(filter_settings) / sizeof first));
    };
    const filter_settings& first = all[0];
    const sn::sampling_options o{0,
                                 {},
                                 {},
                                 of_each(first.temperature),
                                 0,
                                 of_each(first.top_k),
                                 of_each(first.top_p),
                                 of_each(first.min_p),
                                 {},
                                 true,
                                 false,
                                 {},
                                 of_each(first.typical_p),
                                 of_each(first.epsilon),
                                 of_each(first.eta),
                                 of_each(first.xtc_probability),
                                 of_each(first.xtc_threshold),
                                 of_each(first.min_keep)};
    floats y = x;
    std::vector<int64_t> tokens(requests);
    sn::rng r(3);
    sn::sample_rows(sn::rows(x.data(), requests, cols), tokens, r, o);
    sn::sampling_probs(sn::rows(y.data(), requests, cols), sn::rows(y.data(), requests, cols), o);
    r.step = 0;
    for (std::size_t row = 0; row < requests; ++row) {
      all[row].temperature_last = true;
      all[row].min_p_first = false;
      const floats own(x.data() + row * cols, x.data() + (row + 1) * cols);
      CHECK(sn::sample(own, r, all[row].options()) == tokens[row]);
      CHECK(probs(own, all[row].options()) ==
            floats(y.data() + row * cols, y.data() + (row + 1) * cols));
    }
  }
}

TEST_CASE_METHOD(fixture, "the further filters refuse what has no meaning") {
  const auto draw = [&] { sn::sample_rows(in, sn::row(indices.data(), 3), r, sampling); };
  REFUSES("typical_p must be in [0, 1]", sampling.typical_p = 1.5, draw());
  REFUSES("epsilon must be at most 1", sampling.epsilon = 2, draw());
  REFUSES("eta must be at most 1", sampling.eta = not_a_number, draw());
  REFUSES("xtc_probability must be at most 1", sampling.xtc_probability = 50, draw());
  REFUSES("xtc_threshold must be in [0, 1]", sampling.xtc_threshold = -1, draw());
  REFUSES("min_keep must be an integer >= 0", sampling.min_keep = 1.5, draw());
  REFUSES("eta has 12 values", sampling.eta = sn::per_row(x),
          sn::sampling_probs(in, out, sampling));
}
