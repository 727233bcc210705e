// The operators whose entries in the reference name other calls for their gradient.
#include <softnorm/training.hpp>

#include "slopes.hpp"

using namespace test;

namespace {

struct borrowing {
  static constexpr int64_t height = 3;
  static constexpr int64_t width = 7;
  static constexpr int64_t k = 3;
  static constexpr double scale = 0.75;

  chooser choose{1};
  doubles x = normal_doubles(height * width, choose);
  doubles dy = normal_doubles(height * width, choose);
  doubles dbest = normal_doubles(height * k, choose);
  std::vector<int> indices = std::vector<int>(dbest.size());
  sn::view<int> columns = sn::rows(indices.data(), height, k);

  static sn::view<double> matrix(doubles& values) {
    return sn::rows(values.data(), height, static_cast<int64_t>(values.size()) / height);
  }

  // A function that returns what call(x, y) writes to a y of `cols` columns.
  template <class Call>
  std::function<doubles()> output_of(int64_t cols, Call call) {
    return [this, cols, call] {
      doubles y(static_cast<std::size_t>(height * cols));
      call(matrix(x), matrix(y));
      return y;
    };
  }

  doubles scattered(doubles values) const {
    doubles all(x.size());
    sn::add_at(matrix(all), columns, matrix(values));
    return all;
  }
};

}  // namespace

TEST_CASE_METHOD(borrowing, "softmax_backward serves each algorithm and sparse_softmax",
                 "[training]") {
  for (const auto& forward :
       {output_of(width, [&](auto in, auto out) { sn::softmax_online(in, out, {scale}); }),
        output_of(width, [&](auto in, auto out) { sn::softmax_two_pass(in, out, {scale}); }),
        output_of(width, [&](auto in, auto out) { sn::softmax_three_pass(in, out, {scale}); }),
        output_of(width,
                  [&](auto in, auto out) { sn::softmax_three_pass_recompute(in, out, {scale}); }),
        output_of(width, [&](auto in, auto out) { sn::softmax_unified_max(in, out, 2, {scale}); }),
        output_of(width, [&](auto in, auto out) { sn::sparse_softmax(in, out, k, {scale}); })}) {
    doubles y = forward();
    doubles dx(x.size());
    sn::softmax_backward(matrix(y), matrix(dy), matrix(dx), {scale});
    CHECK_SLOPES(dx, x, dy, forward);
  }
}

TEST_CASE_METHOD(borrowing, "add_at scatters the gradient of the k best", "[training]") {
  const auto values = output_of(k, [&](auto in, auto out) { sn::top_k(in, out, columns); });
  values();
  doubles dx = scattered(dbest);
  CHECK_SLOPES(dx, x, dbest, values);

  const auto gate =
      output_of(k, [&](auto in, auto out) { sn::top_k_gate(in, out, columns, {scale}); });
  doubles y = gate();
  sn::softmax_backward(matrix(y), matrix(dbest), matrix(y));
  dx = scattered(y);
  for (double& dz : dx) dz *= scale;
  CHECK_SLOPES(dx, x, dbest, gate);

  y = output_of(width, [&](auto in, auto out) { sn::softmax(in, out, {scale}); })();
  dx = scattered(dbest);
  sn::softmax_backward(matrix(y), matrix(dx), matrix(dx), {scale});
  CHECK_SLOPES(dx, x, dbest, output_of(k, [&](auto in, auto out) {
                 sn::softmax_top_k(in, out, columns, {scale});
               }));

  y = output_of(width, [&](auto in, auto out) { sn::log_softmax(in, out, {scale}); })();
  dx = scattered(dbest);
  sn::log_softmax_backward(matrix(y), matrix(dx), matrix(dx), {scale});
  CHECK_SLOPES(dx, x, dbest, output_of(k, [&](auto in, auto out) {
                 sn::log_softmax_top_k(in, out, columns, {scale});
               }));
}

TEST_CASE_METHOD(borrowing, "route_backward serves top_k_gate and softmax_top_k", "[training]") {
  for (const bool normalize : {true, false}) {
    const auto forward =
        normalize ? output_of(k, [&](auto in, auto out) { sn::top_k_gate(in, out, columns); })
                  : output_of(k, [&](auto in, auto out) { sn::softmax_top_k(in, out, columns); });
    doubles weights = forward();
    doubles dx(x.size());
    sn::route_backward(matrix(x), matrix(weights), columns, matrix(dbest), matrix(dx),
                       {sn::router_score::softmax, normalize});
    CHECK_SLOPES(dx, x, dbest, forward);
  }
}

TEST_CASE_METHOD(borrowing, "both ways to the gradient of log_softmax_at", "[training]") {
  const std::vector<int> targets{6, 0, 3};
  const doubles minus_dy{-0.5, 2, -1};
  doubles dx(x.size());
  sn::loss_options o{scale};
  o.reduction = sn::reduction::sum;
  o.row_weight = sn::per_row(minus_dy);
  o.dx = matrix(dx);
  sn::cross_entropy(matrix(x), targets, o);
  CHECK_SLOPES(dx, x, {0.5, -2, 1}, output_of(1, [&](auto in, auto out) {
                 sn::log_softmax_at(in, targets, out, {scale});
               }));

  sn::score_options with_sink{scale};
  with_sink.sink = 0.5;
  doubles y = output_of(width, [&](auto in, auto out) { sn::log_softmax(in, out, with_sink); })();
  doubles upstream{0.5, -2, 1};
  dx = doubles(x.size());
  sn::add_at(matrix(dx), sn::rows(targets.data(), height, 1), matrix(upstream));
  sn::log_softmax_backward(matrix(y), matrix(dx), matrix(dx), {scale});
  CHECK_SLOPES(dx, x, upstream, output_of(1, [&](auto in, auto out) {
                 sn::log_softmax_at(in, targets, out, with_sink);
               }));
}
