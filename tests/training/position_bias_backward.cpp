// The gradients of a table of position biases, and of KERPLE's numbers.
#include <softnorm/training.hpp>

#include "../support/refusals.hpp"
#include "bounds.hpp"
#include "slopes.hpp"

using namespace test;

namespace {

// An array of normal values, in any layout.
struct random_array : array {
  random_array(format type, shape size, chooser& choose)
      : array(type, size, static_cast<layout>(choose.below(7))) {
    assign(make_values(values::normal, size.size(), type, choose));
  }

  sn::input_view in() const { return erased(); }
  sn::output_view out() const { return sn::output_view(erased()); }
};

// call(options) writes `want` to `out`, or adds it, with the same bits on threads.
void check_table_gradient(random_array& out, trackeds want, format type, chooser& choose,
                          const std::function<void(const sn::table_gradient_options&)>& call) {
  const reals earlier = out.values();
  const bool accumulate = choose.one_in(2);
  for (std::size_t i = 0; i < want.size() && accumulate; ++i) want[i] = want[i] + earlier[i];
  call({accumulate});
  const reals got = out.values();
  CHECK(worst_share(got, want, type == f64 ? f64 : f32, type) <= 1);
  out.assign(earlier);
  call({accumulate, threads(3)});
  CHECK((same_bits(out.values(), got) && out.gaps_are_intact()));
}

}  // namespace

TEST_CASE("by_distance_backward sums along the diagonals", "[training]") {
  chooser choose(1);
  for (int turn = 0; turn < 60; ++turn) {
    const auto type = choose.among<format>({f32, f32, f64, f16, bf16});
    const shape size{1 + choose.below(2), 1 + choose.below(turn % 20 == 0 ? 300 : 20),
                     1 + 3 * turn};
    const int64_t offset = choose.below(2 * size.cols) - size.cols;
    const int64_t reach = std::max(size.rows + offset, size.cols - offset) - 1 + choose.below(3);
    const int64_t width = 2 * reach + 1;
    const random_array dy(type, size, choose);
    random_array dtable(
        type, turn % 2 == 0 ? shape{size.groups, 1, width} : shape{1, size.groups, width}, choose);
    std::vector<trackeds> terms(static_cast<std::size_t>(size.groups * width));
    int64_t i = 0;
    for (const real value : dy.values()) {
      const int64_t query = i / size.cols % size.rows + offset;
      terms.begin()[i / size.cols / size.rows * width + reach + i % size.cols - query].emplace_back(
          value);
      ++i;
    }
    INFO(turn);
    check_table_gradient(
        dtable, each_of(terms.size(), [&](std::size_t c) { return total(terms[c]); }), type, choose,
        [&](const auto& o) { sn::by_distance_backward(dy.in(), dtable.out(), offset, o); });
  }
}

TEST_CASE("by_distance_backward sums over the groups that share a head", "[training]") {
  const floats dy{1, 2, 4, 8, 16, 32, 64, 128};  // two samples of two heads, a query and two keys
  const auto folded = sn::view(dy.data(), {4, 1, 2});
  floats table(6, 42);
  for (const auto heads : {sn::view(table.data(), {1, 2, 3}), sn::view(table.data(), {2, 1, 3})}) {
    sn::by_distance_backward(folded, sn::repeating(heads), 1, {false, threads(3)});
    CHECK(table == floats{17, 34, 0, 68, 136, 0});
    sn::by_distance_backward(sn::view(dy.data(), {0, 1, 2}), sn::repeating(heads), 1);
    CHECK(table == floats(6));
  }
  floats shared{1, 1, 1};
  sn::by_distance_backward(folded, shared, 0, {true});
  CHECK(shared == floats{1, 86, 171});
}

TEST_CASE("KERPLE's gradients at every length, type and layout", "[training]") {
  chooser choose(2);
  for (int64_t turn = 0; turn <= 80; ++turn) {
    const auto type = choose.among<format>({f32, f32, f64, f16, bf16});
    const format computed = type == f64 ? f64 : f32;
    const int64_t reach = turn < 80 ? turn : 9000;
    const int64_t heads = turn < 80 ? 1 + choose.below(20) : 2;
    const random_array dy(type, {1, heads, 2 * reach + 1}, choose);
    const reals g = dy.values();
    doubles numbers(static_cast<std::size_t>(heads));
    for (double& number : numbers) number = static_cast<double>(1 + choose.below(16)) / 8;
    const bool is_log = choose.one_in(2);
    const bool of_factor = choose.one_in(2);
    const auto slope = [&](real distance, real number) {
      const tracked d = distance;
      if (is_log) return of_factor ? -log(1 + number * d) : -1.5L * d / (1 + number * d);
      return of_factor ? -pow(d, number) : -1.5L * pow(d, number) * log(d);
    };
    const trackeds want = each_of(numbers.size(), [&](std::size_t head) {
      const real* middle = g.data() + static_cast<int64_t>(head) * (2 * reach + 1) + reach;
      trackeds terms;
      for (int64_t d = 1; d <= reach; ++d) {
        for (const real side : {middle[-d], middle[d]})
          terms.push_back(side * slope(static_cast<real>(d), numbers[head]));
      }
      return total(terms);
    });
    random_array dfactor(computed, {1, 1, heads}, choose);
    random_array dnumber(computed, {1, heads, 1}, choose);
    INFO(turn);
    check_table_gradient(of_factor ? dfactor : dnumber, want, computed, choose, [&](const auto& o) {
      (is_log ? sn::kerple_log_backward<sn::input_view>
              : sn::kerple_power_backward<sn::input_view>)(dy.in(), dfactor.out(), dnumber.out(),
                                                           1.5, sn::per_row(numbers), o);
    });
  }
}

TEST_CASE("a gradient reaches KERPLE's numbers through softmax and by_distance", "[training]") {
  chooser choose(3);
  const doubles x = normal_doubles(30, choose);
  const doubles dy = normal_doubles(30, choose);
  const auto scores = [](auto& values) { return sn::view(values.data(), {2, 3, 5}); };
  doubles factors{0.5, 1.25};
  doubles numbers{0.75, 1.5};
  doubles table(18);
  const auto heads = sn::rows(table.data(), 2, 9);
  for (const bool is_log : {true, false}) {
    const auto forward = [&] {
      is_log ? sn::kerple_log(heads, sn::per_row(factors), sn::per_row(numbers))
             : sn::kerple_power(heads, sn::per_row(factors), sn::per_row(numbers));
      doubles y(30);
      sn::softmax(scores(x), scores(y), {1, 0, sn::by_distance(heads, 3, 5)});
      return y;
    };
    doubles dz = forward();
    sn::softmax_backward(scores(dz), scores(dy), scores(dz));
    sn::by_distance_backward(scores(dz), heads, 5 - 3);
    table[4] = not_a_number;  // the middle column has no effect
    doubles dfactors(2);
    doubles dnumbers(2);
    (is_log ? sn::kerple_log_backward<sn::input_view>
            : sn::kerple_power_backward<sn::input_view>)(heads, dfactors, dnumbers,
                                                         sn::per_row(factors), sn::per_row(numbers),
                                                         {});
    CHECK_SLOPES(dfactors, factors, dy, forward);
    CHECK_SLOPES(dnumbers, numbers, dy, forward);
  }
}

TEST_CASE_METHOD(fixture, "the gradients of position biases refuse misuse", "[training]") {
  const auto odd = sn::rows(x.data(), 3, 3);
  const auto other = sn::row(y.data(), 3);
  REFUSES("by_distance_backward: 3 queries from 0 and 4 keys need more than the table's reach of 2",
          sn::by_distance_backward(in, sn::row(y.data(), 5), 0));
  REFUSES("dtable has 2 heads, but dy has 1",
          sn::by_distance_backward(odd, sn::rows(y.data(), 2, 5), 0));
  REFUSES("dtable repeats 2 entries, which does not divide the 1 groups of dy",
          sn::by_distance_backward(odd, sn::repeating(sn::rows(y.data(), 2, 5)), 0));
  REFUSES("2 reach + 1 columns", sn::kerple_log_backward(in, few, other, 1, 1));
  REFUSES("rate must be", sn::kerple_log_backward(odd, few, other, 1, -1));
  REFUSES("exponent must be", sn::kerple_power_backward(odd, few, other, 1, 3));
  REFUSES("dexponent is absent", sn::kerple_power_backward(odd, few, {}, 1, 1));
}
