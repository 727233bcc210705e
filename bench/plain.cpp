// Each kernel as a plain loop, compiled at -O2 with no other flags.
#include <map>
#include <memory>
#include <random>

#include "../examples/plain_loops.hpp"
#include "problem.hpp"

namespace bench {
namespace {

struct row {
  const float* x;
  float* y;
  float* other;
  const float* w;
  const float* b;
  long n;
  long number;
  std::mt19937& random;

  template <class Function>
  void map(const Function& f) const {
    for (long i = 0; i < n; ++i) y[i] = f(x[i], i);
  }

  float count() const { return static_cast<float>(n); }
  float uniform() const { return (static_cast<float>(random() >> 9U) + 0.5F) * 0x1p-23F; }
  float gumbel() const { return -std::log(-std::log(uniform())); }
  void perturb() const {
    map([&](float v, long) { return v + gumbel(); });
  }
  void scale(float centre, float by, float on = 0) const {
    map([=](float v, long) { return (v - centre) * by + on; });
  }
  float spread(float centre, float eps = 1e-5F) const {
    return std::sqrt(plain::mean_square(x, n, centre) + eps);
  }

  void best(const float* of, long k) const {
    std::vector<int> order(static_cast<std::size_t>(n));
    std::iota(order.begin(), order.end(), 0);
    std::partial_sort(order.begin(), order.begin() + k, order.end(),
                      [=](int i, int j) { return of[i] > of[j]; });
    for (long i = 0; i < k; ++i) other[i] = of[order[static_cast<std::size_t>(i)]];
  }

  void draw() const {
    float rest = uniform();
    long i = 0;
    while (i + 1 < n && (rest -= y[i]) > 0) ++i;
    y[0] = static_cast<float>(i);
  }

  void add() const {
    for (long i = 0; i < n; ++i) other[i] += x[i];
  }
};

float softplus(float a) { return std::max(a, 0.0F) + std::log1p(std::exp(-std::abs(a))); }

float silu(float g) { return g / (1 + std::exp(-g)); }

float entropy(const row& r) {
  plain::softmax(r.x, r.y, r.n);
  float h = 0;
  for (long i = 0; i < r.n; ++i) h -= r.y[i] * std::log(r.y[i] + 1e-9F);
  return h;
}

// By 32 bisections, as its authors have it.
void soft_top_k(const row& r) {
  float low = *std::min_element(r.x, r.x + r.n) - 10;
  float high = *std::max_element(r.x, r.x + r.n) + 10;
  for (int step = 0; step < 32; ++step) {
    const float middle = (low + high) / 2;
    r.map([=](float v, long) { return 1 / (1 + std::exp(middle - v)); });
    (std::accumulate(r.y, r.y + r.n, 0.0F) > 5 ? low : high) = middle;
  }
}

void adaptive_temperature(const row& r) {
  const float h = entropy(r);
  plain::softmax(r.x, r.y, r.n,
                 std::max((((-0.037F * h + 0.481F) * h - 2.3F) * h + 4.917F) * h - 1.791F, 1.0F));
}

void l1_layer_norm(const row& r) {
  const float mean = plain::mean(r.x, r.n);
  float distance = 0;
  for (long i = 0; i < r.n; ++i) distance += std::abs(r.x[i] - mean);
  r.map([&, by = 1 / (1.25F * distance / r.count() + 1e-5F)](float v, long i) {
    return (v - mean) * by * r.w[i] + r.b[i];
  });
}

void ngpt_update(const row& r) {
  const auto inverse_norm = [&](const float* v) {
    return 1 / std::sqrt(plain::mean_square(v, r.n) * r.count());
  };
  r.map([&, a = inverse_norm(r.x), b = inverse_norm(r.other)](float v, long i) {
    return v * a + std::abs(r.w[i]) * (r.other[i] * b - v * a);
  });
  r.map([&, by = inverse_norm(r.y)](float, long i) { return r.y[i] * by; });
}

void sinkhorn(const problem& p) {
  std::vector<float> sums(static_cast<std::size_t>(p.cols));
  for (long group = 0; group < p.groups; ++group) {
    float* y = p.out() + group * p.rows * p.cols;
    // On logarithms, as the authors have it; the column step runs along the rows for the cache.
    for (long i = 0; i < p.rows; ++i)
      plain::log_softmax(p.in() + (group * p.rows + i) * p.cols, y + i * p.cols, p.cols);
    std::fill(sums.begin(), sums.end(), 0.0F);
    for (float* v = y; v != y + p.rows * p.cols;) {
      for (float& sum : sums) sum += std::exp(*v++);
    }
    for (float& sum : sums) sum = std::log(sum);
    for (float* v = y; v != y + p.rows * p.cols;) {
      for (const float sum : sums) *v++ -= sum;
      plain::softmax(v - p.cols, v - p.cols, p.cols);
    }
  }
}

#define LOOP(name, ...)                     \
  {                                         \
    name, [](const row& r) { __VA_ARGS__; } \
  }

std::map<std::string, void (*)(const row&)> row_loops() {
  using std::exp;
  return {
    LOOP("softmax", plain::softmax(r.x, r.y, r.n)),
        LOOP("softmax_unified_max",
             plain::normalize(r.x, r.y, r.n, [](float v) { return exp(v - 6); })),
        LOOP("log_softmax", plain::log_softmax(r.x, r.y, r.n)),
        LOOP("logsumexp", r.y[0] = plain::logsumexp(r.x, r.n)),
        LOOP("log_softmax_at", r.y[0] = r.x[0] - plain::logsumexp(r.x, r.n)),
        LOOP("softmax_top_k/5", plain::softmax(r.x, r.y, r.n); r.best(r.y, 5)),
        LOOP("softmax_top_k/50", plain::softmax(r.x, r.y, r.n); r.best(r.y, 50)),
        LOOP("top_k_gate", r.best(r.x, 4); plain::softmax(r.other, r.y, 4)),
        LOOP("sparse_softmax", r.best(r.x, 10);
             plain::normalize(r.x, r.y, r.n,
                              [&](float v) { return v >= r.other[9] ? exp(v - r.other[0]) : 0; })),
        LOOP("ssmax", plain::ssmax(r.x, r.y, r.n, 0.43)),
        LOOP("ssmax_biased", plain::softmax(r.x, r.y, r.n, 0.43F * std::log(r.count()) + 0.1F)),
        LOOP("sigmoid", plain::sigmoid(r.x, r.y, r.n)),
        LOOP("sigmoid_attention", plain::sigmoid(r.x, r.y, r.n, r.n)),
        LOOP("relu_attention", plain::relu(r.x, r.y, r.n, r.n)),
        LOOP("reluformer", plain::relu(r.x, r.y, r.n, std::lround(std::sqrt(r.n / 2)))),
        LOOP("sparsemax", plain::sparsemax(r.x, r.y, r.n)),
        LOOP("entmax/1.5", plain::entmax15(r.x, r.y, r.n)),
        LOOP("gumbel_noise", r.map([&](float, long) { return r.gumbel(); })),
        LOOP("gumbel_softmax", r.perturb(); plain::softmax(r.y, r.y, r.n)),
        LOOP("gumbel_softmax_hard", r.perturb(); r.map(
            [top = std::max_element(r.y, r.y + r.n) - r.y](float, long i) { return i == top; })),
        LOOP("gumbel_top_k", r.perturb(); r.best(r.y, 5)),
        LOOP("sample_rows", plain::softmax(r.x, r.y, r.n); r.draw()),
        LOOP("sample_rows/top_p", plain::top_p(r.x, r.y, r.n, 0.95); r.draw()),
        LOOP("sampling_probs", plain::top_p(r.x, r.y, r.n, 0.95)),
        LOOP("arithmetic_sample", plain::softmax(r.x, r.y, r.n); r.draw()),
        LOOP("hindsight_gumbel_noise",
             r.map([&, top = plain::logsumexp(r.x, r.n) + r.gumbel()](float v, long) {
               const float g = r.gumbel();
               return g - softplus(v + g - top);
             })),
        LOOP("sa_softmax", plain::softmax(r.x, r.y, r.n);
             r.map([&](float v, long i) { return v * r.y[i]; })),
        LOOP("sa_softmax_normalized", plain::softmax(r.x, r.y, r.n);
             const auto ends = std::minmax_element(r.x, r.x + r.n);
             r.map([&, low = *ends.first, by = 1 / (*ends.second - *ends.first)](float v, long i) {
               return (v - low) * by * r.y[i];
             })),
        LOOP("stablemax",
             plain::normalize(r.x, r.y, r.n, [](float v) { return v < 0 ? 1 / (1 - v) : v + 1; })),
        LOOP("power_softmax",
             plain::normalize(r.x, r.y, r.n, [](float v) { return v * v * (v * v); })),
        LOOP("softplus_attention", plain::normalize(r.x, r.y, r.n,
                                                    [by = 0.7F * std::log(r.count())](float v) {
                                                      return softplus(by * v);
                                                    })),
        LOOP("softplus_attention_reweight",
             plain::normalize(r.x, r.y, r.n,
                              [least = 1 / r.count()](float v) {
                                return std::pow(std::max(v - least, 0.0F), 15.0F);
                              })),
        {"adaptive_temperature_softmax", adaptive_temperature},
        LOOP("normalized_attention", const float mean = plain::mean(r.x, r.n);
             r.scale(mean, 1 / (r.spread(mean, 0) + 1e-3F))),
        LOOP("gumbel_activation", r.map([](float v, long) { return exp(-exp(-v)); })),
        LOOP("inverted_softmax", r.map([&](float v, long i) { return exp(2 * v - r.w[i]); })),
        LOOP("dynamic_inverted_softmax",
             r.map([&, hub = r.w[std::max_element(r.x, r.x + r.n) - r.x] > 0](float v, long i) {
               return hub ? exp(2 * v - r.w[i]) : v;
             })),
        LOOP("dual_inverted_softmax",
             r.map([&](float v, long i) { return exp(3 * v - r.w[i] - r.b[i]); })),
        LOOP("alibi", r.map([&, slope = -r.w[0]](float, long i) {
          return slope * static_cast<float>(std::abs(i - r.n / 2));
        })),
        LOOP("kerple_log", r.map([&](float, long i) {
          return -1.5F * std::log1p(0.5F * static_cast<float>(std::abs(i - r.n / 2)));
        })),
        LOOP("kerple_power", r.map([&](float, long i) {
          return -0.5F * std::pow(static_cast<float>(std::abs(i - r.n / 2)), r.w[0]);
        })),
        LOOP("layer_norm", plain::layer_norm(r.x, r.y, r.n, r.w, r.b)),
        LOOP("rms_norm", plain::rms_norm(r.x, r.y, r.n, r.w)),
        LOOP("add_layer_norm", r.add(); plain::layer_norm(r.other, r.y, r.n, r.w, r.b)),
        LOOP("add_rms_norm", r.add(); plain::rms_norm(r.other, r.y, r.n, r.w)),
        LOOP("dyt", plain::dyt(r.x, r.y, r.n, r.w, r.b)),
        LOOP("dyt/bare", r.map([](float v, long) { return std::tanh(v); })),
        LOOP("derf",
             r.map([&](float v, long i) { return std::erf(v / 2 + 0.1F) * r.w[i] + r.b[i]; })),
        LOOP("l2_normalize", r.scale(0, 1 / (r.spread(0, 0) * std::sqrt(r.count())))),
        LOOP("partial_rms_norm",
             r.map([&, by = 1 / std::sqrt(plain::mean_square(r.x, (r.n + 15) / 16) + 1e-5F)](
                       float v, long i) { return v * by * r.w[i]; })),
        LOOP("crms_norm", const float mean = plain::mean(r.x, r.n);
             r.scale(0, 1 / r.spread(0, mean * mean * r.count()))),
        LOOP("deep_norm", r.map([&](float v, long i) { return v + 2 * r.other[i]; });
             plain::layer_norm(r.y, r.y, r.n, r.w, r.b)),
        {"l1_layer_norm", l1_layer_norm}, {"ngpt_update", ngpt_update},
        LOOP("weight_standardization", const float mean = plain::mean(r.x, r.n);
             r.scale(mean, 1 / (r.spread(mean, 0) * std::sqrt(r.count())))),
        LOOP("top_k", r.best(r.x, 5)),
        LOOP("log_softmax_top_k", plain::log_softmax(r.x, r.y, r.n); r.best(r.y, 5)),
        LOOP("entropy", r.y[0] = entropy(r)), LOOP("soft_top_k", soft_top_k(r)),
        LOOP("gated_rms_norm/before", r.map([&](float v, long i) { return v * silu(r.other[i]); });
             plain::rms_norm(r.y, r.y, r.n, r.w)),
        LOOP("gated_rms_norm/after", r.map([&, by = 1 / r.spread(0)](float v, long i) {
          return v * by * r.w[i] * silu(r.other[i]);
        })),
        LOOP("elu_plus_one", r.map([](float v, long) { return v > 0 ? v + 1 : exp(v); })),
        LOOP("exp_features", r.map([top = *std::max_element(r.x, r.x + r.n) + 2](float v, long) {
          return (exp(v - top) + 1e-6F) * 0.125F;
        })),
        LOOP("finish_linear_attention",
             r.scale(0, 1 / std::inner_product(r.other, r.other + r.n, r.w, 1e-6F))),
        LOOP("mala_weights", const float mean = plain::mean(r.x, r.n);
             r.scale(0, 1 + 1 / (mean * r.count() + 1e-6F), -mean)),
        LOOP("inline_weights", r.scale(plain::mean(r.x, r.n), 1, 1 / r.count())),
        LOOP("selu", r.map([](float v, long) {
          return v > 0 ? 1.050701F * v : 1.7580993F * std::expm1(v);
        })),
        LOOP("affine", r.map([&](float v, long i) { return v * r.w[i] + r.b[i]; })),
        LOOP("instance_norm", const float mean = plain::mean(r.x, r.n);
             r.scale(mean, r.w[r.number] / r.spread(mean), r.b[r.number])),
        LOOP("batch_norm", r.scale(r.w[r.number], r.w[r.number] / std::sqrt(r.w[r.number] + 1e-5F),
                                   r.b[r.number])),
        LOOP("evonorm_s0",
             r.map([w = r.w[r.number], b = r.b[r.number], by = 1 / r.spread(plain::mean(r.x, r.n))](
                       float v, long) { return v / (1 + exp(-w * v)) * by * w + b; })),
        LOOP("evonorm_b0",
             r.map([w = r.w[r.number], b = r.b[r.number], root = r.spread(plain::mean(r.x, r.n))](
                       float v, long) { return v / std::max(w, w * v + root) * w + b; })),
  };
}

void group_norm(const problem& p) {
  const long size = p.rows % 32 == 0 ? p.rows / 32 : p.rows;
  for (long first = 0; first < p.groups * p.rows; first += size) {
    const float mean = plain::mean(p.in() + first * p.cols, size * p.cols);
    const float by =
        1 / std::sqrt(plain::mean_square(p.in() + first * p.cols, size * p.cols, mean) + 1e-5F);
    for (long c = first; c < first + size; ++c) {
      const float w = by * p.weight[c % p.rows];
      const float b = p.bias[c % p.rows];
      for (long i = c * p.cols; i < (c + 1) * p.cols; ++i) p.out()[i] = (p.in()[i] - mean) * w + b;
    }
  }
}

}  // namespace

runner with_plain_loop(const std::string& kernel, const problem& p) {
  if (kernel == "sinkhorn") return [p] { sinkhorn(p); };
  if (kernel == "group_norm") return [p] { group_norm(p); };
  const auto all = row_loops();
  const auto found = all.find(kernel);
  if (found == all.end()) return with_plain_call(kernel, p);
  return [p, loop = found->second, random = std::make_shared<std::mt19937>(1)] {
    for (long r = 0; r < p.groups * p.rows; ++r) {
      loop({p.in() + r * p.cols, p.out() + r * p.cols, p.other + r * p.cols, p.weight, p.bias,
            p.cols, r % p.rows, *random});
    }
  };
}

}  // namespace bench
