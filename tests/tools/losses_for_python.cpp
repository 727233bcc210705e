// The losses and recipes that scripts/check/peers_losses.py calls, in double.
#include "../training/recipe_cases.hpp"

using namespace training_recipes;

namespace {

// Each has the first row of `other` as its `row_weight`.
std::map<std::string, objective> weighted_losses(const recipe_arrays& a) {
  sn::loss_options o;
  o.scale = 12;
  o.dx = a.dx;
  o.row_weight = sn::per_row(sn::row(a.other.data, a.other.cols));
  sn::loss_options with_z_loss = o;
  with_z_loss.z_loss = 0.125;
  classes positives;
  for (long i = 0; i < a.x.rows * a.x.cols; ++i) positives.push_back(a.other.data[i] > 0 ? 1 : 0);
  const auto of_soft_top_k = [=] {
    return sn::soft_top_k_loss(a.x, sn::rows(positives.data(), a.x.rows, a.x.cols), 5, o);
  };
  return {{"cross_entropy", [=] { return sn::cross_entropy(a.x, a.targets, with_z_loss); }},
          {"distillation_loss", [=] { return sn::distillation_loss(a.x, a.other, 0, o); }},
          {"stablemax_loss", [=] { return sn::stablemax_loss(a.x, a.targets, o); }},
          {"gumbel_loss", [=] { return sn::gumbel_loss(a.x, a.targets, o); }},
          {"soft_top_k_loss", of_soft_top_k}};
}

}  // namespace

// `arrays` is x, other, dx and dother, each n x n.
extern "C" double run(const char* name, double* arrays, const int* targets, long n) {
  const auto nth = [=](long which) { return sn::rows(arrays + which * n * n, n, n); };
  const recipe_arrays a{nth(0), nth(1), nth(2), nth(3), classes(targets, targets + n)};
  std::map<std::string, objective> all = objectives_of(a);
  all.merge(weighted_losses(a));
  return all.at(name)();
}
