// The gradient of the router of a mixture of experts.
#include <softnorm/training.hpp>

#include "../support/refusals.hpp"
#include "../support/stack.hpp"
#include "bounds.hpp"
#include "slopes.hpp"

using namespace test;

namespace {

constexpr sn::router_score router_scores[] = {sn::router_score::softmax, sn::router_score::sigmoid,
                                              sn::router_score::sqrt_softplus};

// For one row, from the weights as they were stored.
trackeds routed_gradient(const sn::routing_gradient_options& o, const trackeds& x,
                         const trackeds& w, const int* experts, const trackeds& dy) {
  const tracked weighted = total(w.size(), [&](std::size_t j) { return w[j] * dy[j]; });
  trackeds dx(x.size());
  if (o.score == sn::router_score::softmax && !o.normalize) {
    const tracked whole = total(x.size(), [&](std::size_t i) { return exp(x[i]); });
    dx = each_of(x.size(), [&](std::size_t i) { return -weighted * exp(x[i]) / whole; });
  }
  const tracked mean = o.normalize ? weighted / total(w) : 0;
  for (std::size_t j = 0; j < w.size() && experts[j] >= 0; ++j) {
    const auto i = static_cast<std::size_t>(experts[j]);
    const tracked rate = o.score == sn::router_score::softmax ? 1
                         : o.score == sn::router_score::sigmoid
                             ? sigmoid(-x[i])
                             : sigmoid(x[i]) / (2 * softplus(x[i]));
    dx[i] = dx[i] + w[j] * (dy[j] - mean) * rate;
  }
  return dx;
}

void check_routed_gradient(shape size, int64_t k, chooser& choose) {
  const auto type = choose.among<format>({f32, f32, f64, f16, bf16});
  const auto filled = [&](array& made, int64_t count) {
    made.assign(make_values(values::normal, count, type, choose));
    return made.values();
  };
  const auto any_layout = [&] { return static_cast<layout>(choose.below(7)); };
  const shape slots{size.groups, size.rows, k};
  array x(type, size, any_layout());
  array dx(type, size, any_layout());
  array dy(type, slots, any_layout());
  const array weights(type, slots, any_layout());
  const reals logits = filled(x, size.size());
  const reals earlier = filled(dx, size.size());
  const reals upstream = filled(dy, slots.size());
  std::vector<int> experts(static_cast<std::size_t>(slots.size()));
  const sn::view<int> indices(experts.data(), {size.groups, size.rows, k});

  sn::routing_gradient_options o{choose.among(router_scores), choose.one_in(2), choose.one_in(3)};
  array& out = !o.accumulate && choose.one_in(3) ? x : dx;
  sn::route(sn::input_view(x.erased()), sn::output_view(weights.erased()), indices,
            {o.score, {}, 1, 0, o.normalize, -2.5});
  const auto call = [&] {
    sn::route_backward(sn::input_view(x.erased()), weights.erased(), indices, dy.erased(),
                       sn::output_view(out.erased()), o);
  };
  footprint used;
  used.watch(call);
  const reals got = out.values();

  const reals w = weights.values();
  trackeds want;
  for (int64_t row = 0; row < size.groups * size.rows; ++row) {
    const auto part = [row](const reals& all, int64_t n) {
      return trackeds(all.begin() + row * n, all.begin() + (row + 1) * n);
    };
    for (const tracked& own : routed_gradient(o, part(logits, size.cols), part(w, k),
                                              experts.data() + row * k, part(upstream, k)))
      want.push_back(o.accumulate ? own + earlier[want.size()] : own);
  }
  INFO(size.rows << " x " << size.cols << " of " << type.name << ", k " << k << ", score "
                 << static_cast<int>(o.score) << ", " << used.describe());
  CHECK(worst_share(got, want, type == f64 ? f64 : f32, type) <= 1);
  CHECK((used.is_allowed() && out.gaps_are_intact()));

  x.assign(logits);
  dx.assign(earlier);
  o.executor = threads(3);
  call();
  CHECK(same_bits(out.values(), got));
}

}  // namespace

TEST_CASE("route_backward at every length, type and layout, and on threads", "[training]") {
  chooser choose(1);
  for (int64_t cols = 1; cols <= 140; ++cols)
    check_routed_gradient({1 + choose.below(2), 1 + choose.below(20), cols}, 1 + choose.below(9),
                          choose);
  for (int turn = 0; turn < 6; ++turn) check_routed_gradient({1, 2, 4500}, 600, choose);
  check_routed_gradient({2, 150, 256}, 8, choose);
  check_routed_gradient({1, 1, 66000}, 8, choose);
}

TEST_CASE("route_backward agrees with central differences under each option", "[training]") {
  chooser choose(2);
  doubles x = normal_doubles(24, choose);
  const doubles bias = normal_doubles(12, choose);
  const doubles dy = normal_doubles(6, choose);
  std::vector<std::uint8_t> experts(6);
  const auto logits = sn::rows(x.data(), 2, 12);
  const auto indices = sn::rows(experts.data(), 2, 3);
  for (unsigned options = 0; options < 24; ++options) {
    sn::routing_options o{router_scores[options / 8], {}, 1, 0, (options & 1U) != 0, 2.5};
    if ((options & 2U) != 0) o.selection_bias = bias;
    if ((options & 4U) != 0) o.groups = 4;
    if ((options & 4U) != 0) o.top_groups = 2;
    const auto forward = [&] {
      doubles weights(6);
      sn::route(logits, sn::rows(weights.data(), 2, 3), indices, o);
      return weights;
    };
    const doubles weights = forward();
    doubles dx(24);
    sn::route_backward(logits, sn::rows(weights.data(), 2, 3), indices, sn::rows(dy.data(), 2, 3),
                       sn::rows(dx.data(), 2, 12), {o.score, o.normalize});
    INFO(options);
    CHECK_SLOPES(dx, x, dy, forward);
  }
}

TEST_CASE("route_backward on rows that are barred, infinite or NaN", "[training]") {
  const auto gradient = [](floats x, const floats& dy, sn::router_score score, bool normalize) {
    floats weights(dy.size());
    std::vector<std::uint16_t> experts(dy.size());
    sn::route(x, weights, experts, {score, {}, 1, 0, normalize});
    sn::route_backward(x, weights, experts, dy, x, {score, normalize});
    return x;
  };
  constexpr float out = -infinite;
  for (const sn::router_score score : router_scores) {
    for (const bool normalize : {true, false}) {
      CHECK_CLOSE(gradient({out, out}, {not_a_number}, score, normalize), {0, 0});
      CHECK_CLOSE(gradient({1, out, not_a_number}, {1}, score, normalize),
                  {test::nan, 0, test::nan});
      CHECK_CLOSE(gradient({infinite, out}, {1, not_a_number}, score, normalize), {0, 0});
    }
  }
  CHECK_CLOSE(gradient({0, out, 0}, {1, 3, infinite}, sn::router_score::softmax, false),
              {-0.5, 0, 0.5});
  CHECK_CLOSE(gradient({-500, -500}, {1, 3}, sn::router_score::sigmoid, true), {-0.5, 0.5});
  CHECK_CLOSE(gradient({-500, -500}, {1, 3}, sn::router_score::sqrt_softplus, true), {-0.25, 0.25});
}

TEST_CASE_METHOD(fixture, "route_backward refuses misuse", "[training]") {
  const floats one_each(3, 1);
  using experts = std::vector<int>;
  REFUSES("indices must be integers in [-1, 4), but is 4 for row 1",
          sn::route_backward(in, one_each, experts{0, 4, 0}, one_each, out));
  REFUSES("but is -2", sn::route_backward(in, one_each, experts{0, 0, -2}, one_each, out));
  REFUSES("indices is float", sn::route_backward(in, one_each, one_each, one_each, out));
  REFUSES("dy is 1 x 3 x 4", sn::route_backward(in, one_each, experts(3), in, out));
  REFUSES("overlaps", sn::route_backward(in, one_each, experts(3), sn::row(y.data(), 3), out));
}

TEST_CASE("route_backward adds up the slots that name one expert", "[training]") {
  const floats x(3);
  floats dx(3);
  sn::route_backward(x, floats{0.5, 0.5, 0.5}, std::vector<int>{1, 0, 1}, floats{4, 8, 16}, dx,
                     {sn::router_score::sigmoid, false});
  CHECK(dx == floats{2, 5, 0});
}
