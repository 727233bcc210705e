// Inputs that are bent, a few ULP at a time, to make the roundings of layer_norm add up. Random
// ones reach a third of its bound.
#include "support/suite.hpp"

using namespace test;

namespace {

// 16 registers less one value, of which each half holds one of 32 values: the lanes of a half then
// round alike, and their sums grow if the values have one sign.
template <class T>
class climb {
 public:
  explicit climb(std::size_t lanes) : half_(lanes / 2), x_(16 * lanes - 1), y_(x_.size()) {}

  void set(std::size_t cell, T value) {
    std::fill(x_.data() + cell * half_, x_.data() + std::min((cell + 1) * half_, x_.size()), value);
  }
  T get(std::size_t cell) const { return x_[std::min(cell * half_, x_.size() - 1)]; }

  // In units of epsilon x max(1, |result|).
  struct misses {
    double largest;
    double drift;  // the mean of the signed errors of the negative results
  };

  misses errors() {
    using wide = std::conditional_t<sizeof(T) == 4, double, real>;
    sn::layer_norm(x_, y_, 0);
    const auto n = static_cast<wide>(x_.size());
    wide mean = 0;
    wide squares = 0;
    for (const T value : x_) mean += value;
    mean /= n;
    for (const T value : x_) squares += (value - mean) * (value - mean);
    const wide factor = 1 / std::sqrt(squares / n);
    wide largest = 0;
    wide drift = 0;
    for (std::size_t i = 0; i < x_.size(); i += half_) {
      const wide exact = (x_[i] - mean) * factor;
      const wide error =
          (y_[i] - exact) / std::max<wide>(1, std::abs(exact)) / std::numeric_limits<T>::epsilon();
      largest = std::isnan(error) ? HUGE_VAL : std::max(largest, std::abs(error));
      drift += exact < 0 ? error / 16 : 0;
    }
    return {static_cast<double>(largest), static_cast<double>(drift)};
  }

  // From values within 1% of 1 and -1. The drift is the smoother slope, so it is climbed first.
  double highest(chooser& choose, int steps) {
    const auto more_positive = static_cast<std::size_t>(choose.below(14));
    for (std::size_t cell = 0; cell < 32; ++cell) {
      const T size = 1 + static_cast<T>(choose.below(100000)) / T(1e7);
      set(cell, cell % 2 == 0 || cell < more_positive ? size : -size);
    }
    const double direction = choose.one_in(2) ? 1 : -1;
    double top = 0;
    double height = -HUGE_VAL;
    for (int step = 0; step < steps; ++step) {
      if (step == steps * 3 / 4) height = 0;
      const auto first = static_cast<std::size_t>(choose.below(32));
      const auto second = (first + 1 + static_cast<std::size_t>(choose.below(31))) % 32;
      const T a = get(first);
      const T b = get(second);
      const auto ulps = (choose.below(9) - 4) * (choose.one_in(4) ? choose.below(512) : 1);
      const T move = static_cast<T>(ulps) * std::numeric_limits<T>::epsilon();
      set(first, a + move);
      if (!choose.one_in(4)) set(second, a * b > 0 ? b - move : b + move);
      const auto [largest, drift] = errors();
      top = std::max(top, largest);
      const double next = step < steps * 3 / 4 ? direction * drift : largest;
      if (next >= height - 0.01 * std::abs(choose.normal())) {
        height = next;
      } else {
        set(first, a);
        set(second, b);
      }
    }
    return top;
  }

 private:
  std::size_t half_;
  std::vector<T> x_;
  std::vector<T> y_;
};

template <class T>
void check_climbs() {
  const std::string backend = sn::backend();
  climb<T> row((backend == "avx512" ? 64 : backend == "avx2" ? 32 : 16) / sizeof(T));
  chooser choose(1);
  for (int64_t start = 0; start < 30; start += stride()) CHECK(row.highest(choose, 16000) <= 4);
}

template <class T>
void check_climbed(const std::vector<T>& cells) {
  for (const std::size_t lanes : {2U, 4U, 8U, 16U}) {
    climb<T> row(lanes);
    for (std::size_t cell = 0; cell < cells.size(); ++cell) row.set(cell, cells[cell]);
    CHECK(row.errors().largest <= 4);
  }
}

}  // namespace

TEST_CASE("layer_norm keeps its bound under climbing", "[large]") {
  check_climbs<float>();
  if (judges_double) check_climbs<double>();
}

// With sixteen registers added before any is widened, these reach 4.12 and 4.46 epsilon on SSE2.
TEST_CASE("layer_norm keeps its bound on inputs that were climbed to") {
  check_climbed<float>({0x1.01376cp+0F, -0x1.016824p+0F, 0x1.01ccaap+0F, -0x1.01e92ep+0F,
                        0x1.02609ep+0F, -0x1.007e12p+0F, 0x1.002586p+0F, -0x1.00b2e2p+0F,
                        0x1.00861ep+0F, -0x1.0117dep+0F, 0x1.0000e8p+0F, -0x1.0091ecp+0F,
                        0x1.00acbp+0F,  -0x1.015b36p+0F, 0x1.015c3ep+0F, -0x1.020decp+0F,
                        0x1.013566p+0F, -0x1.0270ap+0F,  0x1.014308p+0F, -0x1.01b082p+0F,
                        0x1.01df0ep+0F, -0x1.00d0bep+0F, 0x1.017cd8p+0F, -0x1.028becp+0F,
                        0x1.007e2cp+0F, -0x1.00b9a8p+0F, 0x1.00e888p+0F, -0x1.014c94p+0F,
                        0x1.01bd18p+0F, -0x1.017238p+0F, 0x1.02313p+0F,  -0x1.01781p+0F});
  if (!judges_double) return;
  check_climbed<double>(
      {0x1.010270f387fc4p+0, -0x1.013070e113d71p+0, 0x1.0132ee69d4d57p+0, -0x1.01e1b5921d3f1p+0,
       0x1.01d0a67621a0bp+0, -0x1.009c52b17db64p+0, 0x1.013f81f60f767p+0, -0x1.01c1a9831bed5p+0,
       0x1.00ac570b7ecddp+0, -0x1.01df0761f3fefp+0, 0x1.01815d62b2743p+0, -0x1.005ec22d36956p+0,
       0x1.00544424f2b31p+0, -0x1.00301dd4fd743p+0, 0x1.00afdbfb3e4dap+0, -0x1.015563dfa3506p+0,
       0x1.01bebb9211c79p+0, -0x1.01f3478ad92f7p+0, 0x1.0193fa1d67d26p+0, -0x1.002e4b6ce564ep+0,
       0x1.006e5cd4ecd98p+0, -0x1.0210bce6a5ab4p+0, 0x1.00e37809fd183p+0, -0x1.0194ef0fedc3dp+0,
       0x1.016ed9d26e73cp+0, -0x1.00d7873af244bp+0, 0x1.027cc7d1bb5bcp+0, -0x1.01704c99360cbp+0,
       0x1.013741b5acf65p+0, -0x1.0120b9b3eb1e4p+0, 0x1.006bbdbe3bf7p+0,  0x1.006bbdbe3bf7p+0});
}
