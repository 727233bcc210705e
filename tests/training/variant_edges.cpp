// The gradients of softmax's variants on special rows, on values that are worked out by hand, and
// misuse.
#include <softnorm/training.hpp>

#include "../support/refusals.hpp"
#include "slopes.hpp"

using namespace test;

namespace {

constexpr float out_of_row = -infinite;

// For both passes of an operator. A reduction reads only the start of dy.
struct one_row {
  floats x, y, dy, dx;
  sn::score_options forward;
  sn::gradient_options o;
};

using both_passes = void (*)(one_row&);

void of_stablemax(one_row& a) {
  sn::stablemax(a.x, a.y, a.forward);
  sn::stablemax_backward(a.x, a.y, a.dy, a.dx, a.o);
}

void of_squares(one_row& a) {
  sn::power_softmax(a.x, a.y, 2, 0, a.forward);
  sn::power_softmax_backward(a.x, a.y, a.dy, a.dx, 2, a.o);
}

void of_softplus(one_row& a) {
  sn::softplus_attention(a.x, a.y, 64, a.forward);
  sn::softplus_attention_backward(a.x, a.y, a.dy, a.dx, 64, a.o);
}

void of_reweighting(one_row& a) {
  sn::softplus_attention_reweight(a.x, a.y, 1, 1, a.forward);
  sn::softplus_attention_reweight_backward(a.x, a.y, a.dy, a.dx, 1, 1, a.o);
}

void of_sa(one_row& a) { sn::sa_softmax_backward(a.x, a.dy, a.dx, a.o); }

void of_normalized_sa(one_row& a) { sn::sa_softmax_normalized_backward(a.x, a.dy, a.dx, a.o); }

void of_standardized(one_row& a) { sn::normalized_attention_backward(a.x, a.dy, a.dx, 2, a.o); }

void of_soft_top_1(one_row& a) {
  sn::soft_top_k(a.x, a.y, 1, a.forward);
  sn::soft_top_k_backward(a.y, a.dy, a.dx, a.o);
}

void of_gumbel(one_row& a) {
  sn::gumbel_activation(a.x, a.y, a.forward);
  sn::gumbel_activation_backward(a.y, a.dy, a.dx, a.o);
}

void of_logsumexp(one_row& a) { sn::logsumexp_backward(a.x, sn::row(a.dy.data(), 1), a.dx, a.o); }

void of_entropy(one_row& a) { sn::entropy_backward(a.x, sn::row(a.dy.data(), 1), a.dx, a.o); }

void of_sinkhorn(one_row& a) {
  floats work(3 * (1 + a.x.size()));
  sn::sinkhorn_backward(a.x, a.dy, a.dx, work, 1, a.o);
}

floats gradient_by(both_passes passes, const floats& x, const floats& dy, double scale = 1,
                   float earlier = 0) {
  one_row a{
      x, x, dy, floats(x.size(), earlier == 0 ? 42 : earlier), {scale}, {scale, {}, earlier != 0}};
  passes(a);
  return a.dx;
}

// Of three half steps, on a matrix of two rows.
floats sinkhorn_gradient_of(floats x, const floats& dy) {
  const auto cols = static_cast<int64_t>(x.size() / 2);
  floats work(5 * (2 + x.size() / 2));
  sn::sinkhorn_backward(sn::rows(x.data(), 2, cols), sn::rows(dy.data(), 2, cols),
                        sn::rows(x.data(), 2, cols), work, 3);
  return x;
}

}  // namespace

TEST_CASE("the variants' gradients on rows with a NaN or nothing live", "[training]") {
  const floats dy{1, not_a_number, 2};
  for (const both_passes passes :
       {of_stablemax, of_squares, of_softplus, of_reweighting, of_sa, of_normalized_sa,
        of_standardized, of_soft_top_1, of_gumbel, of_logsumexp, of_entropy, of_sinkhorn}) {
    for (const float earlier : {0.0F, 5.0F}) {
      CHECK_CLOSE(gradient_by(passes, floats(3, out_of_row), dy, 2, earlier), reals(3, earlier));
      const floats dx = gradient_by(passes, {not_a_number, out_of_row, 1}, dy, 2, earlier);
      CHECK((std::isnan(dx[0]) && dx[1] == earlier && std::isnan(dx[2]) == (passes != of_gumbel)));
    }
  }
}

TEST_CASE("the variants' gradients on rows with +inf", "[training]") {
  const floats x{infinite, 1, out_of_row, infinite};
  const floats dy{4, 2, not_a_number, 8};
  for (const both_passes passes :
       {of_stablemax, of_squares, of_softplus, of_reweighting, of_normalized_sa, of_entropy})
    CHECK_CLOSE(gradient_by(passes, x, dy), {0, 0, 0, 0});
  CHECK_CLOSE(gradient_by(of_softplus, {infinite}, {1}), {0});
  CHECK_CLOSE(gradient_by(of_sa, x, dy), {4, 0, 0, 8});
  CHECK_CLOSE(gradient_by(of_standardized, x, dy), {test::nan, test::nan, 0, test::nan});
  CHECK_CLOSE(gradient_by(of_logsumexp, x, dy), {2, 0, 0, 2});
  CHECK_CLOSE(gradient_by(of_soft_top_1, x, dy), {-0.5, 0, 0, 0.5}, 64);
  CHECK_CLOSE(gradient_by(of_sinkhorn, x, dy), {-4, 0, 0, 4});
  CHECK_CLOSE(gradient_by(of_gumbel, {infinite, -100}, {1, 1}), {0, 0});
}

TEST_CASE("the variants' gradients on rows that are huge, tiny or flat", "[training]") {
  const floats dy{1, 3};  // with equal weights, softmax's gradient is -0.5 and 0.5
  const auto opposite = [](real size) { return reals{-size, size}; };
  for (const float size : {0x1p100F, -0x1p100F})
    CHECK_CLOSE(gradient_by(of_stablemax, {size, size}, dy), opposite(0x1p-101L));
  for (const float size : {0x1p100F, 0x1p-100F})
    CHECK_CLOSE(gradient_by(of_squares, {size, size}, dy), opposite(1 / real{size}));
  CHECK_CLOSE(gradient_by(of_softplus, {-1000, -1000}, dy),
              opposite(std::log(64.0L) * std::log(2.0L) / 2));
  CHECK_CLOSE(gradient_by(of_softplus, {0x1p100F, 0x1p100F}, dy), opposite(0x1p-101L));
  for (const both_passes passes : {of_squares, of_reweighting, of_normalized_sa})
    CHECK_CLOSE(gradient_by(passes, {0, 0}, dy), {0, 0});
  CHECK_CLOSE(gradient_by(of_sa, {1e30F, 0}, dy), {1, 0});
  CHECK_CLOSE(gradient_by(of_normalized_sa, {2, 2}, dy), opposite(0.75));
  CHECK_CLOSE(gradient_by(of_normalized_sa, {3e38F, -3e38F}, dy), {0, 0}, 0, 1e-38);
  CHECK_CLOSE(gradient_by(of_standardized, {1e30F, 1e30F}, dy), opposite(2000));
  CHECK_CLOSE(gradient_by(of_standardized, {-0x1p100F, 0, 0x1p100F}, {1, -2, 1}),
              each({1, -2, 1}, [](real g) { return 2 * g * std::sqrt(1.5L) * 0x1p-100L; }));
  CHECK_CLOSE(gradient_by(of_soft_top_1, {3}, {1}), {0});
  // Scores that overflow keep their order.
  CHECK_CLOSE(gradient_by(of_logsumexp, {2e38F, 3e38F}, dy, 4), {0, 4});
  CHECK_CLOSE(gradient_by(of_logsumexp, {2e38F, 3e38F}, dy, -4), {-4, 0});
  CHECK_CLOSE(gradient_by(of_entropy, {1030, 1000}, dy), opposite(30 * std::exp(-30.0L)), 16);
}

TEST_CASE("the gradient of logsumexp's sink, in any row and for each head", "[training]") {
  const floats x{0, 0, out_of_row, out_of_row, infinite, not_a_number, 0, 0};
  const floats sinks{0, out_of_row, 5, out_of_row, infinite, 0, infinite, 200};
  floats dx(8);
  floats dsink(8);
  sn::gradient_options o;
  o.sink = sn::per_row(sinks);
  o.dsink = dsink;
  sn::logsumexp_backward(sn::rows(x.data(), 8, 1), floats(8, 2), sn::rows(dx.data(), 8, 1), o);
  CHECK_CLOSE(dsink, {1, 0, 2, 0, 1, test::nan, 2, 2});
  CHECK_CLOSE(dx, {1, 2, 0, 0, 1, test::nan, 0, 0});

  const floats of_heads{0, out_of_row};
  floats dheads(2);
  floats zeros(4);
  o.sink = sn::per_group(of_heads);
  o.dsink = dheads;
  const sn::view<float> heads(zeros.data(), {2, 2, 1});
  sn::logsumexp_backward(heads, floats{1, 2, 3, 4}, heads, o);
  CHECK_CLOSE(dheads, {1.5, 0});
}

TEST_CASE("normalized attention's gain and shift have a gradient for each head", "[training]") {
  const floats x{-1, 1, 1, -1, -1, 1, 1, out_of_row};
  floats dy{1, 2, 3, 5, 7, 11, 13, not_a_number};
  const floats gains{1, 2};
  floats dgain(2);
  floats dshift(2);
  sn::gradient_options o;
  o.dgain = dgain;
  o.dshift = dshift;
  const sn::view<float> gradient(dy.data(), {2, 2, 2});
  sn::normalized_attention_backward(sn::view(x.data(), {2, 2, 2}), gradient, gradient,
                                    sn::per_group(gains), o);
  CHECK_CLOSE(dgain, {-1 / 1.001L, 4 / 1.001L});
  CHECK_CLOSE(dshift, {11, 31});
}

TEST_CASE("sinkhorn_backward takes finite masks and +inf as their limits", "[training]") {
  const floats dy{1, -2, 3, 0.5, 4, -1};
  const auto expect_like = [&](const floats& x, const floats& milder) {
    const floats want = sinkhorn_gradient_of(milder, dy);
    CHECK(std::abs(want[1]) > 0.01F);
    CHECK_CLOSE(sinkhorn_gradient_of(x, dy), reals(want.begin(), want.end()), 0, 1e-4);
  };
  expect_like({0, 1, 2, -1e9F, -1e9F, -1e9F}, {0, 1, 2, 0, 0, 0});
  expect_like({0, 1, -1e9F, 1, 0, -1e9F}, {0, 1, -20, 1, 0, -20});
  expect_like({infinite, infinite, 0, 1, 0, 2}, {20, 20, 0, 1, 0, 2});
  expect_like({infinite, infinite, 0, infinite, 0, 2}, {20, 20, 0, 20, 0, 2});
}

TEST_CASE("sinkhorn_backward agrees with central differences for any number of half steps",
          "[training]") {
  chooser choose(1);
  doubles x = normal_doubles(15, choose);
  const doubles dy = normal_doubles(15, choose);
  const doubles bias = normal_doubles(5, choose);
  const auto matrix = [](auto& values) { return sn::rows(values.data(), 3, 5); };
  for (const unsigned half_steps : {1U, 2U, 5U, 20U}) {
    doubles work((half_steps + 2) * std::size_t{8});
    doubles dx(15);
    sn::gradient_options o;
    o.bias = bias;
    sn::sinkhorn_backward(matrix(x), matrix(dy), matrix(dx), work, half_steps, o);
    CHECK_SLOPES(dx, x, dy, [&] {
      doubles y(15);
      sn::sinkhorn(matrix(x), matrix(y), work, half_steps, {1, 0, bias});
      return y;
    });
  }
}

TEST_CASE_METHOD(fixture, "the variants' backward passes refuse misuse", "[training]") {
  floats work(34);
  sn::gradient_options o;
  REFUSES("y is 1 x 1 x 12", sn::stablemax_backward(in, x, in, out));
  REFUSES("power must be an even integer", sn::power_softmax_backward(in, in, in, out, 3));
  REFUSES("head_dim must be", sn::softplus_attention_backward(in, in, in, out, 0));
  REFUSES("shift must be", sn::softplus_attention_reweight_backward(in, in, in, out, 2, -1));
  REFUSES("gain must be", sn::normalized_attention_backward(in, in, out, infinite));
  REFUSES("dy is 1 x 3 x 4, but must be 1 x 3 x 1", sn::entropy_backward(in, in, out));
  REFUSES("overlaps", sn::logsumexp_backward(in, sn::row(y.data(), 3), out));
  REFUSES("at least 35 of float", sn::sinkhorn_backward(in, in, out, work, 3));
  REFUSES("half_steps must be", sn::sinkhorn_backward(in, in, out, work, 0));
  o.dsink = few;
  REFUSES("dsink needs the option sink", sn::logsumexp_backward(in, floats(3), out, o));
  o = {};
  o.dgain = few;
  REFUSES("dgain has no meaning", sn::sa_softmax_backward(in, in, out, o));
}
