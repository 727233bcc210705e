// Calls a library that has only the kernels that CMakeLists.txt lists, without double.
#include <cstdio>
#include <cstring>
#include <softnorm/training.hpp>
#include <vector>

namespace sn = softnorm;

namespace {

int faults = 0;

void expect(bool holds, const char* what) {
  if (!holds) std::printf("wrong: %s\n", what);
  faults += holds ? 0 : 1;
}

template <class Call>
void expect_refusal(const char* ending, const Call& call) {
  try {
    call();
    expect(false, ending);
  } catch (const sn::error& refusal) {
    const char* found = std::strstr(refusal.what(), ending);
    expect(found != nullptr && std::strcmp(found, ending) == 0, refusal.what());
  }
}

void call_what_was_built() {
  const std::vector<float> x{2, 2};
  std::vector<float> y(2);
  sn::softmax(sn::any_view(sn::row(x.data(), 2)), y);
  expect(y[0] == 0.5F, "softmax of an any_view");

  std::vector<std::int8_t> codes{4, 4};
  sn::softmax(sn::quantized(codes, 0.25), sn::quantized(codes, 0.25));
  expect(codes[0] == 2, "softmax of 8-bit views");

  sn::attention(x, x, x, y);
  expect(y == x && sn::attention_work_size(x, x, x, sn::weighting::softmax()) > 0, "attention");

  sn::softmax_state<float> state;
  state.observe(std::vector<float>{3});
  expect(state.logsumexp() == 3, "a state's logsumexp");
  state.add_sink(3);
  expect(sn::merge(state, state).state.sum == 4, "merged states");

  sn::rng r(1);
  std::vector<double> starts{-1};
  sn::arithmetic_codes(starts, r);
  expect(starts[0] >= 0 && starts[0] < 1, "arithmetic_codes");

  sn::softmax_backward(std::vector<float>{0.5F, 0.5F}, std::vector<float>{4, 0}, y);
  expect(y[0] == 1, "softmax_backward");
}

void call_what_was_left_out() {
  const std::vector<float> x{2, 2};
  std::vector<float> y{7, 7};
  std::vector<double> wide{7, 7};
  sn::rng r(1);
  const char* lacks_ssmax = "add ssmax to SOFTNORM_KERNELS";
  expect_refusal(lacks_ssmax, [&] { sn::ssmax(x, y, 1); });
  expect_refusal(lacks_ssmax, [&] { sn::attention(x, x, x, y, sn::weighting::ssmax(1)); });
  expect_refusal("add sample to SOFTNORM_KERNELS", [&] { sn::sample(x, r); });
  expect_refusal("add log_softmax_backward to SOFTNORM_KERNELS",
                 [&] { sn::log_softmax_backward(x, x, y); });

  const char* lacks_double = "without double: set SOFTNORM_DOUBLE=ON";
  expect_refusal(lacks_double, [&] { sn::softmax(wide, wide); });
  expect_refusal(lacks_double, [&] { sn::softmax(sn::any_view(sn::row(wide.data(), 2)), wide); });
  expect_refusal(lacks_double, [&] { sn::softmax_state<double>().logsumexp(); });
  expect_refusal("add ssmax to SOFTNORM_KERNELS, and set SOFTNORM_DOUBLE=ON",
                 [&] { sn::ssmax(wide, wide, 1); });
  expect(y == std::vector<float>{7, 7} && wide == std::vector<double>{7, 7} && r.step == 0,
         "a refused call wrote something");
}

}  // namespace

int main() {
  try {
    call_what_was_built();
    call_what_was_left_out();
  } catch (const std::exception& failure) {
    expect(false, failure.what());
  }
  return faults;
}
