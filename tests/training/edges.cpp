// Gradients and losses at the edges, on values that are worked out by hand, and misuse.
#include <softnorm/training.hpp>

#include "../support/refusals.hpp"

using namespace test;

namespace {

using classes = std::vector<int>;

floats one(double value) { return {static_cast<float>(value)}; }

}  // namespace

TEST_CASE("cross_entropy has PyTorch's value with weights and smoothing", "[training]") {
  const std::vector<double> x{1, 2, 3, 1, 0, -1};
  const std::vector<double> weights{1, 2, 3};
  sn::loss_options o;
  o.class_weight = weights;
  o.label_smoothing = 0.1;
  CHECK_CLOSE(std::vector<double>{sn::cross_entropy(sn::rows(x.data(), 2, 3), classes{0, 1}, o)},
              {1.7545261632591933L});
}

TEST_CASE("cross_entropy keeps its digits for a target that is all but certain", "[training]") {
  floats x{1030, 1000, 1000};
  sn::loss_options o;
  o.dx = x;
  const real other = std::exp(-30.0L);
  CHECK_CLOSE(one(sn::cross_entropy(x, classes{0}, o)), {2 * other});
  CHECK_CLOSE(x, {-2 * other, other, other});
}

TEST_CASE("a loss on rows that are ignored, empty or not finite", "[training]") {
  constexpr float out = -infinite;
  const floats x{not_a_number, 1, out, out, out, 0, not_a_number, out, infinite, 0, 0, 0};
  floats dx(12, 42);
  floats losses(6);
  sn::loss_options o;
  o.reduction = sn::reduction::sum;
  o.losses = losses;
  o.dx = sn::rows(dx.data(), 6, 2);
  const auto logits = sn::rows(x.data(), 6, 2);
  CHECK(std::isnan(sn::cross_entropy(logits, classes{-100, 0, 0, 0, 1, 1}, o)));
  CHECK_CLOSE(losses, {0, 0, inf, test::nan, test::nan, std::log(2.0L)});
  CHECK_CLOSE(dx, {0, 0, 0, 0, 0, 1, test::nan, 0, test::nan, test::nan, 0.5, -0.5});
  sn::sparsemax_loss(logits, classes{-100, 0, 0, 0, 1, 1}, o);
  CHECK_CLOSE(losses, {0, 0, inf, test::nan, test::nan, 0.25});
  CHECK_CLOSE(dx, {0, 0, 0, 0, 0, 0, test::nan, 0, test::nan, test::nan, 0.5, -0.5});

  o.reduction = sn::reduction::mean;
  o.ignore_index = 1;
  CHECK(sn::cross_entropy(logits, classes(6, 1), o) == 0);
  CHECK(dx == floats(12));
  CHECK(sn::cross_entropy(sn::rows(x.data(), 0, 2), classes{}) == 0);
  CHECK(sn::cross_entropy(floats{out, out}, floats{0, 0}) == 0);
  CHECK(sn::cross_entropy(floats{out, out}, floats{0, 1}) == 0);
  CHECK(sn::cross_entropy(floats{out, 3}, floats{1, 0}) == HUGE_VAL);
  CHECK(sn::cross_entropy(floats{out, 3}, floats{0, 1}) == 0);
  CHECK(sn::adaptive_kl_loss(floats{1, 2}, floats{1, 2}) == 0);
}

TEST_CASE("the shards of a row add up to its loss, and have its gradient", "[training]") {
  const floats x = ramp(60, 4);
  const classes targets{2, -100, 19};
  floats whole(60);
  floats parts(60);
  floats logsumexp(3);
  sn::loss_options o{0.5};
  o.z_loss = 0.01;
  o.dx = sn::rows(whole.data(), 3, 20);
  const double wanted = sn::cross_entropy(sn::rows(x.data(), 3, 20), targets, o);
  sn::logsumexp(sn::rows(x.data(), 3, 20), logsumexp, {0.5});
  o.logsumexp = sn::per_row(logsumexp);
  double total = 0;
  for (const int first : {0, 5, 10, 15}) {
    o.first_class = first;
    o.dx = sn::rows(parts.data() + first, 3, 5, 20);
    total += sn::cross_entropy(sn::rows(x.data() + first, 3, 5, 20), targets, o);
  }
  CHECK_CLOSE(one(total), {wanted});
  CHECK_CLOSE(parts, reals(whole.begin(), whole.end()), 16);
}

TEST_CASE("a shard far below its row still has the gradient of its target", "[training]") {
  floats x{0, 1};
  sn::loss_options o;
  o.dx = x;
  o.logsumexp = 1000;
  CHECK(sn::cross_entropy(x, classes{0}, o) == 1000);
  CHECK(x == floats{-1, 0});
}

TEST_CASE("what an excluded class holds does not reach cross_entropy", "[training]") {
  const floats x{0, -infinite, 0};
  const floats weights{1, infinite, 1};
  sn::loss_options o;
  o.class_weight = weights;
  o.label_smoothing = 0.25;
  CHECK_CLOSE(one(sn::cross_entropy(x, classes{0}, o)), {std::log(2.0L)});
  CHECK_CLOSE(one(sn::cross_entropy(x, floats{0.5, not_a_number, 0.5}, o)), {std::log(2.0L)});
}

TEST_CASE("teachers that are certain, huge or not finite", "[training]") {
  const floats x{0, 0};
  floats dx(2);
  sn::loss_options o{2};
  o.dx = dx;
  CHECK_CLOSE(one(sn::nkd_loss(x, floats{0, -infinite}, classes{0}, 1.5, 1, o)), {std::log(2.0L)});
  CHECK_CLOSE(dx, {-1, 1});
  CHECK_CLOSE(one(sn::distillation_loss(x, floats{3e38F, 0}, 0, o)), {std::log(2.0L)});
  CHECK_CLOSE(dx, {-1, 1});
  CHECK(std::isnan(sn::distillation_loss(x, floats{infinite, 0}, 0, o)));
  CHECK_CLOSE(dx, {test::nan, test::nan});
  CHECK(sn::distillation_loss(ramp(9), ramp(9), 0.5) >= 0);
  CHECK(sn::psl_loss(floats{3e38F, 0}, classes{0}, sn::psl_activation::tanh, 0.1,
                     {1, 0, {}, {}, 0, 0, -100, {}, {}, dx}) == -HUGE_VAL);
  CHECK(dx == floats(2));
}

TEST_CASE("entmax's gradient at a large alpha, and that of SSMax's sink", "[training]") {
  floats dx(2);
  for (const int alpha : {5, 8, 20}) {
    sn::entmax_backward(floats{0x1p-10F, 1 - 0x1p-10F}, floats{1, 2}, dx, alpha);
    const real slope = 1 / (std::pow(0x1p-10L, alpha - 2) + std::pow(1 - 0x1p-10L, alpha - 2));
    CHECK_CLOSE(dx, {-slope, slope});
  }
  floats y(2);
  floats logsumexp(1);
  floats dsink(1);
  sn::score_options forward;
  sn::gradient_options o;
  forward.sink = o.sink = 0;
  forward.logsumexp = logsumexp;
  sn::ssmax(floats{0, 0}, y, 1, forward);
  o.logsumexp = sn::per_row(logsumexp);
  o.dsink = dsink;
  sn::ssmax_backward(floats{0, 0}, y, floats{1, 2}, dx, 1, o);
  CHECK_CLOSE(dsink, {-1.0L / 3});
}

TEST_CASE("a norm's gradient for rows that are huge, tiny or constant", "[training]") {
  floats dx(3);
  const floats dy{1, 0, 0};
  for (const float size : {1.0F, 0x1p100F, 0x1p-100F}) {
    const real unit = 1 / std::sqrt(2.0L / 3) / size;
    sn::layer_norm_backward(floats{-size, 0, size}, dy, dx, 0);
    CHECK_CLOSE(dx, {unit / 6, -unit / 3, unit / 6}, 16);
    sn::l2_normalize_backward(floats{3 * size, 4 * size, 0}, dy, dx, 0);
    CHECK_CLOSE(dx, {0.128L / size, -0.096L / size, 0}, 16);
  }
  sn::layer_norm_backward(floats{7, 7, 7}, dy, dx, 0);
  CHECK(dx == floats(3));
  floats dalpha(1);
  sn::norm_gradient_options o;
  o.dalpha = dalpha;
  sn::dyt_backward(floats{infinite, 0, 0}, dy, dx, 1, o);
  CHECK((dx == floats(3) && dalpha[0] == 0));
}

TEST_CASE("the gradient by alpha of entmax, at and near softmax", "[training]") {
  const std::vector<double> y{0.5, 0.25, 0.25};
  std::vector<double> dx(3);
  std::vector<double> dalpha(1);
  sn::gradient_options o;
  o.dalpha = dalpha;
  // y0 (E[ln^2 y] - ln^2 y0) / 2
  const real limit = 0.375L * std::log(2.0L) * std::log(2.0L);
  for (const double alpha : {1.0, 1 + 0x1p-50}) {
    sn::entmax_backward(y, std::vector<double>{1, 0, 0}, dx, alpha, o);
    CHECK_CLOSE(dalpha, {limit}, 32);
    CHECK_CLOSE(dx, {0.25, -0.125, -0.125}, 16);
  }
}

TEST_CASE("the gradients of no rows are 0", "[training]") {
  floats dweight(4, 42);
  floats dalpha(1, 42);
  const auto none = sn::rows(static_cast<float*>(nullptr), 0, 4);
  std::vector<double> work(sn::work_size(none));
  sn::dyt_backward(none, none, none, 1, {{}, 0, dweight, {}, work, false, dalpha});
  CHECK((dweight == floats(4) && dalpha[0] == 0));
}

TEST_CASE_METHOD(fixture, "misused losses", "[training][misuse]") {
  REFUSES("positives is absent", sn::decoupled_softmax_loss(in, {}));
  const classes targets{0, 1, 2};
  const auto with = [this](const auto& change) {
    sn::loss_options o;
    o.dx = out;
    o.losses = few;
    change(o);
    return o;
  };
#define WITH(...) with([&]([[maybe_unused]] sn::loss_options& o) { __VA_ARGS__; })
  REFUSES("targets must be integers in [0, 4), or ignore_index, but is 4 for row 2",
          sn::cross_entropy(in, classes{0, 1, 4}, WITH()));
  REFUSES("but is -1 for row 0", sn::sparsemax_loss(in, classes{-1, 1, 2}, WITH()));
  REFUSES("targets is 1 x 1 x 2", sn::cross_entropy(in, classes{0, 1}, WITH()));
  REFUSES("classes need an integer type", sn::cross_entropy(in, floats(3), WITH()));
  for (const double smoothing : {-0.1, 1.1, std::nan("")})
    REFUSES("label_smoothing must be in [0, 1]",
            sn::cross_entropy(in, targets, WITH(o.label_smoothing = smoothing)));
  REFUSES("z_loss must be", sn::cross_entropy(in, targets, WITH(o.z_loss = -1)));
  REFUSES("class_weight is", sn::cross_entropy(in, targets, WITH(o.class_weight = x)));
  REFUSES("not soft targets", sn::cross_entropy(in, in, WITH(o.target_logit = 1)));
  REFUSES("needs the option logsumexp", sn::cross_entropy(in, targets, WITH(o.first_class = 4)));
  REFUSES("need whole rows",
          sn::cross_entropy(in, targets, WITH(o.logsumexp = 1; o.label_smoothing = 0.1)));
  REFUSES("team_member", sn::cross_entropy(in, targets, WITH(o.executor = sn::team_member(0, 2))));
  REFUSES("overlaps", sn::cross_entropy(in, targets, WITH(o.losses = sn::row(y.data(), 3))));
  REFUSES("label_smoothing has no meaning",
          sn::siglip_loss(in, targets, 0, WITH(o.label_smoothing = 0.1)));
  REFUSES("alpha must be > 1", sn::entmax_loss(in, targets, 1, WITH()));
  REFUSES("beta must be in [0, 1]", sn::distillation_loss(in, in, 2, WITH()));
  REFUSES("teacher is", sn::adaptive_kl_loss(in, x, WITH()));
  REFUSES("temperature must be", sn::nkd_loss(in, in, targets, 1, 0, WITH()));
  REFUSES("tau must be", sn::psl_loss(in, targets, sn::psl_activation::tanh, 0, WITH()));
  std::vector<std::int8_t> codes(12);
  REFUSES("which no loss takes",
          sn::cross_entropy(sn::quantized(sn::rows(codes.data(), 3, 4), 1), targets, WITH()));
#undef WITH
}

TEST_CASE_METHOD(fixture, "misused backward passes", "[training][misuse]") {
  floats sums(4, 42);
  std::vector<double> work(sn::work_size(in) - 1, 42);
  REFUSES("work must be a contiguous row of work_size(x) = ",
          sn::layer_norm_backward(in, in, out, 0, {{}, 0, sums, {}, work}));
  REFUSES("work must be", sn::rms_norm_backward(in, in, out, 0, {{}, 0, sums}));
  REFUSES("work must be", sn::group_norm_backward(in, in, out, 1, 0, {{}, 0, few, {}, work}));
  REFUSES("dbias is 1 x 1 x 3", sn::layer_norm_backward(in, in, out, 0, {{}, 0, {}, few}));
  REFUSES("do not share one weight: make it 1 x 3 x 4",
          sn::affine_backward(in, in, out, {in, 0, sums}));
  REFUSES("dalpha has no meaning",
          sn::rms_norm_backward(in, in, out, 0, {{}, 0, {}, {}, {}, false, few}));
  REFUSES("does not divide", sn::group_norm_backward(in, in, out, 2, 0));
  REFUSES("dy is", sn::softmax_backward(in, x, out));
  REFUSES("needs the forward's input", sn::softmax_backward(in, in, out, {1, {}, false, 30}));
  sn::gradient_options o;
  o.dsink = few;
  REFUSES("dsink needs", sn::softmax_backward(in, in, out, o));
  REFUSES("dsink has no meaning", sn::sparsemax_backward(in, in, out, o));
  REFUSES("statistics need 2", sn::batch_norm_training(sn::rows(x.data(), 3, 1),
                                                       sn::rows(y.data(), 3, 1), few, {}, 0.1, 0));
  REFUSES("momentum must be", sn::batch_norm_training(in, out, few, {}, 2, 0));
  floats state(21, 42);
  REFUSES("state is 1 x 7 x 3, but must be 1 x 4 x 3",
          sn::power_norm(in, out, sn::rows(state.data(), 7, 3), {1, 1, 0.9}, 0));
  REFUSES("step must be", sn::power_norm(in, out, sn::rows(state.data(), 4, 3), {0, 1, 0.9}, 0));
  REFUSES("must fill the window", sn::unified_norm(in, out, sn::rows(state.data(), 7, 3),
                                                   {1, 0, 0.9}, sn::outliers::kept, 0));
  REFUSES("(5 + 2 window) x channels",
          sn::unified_norm(in, out, state, {1, 4, 0.9}, sn::outliers::kept, 0));
  REFUSES("decay must be", sn::online_norm(in, out, sn::rows(state.data(), 4, 4), 1.5, 0));
  REFUSES("work must be", sn::spectral_norm_step(in, few, sums, {}));
  CHECK((sums == floats(4, 42) && state == floats(21, 42) && work[0] == 42));
}
