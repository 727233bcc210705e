#include <softnorm/sampling/gumbel_noise.hpp>

#include "math.hpp"

namespace test {

namespace math = softnorm::detail;

template <int Backend, class T>
void evaluate_on(function which, T* values, std::size_t count) {
  using vec = math::vec<T>;
  const auto one = [which](vec x) {
    // clang-format off
    switch (which) {
      case function::exp: return math::exp(x);
      case function::expm1: return math::expm1_bounded(x);
      case function::log: return math::log(x);
      case function::log1p: return math::log1p(x);
      case function::tanh: return math::tanh(x);
      case function::logistic: return math::logistic(x);
      case function::erf: return math::erf(x);
      case function::softplus: return math::softplus(x);
      default: return math::gumbel_from(x);
    }
    // clang-format on
  };
  for (std::size_t done = 0; done < count; done += vec::size)
    one(vec::load(values + done)).store(values + done);
}

template <int Backend, class T>
void shifted_exp_on(const T* tops, T* values, std::size_t count) {
  using vec = math::vec<T>;
  for (std::size_t done = 0; done < count; done += vec::size)
    math::shifted_exp<T>(vec::load(tops + done))(vec::load(values + done)).store(values + done);
}

template void shifted_exp_on<math::this_backend>(const float*, float*, std::size_t);
template void shifted_exp_on<math::this_backend>(const double*, double*, std::size_t);
template void evaluate_on<math::this_backend>(function, float*, std::size_t);
template void evaluate_on<math::this_backend>(function, double*, std::size_t);

}  // namespace test
