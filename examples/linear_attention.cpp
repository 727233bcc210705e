// Each method of linear attention on one head. Its linear form is softnorm's kernels round two
// matrix products. Its quadratic form is plain loops over every query and key, and the two must
// agree.
#include <cstdio>
#include <random>
#include <softnorm/softnorm.hpp>

#include "matrix.hpp"

namespace sn = softnorm;
using sn::linear_rule;

namespace {

constexpr long tokens = 48;
constexpr long dim = 16;
constexpr double eps = 1e-6;

matrix gaussian(long rows, long cols, double deviation) {
  static std::mt19937 random(1);
  std::normal_distribution<double> normal(0, deviation);
  return {rows, cols, [&](long, long) { return normal(random); }};
}

const matrix q = gaussian(tokens, dim, 0.7);
const matrix k = gaussian(tokens, dim, 0.7);
const matrix v = gaussian(tokens, 12, 1);

sn::view<float> rows(matrix& m) { return sn::rows(m.values.data(), m.rows, m.cols); }
sn::view<const float> rows(const matrix& m) { return sn::rows(m.values.data(), m.rows, m.cols); }

// The rows of x through kernel(x, y), which makes them `width` wide.
template <class Kernel>
matrix mapped(const matrix& x, long width, const Kernel& kernel) {
  matrix y(x.rows, width);
  kernel(rows(x), rows(y));
  return y;
}

matrix elu_features(const matrix& x) {
  return mapped(x, dim, [](auto in, auto out) { sn::elu_plus_one(in, out); });
}

// f(q) S with S = f(k)^T v, and then the finishing step with z, the sum of f(k).
matrix linear_form(const matrix& fq, const matrix& fk, linear_rule rule, double scale = 1) {
  matrix out = fq * (fk.transposed() * v);
  const matrix mean = matrix(1, tokens, [](long, long) { return 1.0 / tokens; }) * v;
  const matrix key_sum = matrix(1, tokens, [](long, long) { return 1; }) * fk;
  sn::linear_attention_options o;
  o.scale = scale;
  if (rule == linear_rule::mala || rule == linear_rule::in_line) o.mean_value = rows(mean);
  sn::finish_linear_attention(rows(out), rows(fq), rows(key_sum), rows(out), rule, eps, o);
  return out;
}

// The weights score(i, j) over their sum, times v.
template <class Score>
matrix quadratic_form(const Score& score, double guard = eps) {
  const matrix a(tokens, tokens, score);
  return matrix(tokens, tokens,
                [&](long i, long j) {
                  return a(i, j) / (sum(tokens, [&](long n) { return a(i, n); }) + guard);
                }) *
         v;
}

double elu1(double x) { return x > 0 ? x + 1 : std::exp(x); }
double relu(double x) { return std::max(x, 0.0); }
double squared_norm(const matrix& x, long i) {
  return sum(x.cols, [&](long c) { return x(i, c) * x(i, c); });
}
double elu_score(long i, long j) {
  return sum(dim, [=](long c) { return elu1(q(i, c)) * elu1(k(j, c)); });
}
matrix squared_norms(const matrix& x, double by) {
  return {1, x.rows, [&](long, long i) { return by * squared_norm(x, i); }};
}

// x over the root mean square of its row, after taking the mean off if `centred`.
matrix plain_norm(const matrix& x, bool centred, double under_root) {
  const auto n = static_cast<double>(x.cols);
  const matrix d(x.rows, x.cols, [&](long i, long c) {
    return x(i, c) - (centred ? sum(x.cols, [&](long other) { return x(i, other); }) / n : 0);
  });
  return {x.rows, x.cols,
          [&](long i, long c) { return d(i, c) / std::sqrt(squared_norm(d, i) / n + under_root); }};
}

float largest(const matrix& x) {
  float top[1];
  int unused[1];
  sn::top_k(x.values, top, unused);
  return top[0];
}

double elu() {
  return difference(linear_form(elu_features(q), elu_features(k), linear_rule::plus_eps),
                    quadratic_form(elu_score));
}

// With a causal mask, S and z are running sums.
double causal_elu() {
  const matrix fq = elu_features(q);
  const matrix fk = elu_features(k);
  matrix state(dim, v.cols);
  matrix key_sums(tokens, dim);
  matrix out(tokens, v.cols);
  for (long i = 0; i < tokens; ++i) {
    for (long c = 0; c < dim; ++c) {
      key_sums.set(i, c, fk(i, c) + (i > 0 ? key_sums(i - 1, c) : 0));
      for (long e = 0; e < v.cols; ++e) {
        state.set(c, e, state(c, e) + fk(i, c) * v(i, e));
        out.set(i, e, out(i, e) + fq(i, c) * state(c, e));
      }
    }
  }
  sn::finish_linear_attention(rows(out), rows(fq), rows(key_sums), rows(out), linear_rule::plus_eps,
                              eps);
  return difference(out,
                    quadratic_form([](long i, long j) { return j <= i ? elu_score(i, j) : 0; }));
}

// A query's features are shifted by its own largest projection, and all the keys' by one.
double performer() {
  constexpr long m = 64;
  const matrix w = gaussian(dim, m, std::pow(dim, -0.25));
  const matrix uq = q * w;
  const matrix uk = k * w;
  const matrix q_offsets = squared_norms(q, 0.5 / std::sqrt(dim));
  const matrix k_offsets = squared_norms(k, 0.5 / std::sqrt(dim));
  const double gain = 1 / std::sqrt(m);
  const matrix fq = mapped(uq, m, [&](auto in, auto out) {
    sn::exp_features(in, out, {{}, sn::per_row(q_offsets.values), eps, gain});
  });
  const matrix fk = mapped(uk, m, [&](auto in, auto out) {
    sn::exp_features(in, out, {largest(uk), sn::per_row(k_offsets.values), eps, gain});
  });
  const double key_top = uk.largest_in(0, tokens);
  const auto score = [&](long i, long j) {
    const double top = uq.largest_in(i, i + 1);
    return sum(m, [&](long c) {
      return (std::exp(uq(i, c) - q_offsets(0, i) - top) + eps) *
             (std::exp(uk(j, c) - k_offsets(0, j) - key_top) + eps) / m;
    });
  };
  return difference(linear_form(fq, fk, linear_rule::performer), quadratic_form(score, 0));
}

double cosformer() {
  const auto features = [](auto in, auto out) { sn::cosformer_features(in, out, 0, tokens); };
  const auto score = [](long i, long j) {
    return sum(dim, [=](long c) { return relu(q(i, c)) * relu(k(j, c)); }) *
           std::cos(std::acos(0.0) * static_cast<double>(i - j) / tokens);
  };
  return difference(linear_form(mapped(q, 2 * dim, features), mapped(k, 2 * dim, features),
                                linear_rule::at_least_eps),
                    quadratic_form(score, 0));
}

double nalaformer() {
  const matrix fq =
      mapped(q, 2 * dim, [](auto in, auto out) { sn::nalaformer_query_features(in, out); });
  const matrix fk =
      mapped(k, 2 * dim, [](auto in, auto out) { sn::nalaformer_key_features(in, out); });
  const auto score = [](long i, long j) {
    const double norm = std::sqrt(squared_norm(q, i));
    return sum(dim, [=](long c) {
      const double size = std::pow(std::abs(q(i, c)) / norm, 1.5 + 3 * std::tanh(norm));
      return q(i, c) * k(j, c) > 0 ? size * std::pow(std::abs(k(j, c)), 3) / tokens : 0;
    });
  };
  return difference(linear_form(fq, fk, linear_rule::plus_eps, 1.0 / tokens),
                    quadratic_form(score));
}

// For these two the weights are a kernel too.
const sn::score_options by_keys{1 / (tokens * std::sqrt(dim))};

double mala() {
  const matrix weights = mapped(matrix(tokens, tokens, elu_score), tokens,
                                [](auto in, auto out) { sn::mala_weights(in, out, eps, by_keys); });
  return difference(linear_form(elu_features(q), elu_features(k), linear_rule::mala,
                                1 / (tokens * std::sqrt(dim))),
                    weights * v);
}

double in_line() {
  const matrix weights = mapped(q * k.transposed(), tokens,
                                [](auto in, auto out) { sn::inline_weights(in, out, by_keys); });
  return difference(linear_form(q, k, linear_rule::in_line, 1 / (tokens * std::sqrt(dim))),
                    weights * v);
}

// e^(-|a - b|^2 / 2) for each pair of rows, from their products.
matrix gaussian_kernel(const matrix& a, const matrix& b) {
  const matrix tops = squared_norms(a, 0.5);
  const matrix shifts = squared_norms(b, -0.5);
  return mapped(a * b.transposed(), b.rows, [&](auto in, auto out) {
    sn::exp_features(in, out, {sn::per_row(tops.values)}, {1, 0, shifts.values});
  });
}

// The weights are P A^-1 P^T, from the kernel between the tokens and a few landmarks.
double soft() {
  const matrix x(tokens, dim, [](long i, long c) { return q(i, c) / std::pow(dim, 0.25); });
  const auto plain_kernel = [](const matrix& a, const matrix& b) {
    return matrix(a.rows, b.rows, [&](long i, long j) {
      return std::exp(-sum(dim, [&](long c) { return std::pow(a(i, c) - b(j, c), 2); }) / 2);
    });
  };
  const matrix landmarks(8, dim, [&](long i, long c) { return x(6 * i, c); });
  const matrix p = gaussian_kernel(x, landmarks);
  const matrix linear =
      p * (gaussian_kernel(landmarks, landmarks).damped_inverse(0.01) * (p.transposed() * v));
  const matrix plain = plain_kernel(x, landmarks);
  return difference(linear, plain * plain_kernel(landmarks, landmarks).damped_inverse(0.01) *
                                plain.transposed() * v);
}

// The norm takes the place of a denominator.
double regla() {
  const double gain = 1 / (std::exp(1.0) * std::sqrt(dim * std::expm1(2.0)));
  const matrix fq = mapped(q, dim, [=](auto in, auto out) {
    sn::exp_features(in, out, {{}, 0, 0, gain});
  });
  const matrix fk =
      mapped(k, dim, [](auto in, auto out) { sn::exp_features(in, out, {largest(k)}); });
  matrix out = fq * (fk.transposed() * v);
  sn::rms_norm(rows(out), rows(out), eps);
  const matrix scores(tokens, tokens, [=, top = k.largest_in(0, tokens)](long i, long j) {
    return gain * sum(dim, [=](long c) {
             return std::exp(q(i, c) - q.largest_in(i, i + 1) + k(j, c) - top);
           });
  });
  return difference(out, plain_norm(scores * v, false, eps));
}

double galerkin() {
  const auto norm = [](auto in, auto out) { sn::layer_norm(in, out, 1e-5); };
  const matrix scaled(tokens, dim, [](long i, long c) { return q(i, c) / tokens; });
  return difference(scaled * (mapped(k, dim, norm).transposed() * mapped(v, v.cols, norm)),
                    scaled * plain_norm(k, true, 1e-5).transposed() * plain_norm(v, true, 1e-5));
}

// Its authors add 1e-8 to the root, which a float cannot show.
double transnormer() {
  matrix out = elu_features(q) * (elu_features(k).transposed() * v);
  sn::rms_norm(rows(out), rows(out), 0);
  return difference(out, plain_norm(matrix(tokens, tokens, elu_score) * v, false, 0));
}

// The normalized attention of the dynamical systems framework divides by e^n, for a learned n.
double dynamical_systems() {
  const matrix n = q * gaussian(dim, 1, 0.3);
  const matrix factors(tokens, 1, [&](long i, long) { return std::exp(-n(i, 0)); });
  matrix out = q * (k.transposed() * v);
  sn::affine(rows(out), rows(out), {rows(factors)});
  const matrix scores = q * k.transposed();
  return difference(out, matrix(tokens, tokens, [&](long i, long j) {
                           return scores(i, j) / std::exp(n(i, 0));
                         }) * v);
}

}  // namespace

int main() {
  const std::pair<const char*, double (*)()> methods[] = {{"elu + 1", elu},
                                                          {"elu + 1, causal", causal_elu},
                                                          {"Performer", performer},
                                                          {"cosFormer", cosformer},
                                                          {"NaLaFormer", nalaformer},
                                                          {"MALA", mala},
                                                          {"InLine", in_line},
                                                          {"SOFT", soft},
                                                          {"ReGLA", regla},
                                                          {"Galerkin", galerkin},
                                                          {"TransNormer", transnormer},
                                                          {"Dynamical systems", dynamical_systems}};
  bool agree = true;
  for (const auto& [name, method] : methods) {
    const double apart = method();
    std::printf("%-18s the two forms differ by %.1e of the largest output\n", name, apart);
    agree &= apart < 1e-5;
  }
  return agree ? 0 : 1;
}
