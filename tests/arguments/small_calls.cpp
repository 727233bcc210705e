// A call on one short row skips the table of arguments, and must still refuse what others do.
#include <functional>

#include "../support/checks.hpp"

using namespace test;

namespace {

struct one_row {
  floats pool = ramp(64);
  sn::view<float> x = at(0);
  sn::view<float> y = at(32);
  sn::score_options scores;
  sn::norm_options norm;
  sn::softmax_state<float> state;

  sn::view<float> at(int first, int count = 16) { return sn::row(pool.data() + first, count); }

  // The error's message, as long as nothing was written. Options are reset afterwards.
  std::string error_of(const std::function<void()>& call) {
    std::string message = "no error";
    try {
      call();
    } catch (const sn::error& error) {
      message = error.what();
    }
    scores = {};
    norm = {};
    return pool == ramp(64) && state.sum == 0 ? message : "something was written";
  }
};

#define REFUSES(wanted, ...) CHECK(error_of([&] { __VA_ARGS__; }).find(wanted) != std::string::npos)

}  // namespace

TEST_CASE_METHOD(one_row, "a small call refuses arrays that overlap, by one element or more") {
  for (const int shift : {-15, -1, 1, 15}) {
    INFO(shift);
    const sn::view<float> beside_y = at(32 + shift);
    REFUSES("overlaps", sn::softmax(beside_y, y));
    REFUSES("overlaps", sn::log_softmax(beside_y, y));
    REFUSES("overlaps", state.update(beside_y, y));
    REFUSES("overlaps", sn::layer_norm(beside_y, y, 0));
    REFUSES("overlaps", norm.weight = beside_y; sn::rms_norm(x, y, 0, norm));
    REFUSES("overlaps", norm.bias = beside_y; sn::layer_norm(x, y, 0, norm));
  }
  for (const int place : {0, 15, 32, 47})
    REFUSES("overlaps", sn::softmax_update(x, y, sn::row(&state, 1), at(place, 1)));
  REFUSES("overlaps", sn::softmax_update(x, y, sn::row(&state, 1), sn::row(&state.max, 1)));
}

TEST_CASE_METHOD(one_row, "a small call refuses bad shapes and parameters") {
  REFUSES("y is 1 x 1 x 15", sn::softmax(x, at(32, 15)));
  REFUSES("weight is 1 x 1 x 15", norm.weight = at(16, 15); sn::rms_norm(x, y, 0, norm));
  REFUSES("factors is 1 x 1 x 2", sn::softmax_update(x, y, sn::row(&state, 1), at(16, 2)));
  REFUSES("null pointer", sn::softmax(x, sn::row(static_cast<float*>(nullptr), 16)));
  for (const double bad : {std::nan(""), HUGE_VAL, 1e39}) {
    INFO(bad);
    REFUSES("scale must be", scores.scale = bad; sn::softmax(x, y, scores));
    REFUSES("bias_scale must be", scores.bias_scale = bad; sn::log_softmax(x, y, scores));
    REFUSES("softcap must be", scores.softcap = bad; state.update(x, y, scores));
    REFUSES("eps must be", sn::rms_norm(x, y, bad));
    REFUSES("weight_offset must be", norm.weight = at(16); norm.weight_offset = bad;
            sn::layer_norm(x, y, 0, norm));
  }
  REFUSES("eps must be", sn::layer_norm(x, y, -1e-300));
  REFUSES("there is no weight", norm.weight_offset = 1; sn::rms_norm(x, y, 0, norm));
  REFUSES("sink has no meaning", scores.sink = 0; state.update(x, y, scores));
}

TEST_CASE_METHOD(one_row, "a small call takes arrays that only touch") {
  floats wanted(16);
  sn::softmax(x, wanted);
  sn::softmax(x, at(16));
  CHECK(floats(pool.begin() + 16, pool.begin() + 32) == wanted);
}

TEST_CASE("a small call that meets a special row in place still has its input") {
  floats x{1, infinite, 2, infinite};
  sn::softmax(x, x);
  CHECK(x == floats{0, 0.5, 0, 0.5});

  x = {-1000, -1000, -infinite, -1000, -1000};
  sn::score_options halved;
  halved.scale = 0.5;
  sn::softmax(x, x, halved);
  CHECK(x == floats{0.25, 0.25, 0, 0.25, 0.25});

  x = {1e30F, -1e30F};
  sn::rms_norm(x, x, 0);
  CHECK_CLOSE(x, {1, -1});

  x = {3, 4};
  sn::softmax_state<float> state(infinite, 1);
  CHECK(state.update(x, x) == 1);
  CHECK(x == floats{0, 0});
  CHECK(state.sum == 1);
}
