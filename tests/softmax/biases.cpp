// Position biases, and the dynamic forms of inverted softmax.
#include "../support/checks.hpp"

using namespace test;

namespace {

// Checks a table of 2 heads, at each short reach and a long one, against bias(head, distance).
template <class T, class Fill, class Bias>
void check_table(real ulps, const Fill& fill, const Bias& bias) {
  for (int64_t reach = 0; reach < 3000; reach += reach < 40 ? 1 : 2900) {
    std::vector<T> table(static_cast<std::size_t>(2 * (2 * reach + 1)));
    fill(sn::rows(table.data(), 2, 2 * reach + 1));
    reals want;
    for (const int head : {0, 1}) {
      for (int64_t offset = -reach; offset <= reach; ++offset)
        want.push_back(bias(head, static_cast<real>(std::abs(offset))));
    }
    CHECK_CLOSE(table, want, ulps);
  }
}

template <class T>
void check_tables() {
  static const double rates[] = {0.5, 1.25};
  check_table<T>(
      2, [](auto table) { sn::alibi(table); },
      [](int head, real d) { return -d / (head == 0 ? 16 : 256); });
  check_table<T>(
      6, [](auto table) { sn::kerple_log(table, 1.5, sn::per_row(rates)); },
      [](int head, real d) { return -1.5L * std::log1p(rates[head] * d); });
  check_table<T>(
      4 + 5 * 8, [](auto table) { sn::kerple_power(table, 0.75, sn::per_row(rates)); },
      [](int head, real d) { return -0.75L * std::pow(d, static_cast<real>(rates[head])); });
}

}  // namespace

TEST_CASE("ALiBi and KERPLE tables") {
  check_tables<float>();
  check_tables<double>();
}

TEST_CASE("ALiBi's slopes for a number of heads that is no power of two") {
  std::vector<sn::f16> table(6UL * 3);
  sn::alibi(sn::rows(table.data(), 6, 3));
  floats slopes;
  for (std::size_t head = 0; head < 6; ++head)
    slopes.push_back(-static_cast<float>(table[3 * head]));
  CHECK(slopes == floats{0x1p-2F, 0x1p-4F, 0x1p-6F, 0x1p-8F, 0x1p-1F, 0x1p-3F});
}

TEST_CASE("by_distance gives each query and key their distance's bias") {
  floats table(2UL * 9);
  sn::alibi(sn::rows(table.data(), 2, 9));
  const floats zeros(2UL * 3 * 5);
  floats y(zeros.size());
  for (const int offset : {2, 0}) {
    const auto heads = sn::rows(table.data(), 2, 9);
    sn::norm_options o;
    o.bias = offset == 2 ? sn::by_distance(heads, 3, 5) : sn::by_distance(heads, 3, 5, offset);
    sn::affine(sn::view(zeros.data(), {2, 3, 5}), sn::view(y.data(), {2, 3, 5}), o);
    reals want;
    for (int i = 0; i < 30; ++i)
      want.push_back(-std::abs(i / 5 % 3 + offset - i % 5) / (i < 15 ? 16.0L : 256.0L));
    CHECK_CLOSE(y, want);
  }
}

TEST_CASE("a dynamic bank inverts only the rows whose best item is a hub") {
  const floats similarities{0.9F, 0.1F, 0.8F, 0.3F};  // two bank queries, both closest to item 0
  floats logsumexp(2);
  sn::score_options o;
  o.scale = 2;
  sn::logsumexp(sn::along(similarities.data(), {2, 2}, 0), logsumexp, o);
  const bool active[] = {true, false};
  const sn::bank hubs{2, logsumexp, active};
  const floats x{0.7F, 0.6F, 0.2F, 0.5F};
  const reals inverted{std::exp(1.4L) / (std::exp(1.8L) + std::exp(1.6L)),
                       std::exp(1.2L) / (std::exp(0.2L) + std::exp(0.6L))};
  floats y(4);
  sn::dynamic_inverted_softmax(sn::rows(x.data(), 2, 2), sn::rows(y.data(), 2, 2), hubs);
  CHECK_CLOSE(y, {inverted[0], inverted[1], x[2], x[3]});
  sn::dual_inverted_softmax(sn::rows(x.data(), 2, 2), sn::rows(y.data(), 2, 2), hubs, hubs);
  CHECK_CLOSE(y, {inverted[0] * inverted[0], inverted[1] * inverted[1], x[2] * x[2], x[3] * x[3]},
              16);
}
