// An output that shares memory with another argument is refused, or gets its usual values.
#include <softnorm/training.hpp>

#include "../support/refusals.hpp"

using namespace test;

TEST_CASE_METHOD(fixture, "no output may lie on a state, a weight or the work",
                 "[training][misuse]") {
  floats memory(16, 42);
  const auto square = sn::rows(memory.data(), 4, 4);
  const floats other = ramp(16);
  const auto input = sn::rows(other.data(), 4, 4);
  const auto first = sn::row(memory.data(), 4);
  floats apart(16, 42);
  const auto output = sn::rows(apart.data(), 4, 4);
  const sn::norm_schedule schedule{1, 1, 0.9};
  REFUSES("overlaps", sn::power_norm(input, square, square, schedule, 0));
  REFUSES("overlaps", sn::power_norm(square, output, square, schedule, 0));
  REFUSES("overlaps", sn::power_norm(input, output, square, schedule, 0, {first}));
  REFUSES("overlaps", sn::power_norm_backward(input, input, square, square, schedule, 0));
  REFUSES("overlaps", sn::online_norm(input, square, square, 0.9, 0));
  REFUSES("overlaps", sn::online_norm(square, output, square, 0.9, 0));
  REFUSES("overlaps", sn::online_norm_backward(input, square, input, output, square, 0.9));
  REFUSES("overlaps", sn::batch_norm_training(input, output, first, first, 0.1, 0));
  REFUSES("overlaps", sn::batch_norm_training(input, output, first, {}, 0.1, 0, {first}));
  REFUSES("overlaps", sn::spectral_norm_step(input, first, first));
  REFUSES("overlaps", sn::rms_norm_backward(input, input, output, 0, {first, 0, first}));
  std::vector<double> work(64, 42);
  const std::vector<double> row{1, 2, 3, 4};
  REFUSES("overlaps", sn::rms_norm_backward(
                          row, row, sn::row(work.data(), 4), 0,
                          {{}, 0, sn::row(work.data() + 60, 4), {}, sn::row(work.data(), 60)}));
  CHECK((memory == floats(16, 42) && apart == memory && work == std::vector<double>(64, 42)));
}

TEST_CASE("a loss may write dx over its teacher, its labels or its weights", "[training]") {
  for (const std::size_t cols : {7U, 9000U}) {
    const floats x = ramp(cols, 2);
    floats other = ramp(cols, 0.25);
    for (float& value : other) value += 0.5F;
    const std::vector<int> target{3};
    const auto is_the_same_in_place = [&](const auto& loss) {
      floats apart(cols);
      floats shared = other;
      sn::loss_options o{0.5, 4};
      o.dx = apart;
      const double wanted = loss(other, o);
      o.dx = shared;
      return loss(shared, o) == wanted && shared == apart;
    };
    CHECK(
        is_the_same_in_place([&](const floats& t, auto o) { return sn::cross_entropy(x, t, o); }));
    CHECK(is_the_same_in_place(
        [&](const floats& t, auto o) { return sn::distillation_loss(x, t, 0.5, o); }));
    CHECK(is_the_same_in_place(
        [&](const floats& t, auto o) { return sn::adaptive_kl_loss(x, t, o); }));
    CHECK(is_the_same_in_place(
        [&](const floats& t, auto o) { return sn::nkd_loss(x, t, target, 1, 2, o); }));
    CHECK(is_the_same_in_place([&](const floats& weights, auto o) {
      o.class_weight = weights;
      o.label_smoothing = 0.1;
      return sn::cross_entropy(x, target, o);
    }));
  }
}
