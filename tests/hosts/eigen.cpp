// Eigen's vectors, matrices, blocks and maps as arguments.
#include <Eigen/Core>
#include <functional>
#include <unsupported/Eigen/CXX11/Tensor>

#include "../support/checks.hpp"

using namespace test;

namespace {

using Eigen::MatrixXf;
using Eigen::VectorXf;
using row_major = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

template <class Matrix>
floats by_rows(const Matrix& m) {
  floats values;
  for (Eigen::Index r = 0; r < m.rows(); ++r) {
    for (Eigen::Index c = 0; c < m.cols(); ++c) values.push_back(m(r, c));
  }
  return values;
}

// 1, 2, 3, ... along the rows.
template <class Matrix = MatrixXf>
Matrix counting(int rows, int cols) {
  Matrix m(rows, cols);
  for (int i = 0; i < rows * cols; ++i) m(i / cols, i % cols) = static_cast<float>(i + 1);
  return m;
}

// The values that a kernel reads.
floats seen(const sn::input_view& x) {
  floats values(static_cast<std::size_t>(x.groups * x.rows * x.cols));
  sn::affine(x, sn::view(values.data(), {x.groups, x.rows, x.cols}));
  return values;
}

template <class Array>
constexpr bool is_input = std::is_convertible_v<Array, sn::input_view>;
template <class Array>
constexpr bool is_operand = std::is_convertible_v<Array, sn::operand_view>;
template <class Array>
constexpr bool is_output = std::is_convertible_v<Array, sn::output_view>;
template <class Matrix, class = void>
constexpr bool has_rows = false;
template <class Matrix>
constexpr bool has_rows<Matrix, decltype(void(sn::rows(std::declval<Matrix>())))> = true;

struct own_vector : VectorXf {};

}  // namespace

static_assert(is_operand<VectorXf&> && is_output<VectorXf&> && !is_output<const VectorXf&>);
static_assert(is_output<Eigen::Map<VectorXf>> && is_output<Eigen::Ref<VectorXf>>);
static_assert(is_operand<Eigen::Map<const VectorXf>> && !is_output<Eigen::Map<const VectorXf>>);
static_assert(is_operand<MatrixXf::ConstRowXpr> && !is_output<MatrixXf::ConstRowXpr>);
static_assert(!is_operand<VectorXf> && !is_output<VectorXf> && !is_operand<const VectorXf>);
static_assert(!is_operand<Eigen::Vector3f> && !is_operand<Eigen::ArrayXf> &&
              !is_operand<own_vector>);
// It may hold the value of an expression.
static_assert(!is_operand<Eigen::Ref<const VectorXf>> && is_operand<Eigen::Ref<const VectorXf>&>);
static_assert(!is_input<decltype(VectorXf() + VectorXf())>);
// These are as lazy, but declare data().
static_assert(!is_input<decltype(VectorXf().array().exp().matrix())> &&
              !is_input<decltype((VectorXf() * 2).array())> &&
              !is_input<decltype((VectorXf() * 2).transpose())> &&
              !is_input<decltype((MatrixXf() * MatrixXf()).diagonal())>);
static_assert(has_rows<MatrixXf&> && has_rows<Eigen::Block<MatrixXf>> && !has_rows<MatrixXf>);

TEST_CASE("a row of a column-major Eigen matrix has its stride") {
  MatrixXf m(2, 3);
  m << 1, 1, 1, 9, 9, 9;
  sn::softmax(m.row(0), m.row(0));
  CHECK_CLOSE(by_rows(m), {1 / 3.0, 1 / 3.0, 1 / 3.0, 9, 9, 9});
}

TEST_CASE("each kind of Eigen vector") {
  const MatrixXf m = counting(3, 4);
  const auto r = counting<row_major>(3, 4);
  CHECK(seen(m.row(1)) == floats{5, 6, 7, 8});
  CHECK(seen(m.col(1)) == floats{2, 6, 10});
  CHECK(seen(r.row(1)) == floats{5, 6, 7, 8});
  CHECK(seen(r.col(1)) == floats{2, 6, 10});
  CHECK(seen(m.block(1, 1, 1, 3)) == floats{6, 7, 8});
  CHECK(seen(r.block(1, 1, 2, 1)) == floats{6, 10});
  CHECK(seen(m.row(2).tail(2).transpose()) == floats{11, 12});
  CHECK(seen(m.row(2).array()) == floats{9, 10, 11, 12});
  CHECK(seen(m.diagonal()) == floats{1, 6, 11});
  CHECK(seen(m.leftCols(2).reshaped(2, 3).row(1)) == floats{5, 2, 10});
  CHECK(seen(m.block(1, 1, 0, 2)).empty());
  CHECK(seen(Eigen::Map<const VectorXf, 0, Eigen::InnerStride<5>>(r.data(), 3)) ==
        floats{1, 6, 11});
}

TEST_CASE("a bare Eigen matrix or tensor is refused") {
  const auto advice = [](const std::function<void()>& call) {
    try {
      call();
    } catch (const sn::error& error) {
      return std::strstr(error.what(), "sn::rows(m)") != nullptr &&
             std::strstr(error.what(), "sn::row(m.data(), m.size())") != nullptr;
    }
    return false;
  };
  MatrixXf m = counting(3, 2);
  floats six(6);
  CHECK(advice([&] { sn::softmax(m, m); }));
  CHECK(advice([&] { sn::softmax(six, m); }));
  CHECK(advice([&] { sn::softmax(m.transpose(), six); }));
  CHECK(advice([&] { sn::softmax(m.topRows(2), six); }));
  CHECK(advice([&] { sn::softmax(Eigen::Map<row_major>(m.data(), 2, 3), six); }));
  CHECK(advice([&] { sn::softmax(Eigen::Ref<MatrixXf>(m), six); }));
  CHECK(advice([&] { seen(Eigen::Array22f::Zero().eval()); }));
  CHECK(advice([&] { sn::norm_options().weight = m; }));
  CHECK(advice([&] { sn::per_row(m); }));
  std::vector<std::int8_t> codes(6);
  CHECK(advice([&] { sn::auto_scaled(codes, m); }));
  CHECK(advice([&] { sn::quantized(Eigen::Map<Eigen::Matrix<int8_t, 2, 3>>(codes.data()), 1); }));
  CHECK(by_rows(m) == floats{1, 2, 3, 4, 5, 6});
  CHECK(seen(sn::row(m.data(), m.size())) == floats{1, 3, 5, 2, 4, 6});

  using tensor = Eigen::TensorMap<Eigen::Tensor<float, 3>>;
  CHECK(advice([&] { seen(tensor(m.data(), 2, 1, 3)); }));
  CHECK(advice([&] { seen(Eigen::Tensor<float, 2>(2, 2)); }));
  CHECK(seen(tensor(m.data(), 1, 3, 1)) == floats{1, 3, 5});
}

TEST_CASE("rows() of Eigen matrices and blocks") {
  MatrixXf m = counting(3, 4);
  const auto r = counting<row_major>(3, 4);
  CHECK(seen(sn::rows(m)) == by_rows(m));
  CHECK(seen(sn::rows(r)) == by_rows(m));
  CHECK(seen(sn::rows(m.transpose())) == by_rows(m.transpose()));
  sn::logsumexp(sn::rows(r.block(1, 1, 2, 3)), m.col(0).head(2));
  sn::softmax(sn::rows(r.topLeftCorner(2, 2)), sn::rows(m.bottomRightCorner(2, 2)));
  CHECK_CLOSE(by_rows(m), {8.407605964, 2, 3, 4, 12.407605964, 6, 0.2689414214, 0.7310585786, 9, 10,
                           0.2689414214, 0.7310585786});
}

TEST_CASE("temporary Eigen maps and blocks as outputs and operands") {
  const MatrixXf parameters = counting(2, 3);
  const floats ones(3, 1);
  floats y(3);
  sn::norm_options o;
  o.weight = parameters.row(1);
  o.bias = Eigen::Map<const VectorXf>(ones.data(), 3);
  sn::affine(ones, Eigen::Map<VectorXf>(y.data(), 3), o);
  CHECK(y == floats{5, 6, 7});

  sn::score_options scores;
  scores.scale = sn::per_row(parameters.row(0));
  sn::relu_attention(sn::rows(ones.data(), 3, 1), sn::rows(y.data(), 3, 1), scores);
  CHECK(y == floats{1, 2, 3});

  Eigen::MatrixXi indices = Eigen::MatrixXi::Zero(2, 2);
  sn::softmax_top_k(parameters.row(0), sn::row(y.data(), 2), indices.row(1));
  CHECK(indices == (Eigen::Matrix2i() << 0, 0, 2, 1).finished());
}
