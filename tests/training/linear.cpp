// The backward passes of linear attention whose arrays have several widths, and all their edges.
#include <list>
#include <softnorm/training.hpp>

#include "../support/refusals.hpp"
#include "../support/stack.hpp"
#include "../support/suite.hpp"
#include "../support/threads.hpp"
#include "bounds.hpp"

using namespace test;

namespace {

using std::size_t;
using inputs = std::vector<sn::input_view>;
using outputs = std::vector<sn::output_view>;
using rows_of_each = std::vector<trackeds>;

constexpr double scale = 0.75;
constexpr int64_t tokens_before = 3;
constexpr int64_t longest = 2000;
constexpr double finish_eps = 0.25;

struct layer {
  std::string name;
  size_t input_count;  // x; and to finish, the features, their sum and the mean of the values
  std::function<void(const inputs&, const sn::output_view& y)> forward;
  std::function<void(const inputs&, const sn::input_view& dy, const outputs&,
                     const sn::gradient_options&)>
      backward;
  std::function<rows_of_each(const rows_of_each&, const trackeds& dy, int64_t row)> oracle;

  bool doubles() const { return input_count == 1; }
};

// rule(z, the two values of dy, the row's number) gives dz for the live scores.
template <class Rule>
auto of_feature_map(const Rule& rule) {
  return [=](const rows_of_each& in, const trackeds& dy, int64_t row) {
    const trackeds& x = in[0];
    const auto is_live = [&](size_t i) { return x[i].value > -inf; };
    const trackeds z = each_of(x.size(), [&](size_t i) { return is_live(i) ? x[i] * scale : 0; });
    const auto half = [&](size_t first) {
      return each_of(x.size(), [&](size_t i) { return is_live(i) ? dy[first + i] : 0; });
    };
    const trackeds dz = rule(z, half(0), half(x.size()), row);
    return rows_of_each{
        each_of(x.size(), [&](size_t i) { return is_live(i) ? dz[i] * scale : 0; })};
  };
}

trackeds cosformer(const trackeds& z, const trackeds& first, const trackeds& second, int64_t row) {
  const real angle = std::acos(0.0L) * static_cast<real>(tokens_before + row + 1) / longest;
  return each_of(z.size(), [&](size_t i) {
    return z[i].value > 0 ? first[i] * std::sin(angle) + second[i] * std::cos(angle) : 0;
  });
}

trackeds keys(const trackeds& z, const trackeds& first, const trackeds& second, int64_t /*row*/) {
  return each_of(z.size(), [&](size_t i) {
    return 3 * z[i] * z[i] * (z[i].value > 0 ? first[i] : -second[i]);
  });
}

trackeds queries(const trackeds& z, const trackeds& first, const trackeds& second,
                 int64_t /*row*/) {
  const size_t n = z.size();
  const tracked norm = sqrt(total(n, [&](size_t i) { return z[i] * z[i]; }));
  const tracked power = 1.5 + 3 * tanh(norm);
  const trackeds w = each_of(n, [&](size_t i) {
    return z[i].value == 0 ? 0
                           : pow(abs(z[i]) / norm, power) * (z[i].value > 0 ? first[i] : second[i]);
  });
  const tracked dpower =
      total(n, [&](size_t i) { return z[i].value == 0 ? 0 : w[i] * log(abs(z[i]) / norm); });
  const tracked cosh = (exp(norm) + exp(-norm)) / 2;
  const tracked dnorm = 3 / cosh / cosh * dpower - power * total(w) / norm;
  return each_of(
      n, [&](size_t i) { return z[i].value == 0 ? 0 : power * w[i] / z[i] + dnorm * z[i] / norm; });
}

rows_of_each finish(sn::linear_rule rule, const rows_of_each& in, const trackeds& dy) {
  const auto dot = [](const trackeds& a, const trackeds& b) {
    return total(a.size(), [&](size_t i) { return a[i] * b[i]; });
  };
  const auto times = [](const trackeds& a, tracked by) {
    return each_of(a.size(), [&](size_t i) { return a[i] * by; });
  };
  const tracked z = dot(in[1], in[2]) * scale;
  const bool is_floored = rule == sn::linear_rule::at_least_eps && z.value < finish_eps;
  tracked divisor = z + finish_eps;
  if (rule == sn::linear_rule::at_least_eps) divisor = is_floored ? finish_eps : z;
  if (rule == sn::linear_rule::performer)
    divisor = std::abs(z.value) <= finish_eps ? z + 2 * finish_eps : z;
  const bool divides = rule != sn::linear_rule::in_line && divisor.value != 0;
  const bool blends = in.size() == 4;
  const tracked dn = (divides ? 1 / divisor : 0) + (blends ? 1 : 0);
  tracked dz = divides && !is_floored ? -dot(dy, in[0]) * scale / divisor / divisor : 0;
  if (blends) dz = dz - dot(dy, in[3]);
  return {times(dy, dn * scale), times(in[2], dz * scale), times(in[1], dz * scale),
          times(dy, rule == sn::linear_rule::mala ? -z : 1 - z)};
}

layer finishing(sn::linear_rule rule) {
  const bool blends = rule >= sn::linear_rule::mala;
  const auto mean = [=](const inputs& in) {
    return blends ? sn::operand_view(in[3]) : sn::operand_view();
  };
  return {
      "finish by rule " + std::to_string(static_cast<int>(rule)), blends ? 4U : 3U,
      [=](const inputs& in, const sn::output_view& y) {
        sn::finish_linear_attention(in[0], in[1], in[2], y, rule, finish_eps, {scale, mean(in)});
      },
      [=](const inputs& in, const sn::input_view& dy, const outputs& out,
          const sn::gradient_options& o) {
        sn::finish_linear_attention_backward(
            in[0], in[1], in[2], dy, out[0], out[1], out[2], rule, finish_eps,
            {scale, mean(in), blends ? out[3] : sn::output_view(), o.accumulate, o.executor});
      },
      [=](const rows_of_each& in, const trackeds& dy, int64_t /*row*/) {
        return finish(rule, in, dy);
      }};
}

std::vector<layer> all_layers() {
  std::vector<layer> all{{"cosformer_features", 1,
                          [](const inputs& in, const sn::output_view& y) {
                            sn::cosformer_features(in[0], y, tokens_before, longest, {scale});
                          },
                          [](const inputs& in, const sn::input_view& dy, const outputs& out,
                             const sn::gradient_options& o) {
                            sn::cosformer_features_backward(in[0], dy, out[0], tokens_before,
                                                            longest, o);
                          },
                          of_feature_map(cosformer)},
                         {"nalaformer_query_features", 1,
                          [](const inputs& in, const sn::output_view& y) {
                            sn::nalaformer_query_features(in[0], y, {scale});
                          },
                          [](const inputs& in, const sn::input_view& dy, const outputs& out,
                             const sn::gradient_options& o) {
                            sn::nalaformer_query_features_backward(in[0], dy, out[0], o);
                          },
                          of_feature_map(queries)},
                         {"nalaformer_key_features", 1,
                          [](const inputs& in, const sn::output_view& y) {
                            sn::nalaformer_key_features(in[0], y, {scale});
                          },
                          [](const inputs& in, const sn::input_view& dy, const outputs& out,
                             const sn::gradient_options& o) {
                            sn::nalaformer_key_features_backward(in[0], dy, out[0], o);
                          },
                          of_feature_map(keys)}};
  for (int rule = 0; rule < 5; ++rule) all.push_back(finishing(static_cast<sn::linear_rule>(rule)));
  return all;
}

// One step through a layer.
struct trial {
  const layer& op;
  shape size;
  format type;
  int64_t feature_count;
  layout order = layout::dense;
  bool accumulate = false;
  bool in_place = false;  // dx is x
  std::vector<reals> in{};
  reals dy{};

  static constexpr real earlier = 0.5;

  shape shape_of(size_t input) const {
    return {size.groups, size.rows, input == 1 || input == 2 ? feature_count : size.cols};
  }
  shape shape_of_y() const {
    return {size.groups, size.rows, op.doubles() ? 2 * size.cols : size.cols};
  }

  void fill(chooser& choose, real deviation) {
    const auto normal = [&](shape of) {
      return each(make_values(values::normal, of.size(), f64, choose),
                  [&](real v) { return type.round(v * deviation); });
    };
    for (size_t input = 0; input < op.input_count; ++input) in.push_back(normal(shape_of(input)));
    dy = normal(shape_of_y());
    for (int64_t i = 0; i < size.size() && op.doubles(); ++i) {
      if (!choose.one_in(6)) continue;
      in[0].begin()[i] = -inf;
      dy.begin()[i + i / size.cols * size.cols] = test::nan;
    }
  }

  sn::output_view stored(std::list<array>& memory, shape of, const reals& values) const {
    memory.emplace_back(type, of, order).assign(values);
    return sn::output_view(memory.back().erased());
  }

  // The sum of dy y.
  real objective() const {
    std::list<array> memory;
    inputs given;
    for (size_t input = 0; input < in.size(); ++input)
      given.emplace_back(stored(memory, shape_of(input), in[input]));
    op.forward(given, stored(memory, shape_of_y(), dy));
    reals terms = memory.back().values();
    for (size_t i = 0; i < terms.size(); ++i) terms[i] = std::isnan(dy[i]) ? 0 : terms[i] * dy[i];
    return sum(terms);
  }

  std::vector<reals> gradients(const sn::executor& workers = {}) const {
    std::list<array> memory;
    inputs given;
    outputs wanted;
    std::vector<const array*> results;
    for (size_t input = 0; input < in.size(); ++input) {
      sn::output_view own = stored(memory, shape_of(input), in[input]);
      given.emplace_back(own);
      if (input > 0 || !in_place)
        own = stored(memory, shape_of(input), reals(in[input].size(), earlier));
      wanted.push_back(own);
      results.push_back(&memory.back());
    }
    const sn::input_view upstream = stored(memory, shape_of_y(), dy);
    sn::gradient_options o{scale, {}, accumulate};
    o.executor = workers;
    footprint used;
    const auto call = [&] { op.backward(given, upstream, wanted, o); };
    workers.workers() > 1 ? call() : used.watch(call);
    CHECK(used.is_allowed());
    CHECK(std::all_of(memory.begin(), memory.end(),
                      [](const array& a) { return a.gaps_are_intact(); }));
    std::vector<reals> got;
    got.reserve(results.size());
    for (const array* result : results) got.push_back(result->values());
    return got;
  }

  void check(const std::vector<reals>& got) const {
    rows_of_each want(in.size());
    for (int64_t row = 0; row < size.groups * size.rows; ++row) {
      const auto row_in = [&](const reals& all, shape of) {
        return trackeds(all.begin() + row * of.cols, all.begin() + (row + 1) * of.cols);
      };
      rows_of_each own;
      for (size_t input = 0; input < in.size(); ++input)
        own.push_back(row_in(in[input], shape_of(input)));
      own = op.oracle(own, row_in(dy, shape_of_y()), row % size.rows);
      for (size_t input = 0; input < in.size(); ++input) {
        for (const tracked& value : own[input])
          want[input].push_back(accumulate ? value + earlier : value);
      }
    }
    for (size_t input = 0; input < in.size(); ++input) {
      INFO(op.name << ", input " << input << ", " << size.cols << " columns of " << type.name);
      CHECK(worst_share(got[input], want[input], type == f64 ? f64 : f32, type) <= 1);
    }
  }
};

}  // namespace

TEST_CASE("the gradients of linear attention at every length, type and layout", "[training]") {
  for (const layer& op : all_layers()) {
    for (int64_t turn = 0; turn < 72; turn += stride()) {
      chooser choose(static_cast<std::uint64_t>(turn));
      const int64_t cols = turn < 70 ? 1 + turn : turn == 70 ? 2100 : 17000;
      trial t{op,
              {turn < 70 ? 1 + choose.below(2) : 1,
               turn < 70 ? 1 + choose.below(turn < 20 ? 20 : 2) : 1, cols},
              choose.among<format>({f32, f32, f64, bf16}),
              1 + choose.below(std::min<int64_t>(2 * cols, 3000))};
      if (choose.one_in(2)) t.order = static_cast<layout>(choose.below(7));
      t.in_place = choose.one_in(3);
      t.accumulate = !t.in_place && choose.one_in(3);
      t.fill(choose, choose.among<real>({1, 0.0625}));
      t.check(t.gradients());
    }
  }
}

TEST_CASE("the gradients of linear attention agree with central differences", "[training]") {
  for (const layer& op : all_layers()) {
    chooser choose(7);
    trial t{op, {2, 4, 5}, f64, 3};
    t.fill(choose, 0.125);
    const std::vector<reals> got = t.gradients();
    reals errors;
    for (size_t input = 0; input < got.size(); ++input) {
      for (size_t i = 0; i < got[input].size(); ++i) {
        constexpr real reach = 0x1p-22L;
        const real before = t.in[input][i];
        t.in[input][i] = before + reach;
        const real above = t.objective();
        t.in[input][i] = before - reach;
        const real difference = (above - t.objective()) / (2 * reach);
        t.in[input][i] = before;
        errors.push_back(std::abs(difference - got[input][i]) /
                         std::max(1.0L, std::abs(difference)));
      }
    }
    INFO(op.name);
    CHECK(largest_of(errors) < 1e-6);
  }
}

TEST_CASE("the gradients of linear attention have the same bits on any threads",
          "[training][threads]") {
  for (const layer& op : all_layers()) {
    for (const shape size : {shape{3, 300, 45}, shape{1, 1, 66000}}) {
      chooser choose(3);
      trial t{op, size, f32, 20};
      t.fill(choose, 1);
      INFO(op.name);
      CHECK((t.gradients(threads(3)) == t.gradients()));
    }
  }
}

TEST_CASE("queries that share a sum of keys each get their part of its gradient", "[training]") {
  const floats x{2, 4, 0};
  const floats features{1, 0, 1, 1, 0, 0};  // the last query is padding
  const floats key_sum{1, 3};
  floats dx(3, 1);
  floats dfeatures(6);
  floats dkey_sum(6);
  const auto column = sn::rows(dx.data(), 3, 1);
  sn::finish_linear_attention_backward(sn::rows(x.data(), 3, 1), sn::rows(features.data(), 3, 2),
                                       key_sum, column, column, sn::rows(dfeatures.data(), 3, 2),
                                       sn::rows(dkey_sum.data(), 3, 2), sn::linear_rule::plus_eps,
                                       0);
  CHECK(dx == floats{1, 0.25, 0});
  CHECK(dfeatures == floats{-2, -6, -0.25, -0.75, 0, 0});
  CHECK(dkey_sum == floats{-2, 0, -0.25, -0.25, 0, 0});
}

TEST_CASE("the gradients of linear attention on special and extreme rows", "[training]") {
  const floats ones(6, 1);
  const floats dy{1, 2, 4};
  floats dx(3);
  const floats spoilt{not_a_number, 1, -infinite};
  sn::nalaformer_query_features_backward(spoilt, ones, dx);
  CHECK_CLOSE(dx, {test::nan, test::nan, 0});
  sn::nalaformer_key_features_backward(spoilt, ones, dx);
  CHECK_CLOSE(dx, {test::nan, 3, 0});
  sn::cosformer_features_backward(spoilt, ones, dx, 0, 1);
  CHECK_CLOSE(dx, {test::nan, 1, 0});
  sn::exp_features_backward(spoilt, dy, dx);
  CHECK_CLOSE(dx, {test::nan, test::nan, 0});
  sn::mala_weights_backward(floats{infinite, 1, -infinite}, dy, dx, 0);
  CHECK_CLOSE(dx, {test::nan, test::nan, 0});

  sn::nalaformer_query_features_backward(floats(3), ones, dx);
  CHECK(dx == floats(3));
  sn::exp_features_backward(floats{infinite, 0, infinite}, dy, dx);
  CHECK(dx == floats{-1.5, 0, 1.5});
  sn::mala_weights_backward(floats{0, 0, -infinite}, dy, dx, 0);
  CHECK(dx == floats{-0.5, 0.5, 0});
  sn::mala_weights_backward(floats{3e38F, 3e38F, -infinite}, dy, dx, 0);
  CHECK_CLOSE(dx, {-0.5, 0.5, 0});

  // The squares of these leave the range. P is at its limits, and the norm is 5 times the unit.
  for (const auto& [unit, power] : {std::pair{0x1p100L, 4.5L}, std::pair{0x1p-100L, 1.5L}}) {
    const auto x = static_cast<float>(unit);
    sn::nalaformer_query_features_backward(floats{3 * x, -4 * x, 0}, floats{1, 0, 0, 0, 0, 0}, dx);
    const real slope = power * std::pow(0.6L, power - 1) / (5 * unit);
    CHECK_CLOSE(dx, {slope * 0.64L, slope * 0.48L, 0}, 32);
  }
}

TEST_CASE_METHOD(fixture, "the gradients of linear attention refuse misuse", "[training]") {
  const auto half = sn::rows(y.data(), 3, 2);
  const auto narrow = sn::rows(x.data(), 3, 2);
  sn::gradient_options o;
  REFUSES("dy is 1 x 3 x 4, but must be 1 x 3 x 8",
          sn::nalaformer_key_features_backward(in, in, out));
  REFUSES("overlaps", sn::nalaformer_query_features_backward(narrow, out, half));
  REFUSES("row 2 is token number 3, but length is 2",
          sn::cosformer_features_backward(narrow, in, half, 0, 2));
  REFUSES("eps must be >= 0", sn::mala_weights_backward(in, in, out, -1));
  o.dtop = few;
  REFUSES("dtop is the gradient of a top", sn::exp_features_backward(in, in, out, {}, o));
  REFUSES("dtop has no meaning", sn::elu_plus_one_backward(in, in, out, o));
  floats spare(12);
  REFUSES("dkey_sum is 1 x 1 x 2, but must be 1 x 3 x 2",
          sn::finish_linear_attention_backward(in, narrow, sn::row(x.data(), 2), in, out,
                                               sn::rows(spare.data(), 3, 2), sn::row(few.data(), 2),
                                               sn::linear_rule::plus_eps, 0));
}
