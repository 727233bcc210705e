// The recipes of docs/training-recipes.md that have a gradient, as functions of the same few
// arrays. The tests and the check against PyTorch both run these.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <training-recipes.hpp>

namespace training_recipes {

// The matrices are square, of an even size from 6 up, and each target is below 4.
struct recipe_arrays {
  matrix x, other, dx, dother;
  classes targets;
};

// Returns the value, and writes dx, and dother where `other` is learned.
using objective = std::function<double()>;

inline numbers by_row(matrix x, double first, double step) {
  numbers values;
  for (long row = 0; row < x.rows; ++row) values.push_back(first + step * static_cast<double>(row));
  return values;
}

// A flag for each column: 0 in the last two.
inline classes all_but_two(matrix x) {
  classes flags(static_cast<std::size_t>(x.cols - 2), 1);
  flags.resize(flags.size() + 2);
  return flags;
}

// The sum of y cos(its position), half the means and a quarter of the variances, on two channels.
// The targets are the tasks, of which there are five.
inline double through_adab2n(const recipe_arrays& a) {
  const auto in_channels = [&](double* data) { return matrix(data, {a.x.rows, 2, a.x.cols / 2}); };
  numbers y(static_cast<std::size_t>(a.x.rows * a.x.cols));
  numbers dy;
  while (dy.size() < y.size()) dy.push_back(std::cos(dy.size()));
  adab2n norm{a.targets, numbers(a.other.data, a.other.data + 5)};
  norm.forward(in_channels(a.x.data), in_channels(y.data()));
  const numbers dlearned = norm.backward(in_channels(a.x.data), in_channels(dy.data()), {0.5, 0.5},
                                         {0.25, 0.25}, in_channels(a.dx.data));
  std::copy(dlearned.begin(), dlearned.end(), a.dother.data);
  return std::inner_product(y.begin(), y.end(), dy.begin(), 0.0) + mean_of(norm.mean) +
         mean_of(norm.variance) / 2;
}

// What a method holds constant in its gradient is fixed here, from what the arrays hold now.
inline std::map<std::string, objective> objectives_of(const recipe_arrays& a) {
  const madacos_setting setting = madacos_setting_of(a.x, a.targets, 0.02);
  const uskd_labels labels = uskd_labels_of(a.x, a.other, a.targets);
  const classes kept = all_but_two(a.x);
  numbers eta = by_row(a.x, 1, 0);
  numbers memory;
  augment_and_reduce(a.x, 100, 0.25, eta, like(a.x, memory));
  numbers perturbed(a.other.data, a.other.data + 12);
  for (double& value : perturbed) value = 3 * value - 2;
  return {
      {"madacos", [=] { return madacos(a.x, a.targets, setting, a.dx); }},
      {"equiangular", [=] { return equiangular(a.x, a.targets, a.dx); }},
      {"nbc_softmax", [=] { return nbc_softmax(a.x, 50, a.dx); }},
      {"masked_softmax", [=] { return masked_softmax(a.x, a.targets, kept, -0.5, a.dx); }},
      {"masked_softmax at -inf",
       [=] { return masked_softmax(a.x, a.targets, kept, -HUGE_VAL, a.dx); }},
      {"sparse_softmax_loss", [=] { return sparse_softmax_loss(a.x, a.targets, 3, a.dx); }},
      {"sdm_loss",
       [=] { return sdm_loss(a.x, a.targets, by_row(a.x, 1, 2), by_row(a.x, 0, 0.0625), a.dx); }},
      {"sampled_softmax", [=] { return sampled_softmax(a.x, a.other, kept, a.dx); }},
      {"nce", [=] { return nce(a.x, a.other, kept, a.dx); }},
      {"augment_and_reduce", [=]() mutable { return augment_and_reduce(a.x, 100, 0, eta, a.dx); }},
      {"mcmi", [=] { return mcmi(a.x, a.targets, a.other, 0.25, a.dx); }},
      {"uskd", [=] { return uskd(a.x, a.other, a.targets, labels, a.dx, a.dother); }},
      {"t_similarity", [=] { return t_similarity(a.x, a.dx); }},
      {"soft_token_log_density",
       [=] {
         return soft_token_log_density(sn::row(a.x.data, 12), perturbed, sn::row(a.dx.data, 12));
       }},
      {"adab2n", [=] { return through_adab2n(a); }}};
}

}  // namespace training_recipes
