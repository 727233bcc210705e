// However a row is marked as padding, a loss and its gradient are those of the other rows alone.
#include <softnorm/softnorm.h>

#include <functional>
#include <softnorm/training.hpp>

#include "../support/checks.hpp"

using namespace test;

namespace {

using integers = std::vector<int>;

// All that any loss reads.
struct batch {
  int64_t rows, cols;
  std::size_t size = static_cast<std::size_t>(rows * cols);
  floats x = ramp(size, 0.9F);
  floats teacher = ramp(size, -2);
  floats labels = floats(size);
  floats weights = floats(static_cast<std::size_t>(cols), 1);
  integers positives = integers(size);
  integers targets{};
  integers keep{};  // a flag for each row, if any

  batch(int64_t height, int64_t width) : rows(height), cols(width) {
    for (int64_t row = 0; row < rows; ++row) {
      targets.push_back(static_cast<int>(row % 3));
      labels.begin()[row * cols + row % 3] = 1;
      positives.begin()[row * cols + row % 3] = 1;
    }
    weights[1] = 3;
  }

  template <class T>
  sn::view<T> of(std::vector<T>& values) const {
    return sn::rows(values.data(), rows, cols);
  }

  template <class T>
  void fill_from(int64_t row, std::vector<T>& values, T value) const {
    std::fill(values.begin() + row * cols, values.end(), value);
  }
};

enum mark : unsigned {
  by_keep = 1,
  by_logits = 2,
  by_target = 4,
  by_labels = 8,
  by_teacher = 16,
  by_rivals = 32
};

struct loss {
  const char* name;
  unsigned marks;  // besides `keep` and the logits
  std::function<double(batch&, sn::loss_options)> call;
};

std::vector<loss> all_losses() {
  const auto in_full = [](batch& b, sn::loss_options o) {
    o.class_weight = b.weights;
    o.label_smoothing = 0.1;
    o.z_loss = 0.01;
    return o;
  };
#define LOSS(kernel, marks, ...)                                                          \
  loss {                                                                                  \
#kernel "(" #__VA_ARGS__ ")", marks,                                                  \
        [=](batch & b, sn::loss_options o) { return sn::kernel(b.of(b.x), __VA_ARGS__); } \
  }
  return {LOSS(cross_entropy, by_target, b.targets, o),
          LOSS(cross_entropy, by_target, b.targets, in_full(b, o)),
          LOSS(cross_entropy, by_labels, b.of(b.labels), o),
          LOSS(cross_entropy, by_labels, b.of(b.labels), in_full(b, o)),
          LOSS(maxsup_loss, by_target, b.targets, 0.1, o),
          LOSS(z_loss, by_target, b.targets, 1, 1, o),
          LOSS(sparsemax_loss, by_target, b.targets, o),
          LOSS(entmax_loss, by_target, b.targets, 1.5, o),
          LOSS(siglip_loss, by_target, b.targets, -1, o),
          LOSS(sphereface2_loss, by_target, b.targets, {0.7, 10, 0.4, 3, 0}, o),
          LOSS(psl_loss, by_target | by_rivals, b.targets, sn::psl_activation::tanh, 0.25, o),
          LOSS(distillation_loss, by_teacher, b.of(b.teacher), 0, o),
          LOSS(distillation_loss, by_teacher, b.of(b.teacher), 0.5, o),
          LOSS(adaptive_kl_loss, by_teacher, b.of(b.teacher), o),
          LOSS(nkd_loss, by_teacher | by_target, b.of(b.teacher), b.targets, 1.5, 2, o),
          LOSS(stablemax_loss, by_target, b.targets, o),
          LOSS(gumbel_loss, by_target, b.targets, o),
          LOSS(soft_top_k_loss, by_labels, b.of(b.positives), 2, o),
          LOSS(decoupled_softmax_loss, by_labels, b.of(b.positives), o)};
#undef LOSS
}

void pad_from(int64_t first, batch& b, mark how) {
  b.fill_from(first, b.x, how == by_logits || how == by_rivals ? -infinite : not_a_number);
  if (how == by_teacher) b.fill_from(first, b.teacher, -infinite);
  if (how == by_labels) b.fill_from(first, b.labels, 0.0F), b.fill_from(first, b.positives, 0);
  if (how == by_keep) b.keep.assign(b.targets.size(), 1);
  for (int64_t row = first; row < b.rows; ++row) {
    if (how == by_keep) b.keep.begin()[row] = 0;
    if (how == by_target) b.targets.begin()[row] = -100;
    if (how == by_rivals) b.x.begin()[row * b.cols + b.targets.begin()[row]] = 0.5;
  }
}

// The loss, then that of each row and then the gradient, with zeros up to `rows`.
floats results_of(const loss& kernel, batch b, int64_t rows, const sn::row_value& weight = 1) {
  floats losses(b.targets.size(), 42);
  sn::loss_options o;
  o.dx = b.of(b.x);
  o.losses = losses;
  o.row_weight = weight;
  if (!b.keep.empty()) o.keep = sn::rows(b.keep.data(), b.rows, 1);
  floats all{static_cast<float>(kernel.call(b, o))};
  losses.resize(static_cast<std::size_t>(rows));
  b.x.resize(static_cast<std::size_t>(rows * b.cols));
  all.insert(all.end(), losses.begin(), losses.end());
  all.insert(all.end(), b.x.begin(), b.x.end());
  return all;
}

}  // namespace

TEST_CASE("padding changes neither a mean nor its gradient", "[training]") {
  for (const loss& kernel : all_losses()) {
    for (const mark how : {by_keep, by_logits, by_target, by_labels, by_teacher, by_rivals}) {
      if (((kernel.marks | by_keep | by_logits) & how) == 0) continue;
      for (const int64_t cols : {5, 200}) {
        for (const int64_t real_rows : {0, 2, 19}) {
          batch padded(21, cols);
          pad_from(real_rows, padded, how);
          const floats wanted = results_of(kernel, batch(real_rows, cols), 21);
          CAPTURE(kernel.name, how, cols, real_rows);
          CHECK((wanted[0] == 0) == (real_rows == 0));
          CHECK_CLOSE(results_of(kernel, padded, 21), reals(wanted.begin(), wanted.end()), 8,
                      1e-7L);
        }
      }
    }
  }
}

TEST_CASE("a row of weight 0 gives nothing, whatever it holds, but counts in a mean",
          "[training]") {
  for (const loss& kernel : all_losses()) {
    const floats weights{-2, -2, -2, 0, 0, 0};
    batch spoiled(6, 5);
    spoiled.fill_from(3, spoiled.x, not_a_number);
    spoiled.fill_from(4, spoiled.x, infinite);
    spoiled.x[27] = -infinite;  // the last row's target
    const floats alone = results_of(kernel, batch(3, 5), 6);
    reals wanted(alone.size());
    for (std::size_t i = 0; i < alone.size(); ++i)
      wanted[i] = alone[i] * (i >= 1 && i <= 6 ? -2.0L : -1.0L);  // a row's own loss is not divided
    // Without that target the row has no label, and would be padding.
    if ((kernel.marks & by_labels) != 0) spoiled.x[27] = infinite;
    CAPTURE(kernel.name);
    CHECK_CLOSE(results_of(kernel, spoiled, 6, sn::per_row(weights)), wanted, 8, 1e-7L);
  }
}

TEST_CASE("a shard's padding is that of its whole row", "[training]") {
  // The second row is live in the second shard alone, and the third in neither.
  floats x{0, 0, -infinite, 0, -infinite, -infinite};
  const floats logsumexp{std::log(2.0F), 0, -infinite};
  sn::loss_options o;
  o.logsumexp = sn::per_row(logsumexp);
  double total = 0;
  for (const int first : {0, 1}) {
    const auto shard = sn::rows(x.data() + first, 3, 1, 2);
    o.first_class = first;
    o.dx = shard;
    total += sn::cross_entropy(shard, integers{0, 1, 0}, o);
  }
  CHECK_CLOSE(floats{static_cast<float>(total)}, {std::log(2.0L) / 2});
  CHECK_CLOSE(x, {-0.25, 0.25, 0, 0, 0, 0});
}

TEST_CASE("one row or one class does not change what targets mean", "[training]") {
  const floats x{0, 0, 0};
  CHECK_THROWS_AS(sn::cross_entropy(x, integers{0, 1, 0}), sn::error);
  CHECK_THROWS_AS(sn::cross_entropy(x, floats{1}), sn::error);
  CHECK_THROWS_AS(sn::cross_entropy(sn::rows(x.data(), 3, 1), floats{0, 0, 0}), sn::error);
  CHECK_THROWS_AS(sn::sparsemax_loss(x, floats{0, 1, 0}), sn::error);
}

TEST_CASE("C: padding does not count in a mean", "[training][c]") {
  std::vector<double> x{0, 0, 1, 2};
  const double teacher[] = {0, -HUGE_VAL, 3, 4};
  const int keep[] = {1, 1, 0, 0};
  softnorm_loss_options o = softnorm_loss_defaults();
  o.keep = softnorm_rows(keep, SOFTNORM_I32, 2, 2);
  o.dx = softnorm_rows(x.data(), SOFTNORM_F64, 2, 2);
  std::vector<double> result(1);
  CHECK(softnorm_distillation_loss(o.dx, softnorm_rows(teacher, SOFTNORM_F64, 2, 2), 0,
                                   result.data(), &o) == SOFTNORM_OK);
  CHECK_CLOSE(result, {std::log(2.0L)});
  CHECK_CLOSE(x, {-0.5, 0.5, 0, 0});
}
