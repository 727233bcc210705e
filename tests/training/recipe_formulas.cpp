// The recipes of recipe_cases.hpp against their published formulas, and by central differences.
#include "../support/checks.hpp"
#include "recipe_cases.hpp"

using namespace test;

namespace {

using std::size_t;
constexpr size_t n = 6;

real sum_over(size_t count, const std::function<real(size_t)>& term) {
  real total = 0;
  for (size_t i = 0; i < count; ++i) total += term(i);
  return total;
}

real mean_over(size_t count, const std::function<real(size_t)>& term) {
  return sum_over(count, term) / static_cast<real>(count);
}

// ln sum e^z(j) over the first `count` columns.
real log_sum(const std::function<real(size_t)>& z, size_t count = n) {
  return std::log(sum_over(count, [&](size_t j) { return std::exp(z(j)); }));
}

struct formulas {
  std::vector<double> xs, others;
  std::vector<int> targets{2, 0, 3, 0, 2, 2};

  // With a `lead`, each target's cosine is near that.
  explicit formulas(double lead) {
    for (size_t i = 0; i < n * n; ++i) {
      xs.push_back(0.9 * std::sin(static_cast<double>(i * i + 1)));
      others.push_back(std::sin(static_cast<double>(7 * i + 2)));
    }
    for (size_t i = 0; i < n && lead != 0; ++i) xs[i * n + y(i)] = lead + xs[i * n + y(i)] / 32;
  }

  size_t y(size_t i) const { return static_cast<size_t>(targets[i]); }
  real x(size_t i, size_t j) const { return xs[i * n + j]; }
  real other(size_t i, size_t j) const { return others[i * n + j]; }
  real p(size_t i, size_t j) const {
    return std::exp(x(i, j) - log_sum([&](size_t k) { return x(i, k); }));
  }
  real q(size_t i, size_t j) const {
    return std::exp(other(i, j) - log_sum([&](size_t k) { return other(i, k); }));
  }

  real cross_entropy(const std::function<real(size_t, size_t)>& z) const {
    return mean_over(
        n, [&](size_t i) { return log_sum([&](size_t j) { return z(i, j); }) - z(i, y(i)); });
  }

  real madacos() const {
    const auto below = [&](size_t i) {
      return sum_over(n, [&](size_t k) { return x(k, y(k)) < x(i, y(i)); });
    };
    size_t middle = 0;
    while (below(middle) != 2) ++middle;
    const real c = x(middle, y(middle));
    const real s = std::max(32.0L, std::log(9999999 * 49.0L) / (1 - c));
    const real b =
        sum_over(n, [&](size_t j) { return j == y(middle) ? 0 : std::exp(s * x(middle, j)); });
    const real m = std::max(0.0L, c - std::log(b / 49) / s);
    return cross_entropy([&](size_t i, size_t j) { return s * (x(i, j) - (j == y(i) ? m : 0)); });
  }

  real sparse_softmax(size_t i) const {
    const auto if_among_three = [&](size_t j) {
      return sum_over(n, [&](size_t k) { return x(i, k) > x(i, j); }) < 3 ? x(i, j) : -inf;
    };
    return log_sum(if_among_three) - x(i, y(i));
  }

  real sdm(size_t i) const {
    const real base = 3 + 2 * static_cast<real>(i);
    const auto term = [&](size_t j) { return std::pow(base, static_cast<real>(i) / 16 * x(i, j)); };
    return -std::log(term(y(i)) / sum_over(n, term)) / std::log(base);
  }

  real nce(size_t i) const {
    return sum_over(4, [&](size_t j) {
      const real yes = 1 / (1 + std::exp(-x(i, j) - other(i, j)));
      return -std::log(j == 0 ? yes : 1 - yes);
    });
  }

  real augment_and_reduce(size_t i) const {
    const real e = 99 * mean_over(n - 1, [&](size_t j) { return std::exp(x(i, j + 1) - x(i, 0)); });
    const real eta = 0.75L + 0.25L * e;
    return std::log(1 + eta) + (1 + e) / (1 + eta) - 1;
  }

  real mcmi(size_t i) const {
    return -std::log(p(i, y(i))) -
           sum_over(n, [&](size_t j) { return p(i, j) * std::log(p(i, j) / q(i, j)); }) / 4;
  }

  real uskd(size_t i) const {
    const auto squared = [&](size_t k) { return p(k, y(k)) * p(k, y(k)); };
    const auto score = [&](size_t j) {
      return q(i, j) / (1 - q(i, y(i)) + 1e-6L) +
             std::log(p(i, j)) / (1 - std::log(p(i, y(i))) + 1e-6L);
    };
    const auto zipf = [&](size_t j) {
      return j == y(i) ? 0 : 1 / sum_over(n, [&](size_t k) { return score(k) >= score(j); });
    };
    const auto term = [&](size_t j) {
      return 0.1L * zipf(j) / sum_over(n, zipf) * std::log(p(i, j) / (1 - p(i, y(i)))) +
             0.005L * (0.1L / n + (j == y(i) ? 0.9L : 0)) * std::log(q(i, j));
    };
    return -(squared(i) + 1 - mean_over(n, squared)) * std::log(p(i, y(i))) - sum_over(n, term);
  }

  real t_similarity(size_t a) const {
    return mean_over(n - 1, [&](size_t step) {
      return sum_over(n, [&](size_t j) { return p(a, j) * p((a + 1 + step) % n, j); });
    });
  }

  real soft_token() const {
    const real whole = log_sum([&](size_t j) { return xs[j]; }, 12);
    const auto l = [&](size_t j) { return std::log(std::exp(xs[j] - whole) + 1e-6L); };
    const auto density = [&](size_t j) {
      const real e = std::clamp(3 * others[j] - 2 - l(j), -1.5L, 3.0L);
      return l(j) > -3 ? -e - std::exp(-e) : 0;
    };
    return sum_over(12, density) / sum_over(12, [&](size_t j) { return l(j) > -3; });
  }

  real adab2n(size_t channel) const {
    const auto count = [&](size_t task) {
      return sum_over(n, [&](size_t i) { return y(i) == task; });
    };
    const auto mass = [&](size_t task) { return std::exp(real{others[task]}) + count(task); };
    const auto weighted = [&](const std::function<real(real)>& f) {
      return sum_over(n, [&](size_t i) {
        return mass(y(i)) / sum_over(5, mass) / count(y(i)) *
               mean_over(3, [&](size_t j) { return f(x(i, 3 * channel + j)); });
      });
    };
    const real mean = weighted([](real v) { return v; });
    const real variance = weighted([&](real v) { return (v - mean) * (v - mean); });
    return mean / 2 + variance / 4 + sum_over(3 * n, [&](size_t k) {
             const size_t at = k / 3 * n + 3 * channel + k % 3;
             return std::cos(static_cast<real>(at)) * (xs[at] - mean) / std::sqrt(variance + 1e-5L);
           });
  }

  std::map<std::string, real> all() const {
    const auto of_rows = [&](real (formulas::*f)(size_t) const) {
      return mean_over(n, [&](size_t i) { return (this->*f)(i); });
    };
    const auto masked = [&](real m) {
      return cross_entropy([&](size_t i, size_t j) { return j < 4 ? x(i, j) : m; });
    };
    const auto nbc = [&](size_t i) {
      return log_sum([&](size_t j) { return i == j ? 0 : x(i, j) / 5; }) / 50;
    };
    const auto sampled = [&](size_t i) {
      return log_sum([&](size_t j) { return x(i, j) + other(i, j); }, 4) - x(i, 0) - other(i, 0);
    };
    return {{"madacos", madacos()},
            {"equiangular", cross_entropy([&](size_t i, size_t j) { return x(i, j) / 0.07L; })},
            {"nbc_softmax", mean_over(n, nbc)},
            {"masked_softmax", masked(-0.5)},
            {"masked_softmax at -inf", masked(-inf)},
            {"sparse_softmax_loss", of_rows(&formulas::sparse_softmax)},
            {"sdm_loss", of_rows(&formulas::sdm)},
            {"sampled_softmax", mean_over(n, sampled)},
            {"nce", of_rows(&formulas::nce)},
            {"augment_and_reduce", of_rows(&formulas::augment_and_reduce)},
            {"mcmi", of_rows(&formulas::mcmi)},
            {"uskd", of_rows(&formulas::uskd)},
            {"t_similarity", of_rows(&formulas::t_similarity)},
            {"soft_token_log_density", soft_token()},
            {"adab2n", adab2n(0) + adab2n(1)}};
  }
};

// The largest distance of a gradient from the central differences of f by `values`.
double distance_from_slopes(const std::vector<double>& gradient, std::vector<double>& values,
                            const training_recipes::objective& f) {
  reals distances;
  for (size_t i = 0; i < values.size(); ++i) {
    const double before = values[i];
    values[i] = before + 1e-6;
    const double above = f();
    values[i] = before - 1e-6;
    distances.push_back(std::abs((above - f()) / 2e-6 - gradient[i]));
    values[i] = before;
  }
  return static_cast<double>(largest_of(distances));
}

}  // namespace

TEST_CASE("each recipe has its formula's value, and the gradient of that", "[training][recipes]") {
  for (const double lead : {0.0, 0.9}) {
    formulas given(lead);
    std::vector<double> dx(n * n);
    std::vector<double> dother(n * n);
    const auto square = [](std::vector<double>& values) { return sn::rows(values.data(), n, n); };
    const auto objectives = training_recipes::objectives_of(
        {square(given.xs), square(given.others), square(dx), square(dother), given.targets});
    // The two leads take MadaCos to both of its limits, and to neither.
    const auto setting =
        training_recipes::madacos_setting_of(square(given.xs), given.targets, 0.02);
    CHECK((setting.scale > 32) == (lead != 0));
    CHECK((setting.margin > 0) == (lead != 0));
    const auto wanted = given.all();
    CHECK(objectives.size() == wanted.size());
    for (const auto& named : objectives) {
      const std::string& name = named.first;
      CAPTURE(name, lead);
      std::fill(dx.begin(), dx.end(), 0);
      std::fill(dother.begin(), dother.end(), 0);
      CHECK(std::abs(named.second() - wanted.at(name)) < 1e-12);
      const std::vector<double> found[] = {dx, dother};
      CHECK(distance_from_slopes(found[0], given.xs, named.second) < 1e-7);
      if (name == "uskd" || name == "adab2n")
        CHECK(distance_from_slopes(found[1], given.others, named.second) < 1e-7);
    }
  }
}
