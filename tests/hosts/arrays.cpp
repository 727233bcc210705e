// The host's own containers and element types, and views whose type is known only at run time.
#include <array>

#include "../support/checks.hpp"

using namespace test;

namespace {

const float numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};

// The values that a kernel reads.
floats seen(const sn::input_view& x) {
  floats values(static_cast<std::size_t>(x.groups * x.rows * x.cols));
  sn::affine(x, sn::view(values.data(), {x.groups, x.rows, x.cols}));
  return values;
}

// Containers that each give away their layout in another way.
struct bare_run {
  std::size_t count;
  const float* data() const { return numbers; }
  std::size_t size() const { return count; }
};

struct with_inner_stride : bare_run {
  int innerStride() const { return 3; }
};

struct with_stride : bare_run {
  int step;
  int stride() const { return step; }
};

struct with_subscript : with_stride {
  const float& operator[](std::size_t i) const {
    return numbers[i * static_cast<std::size_t>(step)];
  }
};

struct image : with_stride {
  int lines;
  int height() const { return lines; }
};

struct with_width : with_stride {
  int width() const { return 3; }
};

// Its stride is a convolution's, and has nothing to do with memory.
struct filter : with_stride {
  std::size_t span;
  const float* begin() const { return numbers; }
  const float* end() const { return numbers + span; }
};

struct with_stride_and_flag : with_stride {
  bool dense;
  bool is_contiguous() const { return dense; }
};

struct matrix : with_stride {
  int height, row_step, col_step;
  int rows() const { return height; }
  int cols() const { return static_cast<int>(count) / height; }
  const float& operator()(int r, int c) const { return numbers[r * row_step + c * col_step]; }
};

struct with_flag : bare_run {
  bool dense;
  bool is_contiguous() const { return dense; }
};

struct with_iterator : bare_run {
  std::vector<int> places;
  struct iterator {
    const int* place;
    iterator operator+(std::ptrdiff_t n) const { return {place + n}; }
    const float& operator*() const { return numbers[*place]; }
  };
  iterator begin() const { return {places.data()}; }
};

struct with_rank : bare_run {
  std::array<int, 3> extents, strides;
  int rank() const { return 3; }
  int extent(int r) const { return extents.at(static_cast<std::size_t>(r)); }
  int stride(int r) const { return strides.at(static_cast<std::size_t>(r)); }
};

// Matrices that each state their shape in another way.
struct shaped : bare_run {
  std::array<std::size_t, 2> sides;
};

struct with_counts : shaped {
  std::size_t rows() const { return sides[0]; }
  std::size_t columns() const { return sides[1]; }
};

struct with_fields : shaped {
  std::size_t n_rows = sides[0], n_cols = sides[1];
};

struct with_sides : shaped {
  std::size_t height() const { return sides[0]; }
  std::size_t width() const { return sides[1]; }
};

struct with_shape : shaped {
  std::vector<std::size_t> shape() const { return {1, sides[0], sides[1]}; }
};

struct with_shape_field : shaped {
  std::array<std::size_t, 2> shape = sides;
};

struct with_sizes : shaped {
  const auto& sizes() const { return sides; }
};

struct with_dims : shaped {
  const auto& dims() const { return sides; }
};

struct with_axes : shaped {
  std::size_t ndim() const { return 2; }
  std::size_t shape(std::size_t axis) const { return sides.at(axis); }
};

struct with_shape_pointer : shaped {
  std::size_t num_dimensions() const { return 2; }
  const std::size_t* shape() const { return sides.data(); }
};

template <class Matrix>
bool is_refused_as_matrix(const Matrix& m) {
  try {
    seen(m);
  } catch (const sn::error& error) {
    return std::strstr(error.what(), "sn::rows(m)") != nullptr &&
           std::strstr(error.what(), "sn::row(m.data(), m.size())") != nullptr;
  }
  return false;
}

template <class Matrix>
void check_shapes() {
  CHECK(is_refused_as_matrix(Matrix{{{4}, {2, 2}}}));
  CHECK(seen(Matrix{{{3}, {1, 3}}}) == floats{0, 1, 2});
  CHECK(seen(Matrix{{{3}, {3, 1}}}) == floats{0, 1, 2});
  CHECK(seen(Matrix{{{0}, {0, 3}}}).empty());
}

// What std::mdspan has, for C++17. standalone/newer_types.cpp has the real one.
template <std::size_t Rank, class Reference = const float&, bool Strided = true>
struct mdspan {
  using reference = Reference;
  const float* first;
  std::array<std::size_t, Rank> extents, strides;
  static constexpr std::size_t rank() { return Rank; }
  static constexpr bool is_always_strided() { return Strided; }
  const float* const& data_handle() const { return first; }
  std::size_t extent(std::size_t r) const { return extents.at(r); }
  std::size_t stride(std::size_t r) const { return strides.at(r); }
};

template <class Array>
constexpr bool is_input = std::is_convertible_v<Array, sn::input_view>;

template <class Flag>
void check_keep(std::initializer_list<Flag> set) {
  for (const Flag flag : set) {
    // Long enough for whole registers and several blocks.
    std::vector<Flag> keep(3000);
    floats wanted(1500);
    for (std::size_t i = 0; i < 1500; i += 3) {
      keep[i] = flag;
      wanted[i] = 0.5F;
    }
    floats y(1500);
    sn::score_options o;
    o.keep = sn::row(keep.data(), 1500);
    sn::sigmoid(floats(1500), y, o);
    CHECK((y == wanted));

    std::vector<double> wide(4);
    o.keep = sn::view(keep.data() + 6, {1, 1, 4}, {0, 0, -2});
    sn::softmax(wide, wide, o);
    CHECK(wide == std::vector<double>{0.5, 0, 0, 0.5});
    o.keep = sn::row(keep.data(), 1);
    sn::softmax(std::vector<double>(4), wide, o);
    CHECK(wide == std::vector<double>(4, 0.25));
  }
}

// `most` is the widest row whose columns, and -1, the type can tell apart.
template <class Index>
void check_indices(std::size_t most, bool is_limit) {
  floats x(most, -infinite);
  x.back() = 0;
  floats probs(2);
  std::vector<Index> indices(3, 7);
  const auto last = static_cast<Index>(most - 1);
  const auto none = static_cast<Index>(-1);
  sn::softmax_top_k(x, probs, sn::row(indices.data(), 2));
  CHECK(indices == std::vector<Index>{last, none, 7});
  sn::rng r(1);
  sn::sample_rows(floats{-infinite}, sn::row(&indices[0], 1), r);
  sn::sample_rows(x, sn::row(&indices[1], 1), r);
  CHECK(indices == std::vector<Index>{none, last, 7});
  x.push_back(0);
  if (is_limit) CHECK_THROWS_AS(sn::sample_rows(x, sn::row(&indices[0], 1), r), sn::error);
}

}  // namespace

static_assert(is_input<mdspan<1>> && !is_input<mdspan<2>>);
static_assert(!is_input<mdspan<1, float>> && !is_input<mdspan<1, const float&, false>>);
static_assert(std::is_convertible_v<mdspan<1>, sn::operand_view>);
static_assert(!is_input<float*> && !is_input<float (&)[2][2]> && !is_input<std::vector<bool>&>);
static_assert(!std::is_convertible_v<floats&, sn::row_value>);
static_assert(!std::is_convertible_v<sn::input_view, sn::output_view>);

TEST_CASE("a strided container is read with its stride, or refused") {
  CHECK(seen(with_inner_stride{{3}}) == floats{0, 3, 6});
  CHECK(seen(with_subscript{{{3}, 2}}) == floats{0, 2, 4});
  CHECK(seen(with_stride{{3}, 1}) == floats{0, 1, 2});
  CHECK_THROWS_AS(seen(with_stride{{4}, 2}), sn::error);
  CHECK(seen(image{{{3}, 3}, 1}) == floats{0, 1, 2});
  CHECK_THROWS_AS(seen(image{{{3}, 4}, 3}), sn::error);
  CHECK(seen(with_flag{{2}, true}) == floats{0, 1});
  CHECK_THROWS_AS(seen(with_flag{{2}, false}), sn::error);

  CHECK(seen(with_iterator{{3}, {0, 1, 2}}) == floats{0, 1, 2});
  CHECK(seen(with_iterator{{3}, {4, 5, 6}}) == floats{4, 5, 6});
  CHECK(seen(with_iterator{{3}, {9, 5, 1}}) == floats{9, 5, 1});
  CHECK(seen(with_iterator{{0}, {}}).empty());
  CHECK_THROWS_AS(seen(with_iterator{{4}, {0, 2, 5, 6}}), sn::error);

  CHECK(seen(with_rank{{3}, {1, 3, 1}, {1, 4, 1}}) == floats{0, 4, 8});
  CHECK_THROWS_AS(seen(with_rank{{4}, {1, 3, 1}, {0, 3, 1}}), sn::error);
  CHECK(seen(mdspan<1>{numbers + 1, {3}, {5}}) == floats{1, 6, 11});
}

TEST_CASE("a stride() does not count against a container whose other members show it dense") {
  const floats six(numbers, numbers + 6);
  CHECK(seen(with_width{{{3}, 3}}) == floats{0, 1, 2});
  CHECK_THROWS_AS(seen(with_width{{{3}, 4}}), sn::error);
  CHECK(seen(filter{{{6}, 2}, 6}) == six);
  CHECK_THROWS_AS(seen(filter{{{6}, 2}, 12}), sn::error);
  CHECK(seen(with_stride_and_flag{{{6}, 2}, true}) == six);
  CHECK_THROWS_AS(seen(with_stride_and_flag{{{6}, 2}, false}), sn::error);
  // By rows and by columns, with strides in bytes.
  CHECK(seen(matrix{{{6}, 24}, 1, 6, 1}) == six);
  CHECK(seen(matrix{{{6}, 24}, 6, 1, 6}) == six);
}

TEST_CASE("a stride() that happens to equal a size does not pass for dense") {
  CHECK(seen(matrix{{{3}, 3}, 3, 3, 1}) == floats{0, 3, 6});
  CHECK(seen(matrix{{{3}, 3}, 1, 1, 3}) == floats{0, 3, 6});
  CHECK_THROWS_AS(seen(image{{{2}, 2}, 2}), sn::error);
}

TEST_CASE("a bare matrix is refused, however it states its shape, and a vector is not") {
  check_shapes<with_counts>();
  check_shapes<with_fields>();
  check_shapes<with_sides>();
  check_shapes<with_shape>();
  check_shapes<with_shape_field>();
  check_shapes<with_sizes>();
  check_shapes<with_dims>();
  check_shapes<with_axes>();
  check_shapes<with_shape_pointer>();
  CHECK(is_refused_as_matrix(with_rank{{12}, {2, 3, 2}, {3, 1, 6}}));
  CHECK(is_refused_as_matrix(with_rank{{4}, {1, 2, 2}, {0, 3, 1}}));
  CHECK(is_refused_as_matrix(matrix{{{6}, 3}, 2, 3, 1}));
  // The size shows the dimension that these leave out.
  CHECK(is_refused_as_matrix(image{{{6}, 3}, 2}));
  CHECK(is_refused_as_matrix(with_width{{{6}, 3}}));
  // Some count only the first dimension in size().
  CHECK(is_refused_as_matrix(with_shape_pointer{{{2}, {2, 2}}}));
}

TEST_CASE("nested arrays have rows, and are not one") {
  using nested = std::array<std::array<float, 2>, 2>;
  static_assert(!is_input<nested> && !is_input<std::vector<std::array<float, 2>>> &&
                !is_input<std::array<float[2], 2>>);
  nested m{{{1, 1}, {0, -infinite}}};
  sn::softmax(sn::rows(std::as_const(m)), sn::rows(m));
  CHECK(m == nested{{{0.5F, 0.5F}, {1, 0}}});
  const std::vector<std::array<float, 3>> list{{1, 2, 3}, {4, 5, 6}};
  CHECK(sn::rows(list).cols == 3);
  CHECK(seen(sn::rows(list)) == floats{1, 2, 3, 4, 5, 6});
}

TEST_CASE("rows() of an mdspan and of a C matrix") {
  CHECK(seen(sn::rows(mdspan<2>{numbers, {2, 3}, {1, 4}})) == floats{0, 4, 8, 1, 5, 9});
  float m[2][4] = {{1, 1, 1, 1}, {0, 0, -infinite, -infinite}};
  sn::softmax(sn::rows(std::as_const(m)), sn::rows(m));
  CHECK(seen(sn::rows(m)) == floats{0.25F, 0.25F, 0.25F, 0.25F, 0.5F, 0.5F, 0, 0});
}

TEST_CASE("any_view has each type") {
  const auto scale_from = [](auto value, sn::dtype type) {
    const decltype(value) values[] = {value, value};
    std::vector<double> y{1};
    sn::score_options o;
    o.bias = sn::any_view(y.data(), sn::dtype::f64, {1, 1, 1});
    o.scale = 0;
    o.bias_scale = sn::per_row(sn::any_view(values, type, {1, 1, 1}));
    std::vector<double> out(1);
    sn::logsumexp(sn::any_view(y.data(), sn::dtype::f64, {1, 1, 1}), out, o);
    CHECK(sn::any_view(sn::row(values, 2)).type == type);
    return out[0];
  };
  CHECK(scale_from(1.5F, sn::dtype::f32) == 1.5);
  CHECK(scale_from(1.5, sn::dtype::f64) == 1.5);
  CHECK(scale_from(sn::f16(1.5F), sn::dtype::f16) == 1.5);
  CHECK(scale_from(sn::bf16(1.5F), sn::dtype::bf16) == 1.5);
  CHECK(scale_from(std::uint8_t{200}, sn::dtype::u8) == 200);
  CHECK(scale_from(std::uint16_t{60000}, sn::dtype::u16) == 60000);
  CHECK(scale_from(std::uint32_t{1} << 31U, sn::dtype::u32) == 0x1p31);
  CHECK(scale_from(std::uint64_t{1} << 63U, sn::dtype::u64) == 0x1p63);
  CHECK(scale_from(std::int8_t{-2}, sn::dtype::i8) == -2);
  CHECK(scale_from(std::int16_t{-2}, sn::dtype::i16) == -2);
  CHECK(scale_from(std::int32_t{-2}, sn::dtype::i32) == -2);
  CHECK(scale_from(std::int64_t{-2}, sn::dtype::i64) == -2);
  CHECK(scale_from(true, sn::dtype::boolean) == 1);
}

TEST_CASE("any_view is good wherever a view is") {
  std::uint16_t raw[] = {0x3F80, 7, 0x3F80, 7};
  void* erased = raw;
  const sn::any_view halves(erased, sn::dtype::bf16, {1, 1, 2}, {0, 0, 2});
  sn::softmax(halves, halves);
  CHECK(std::vector<int>(raw, raw + 4) == std::vector<int>{0x3F00, 7, 0x3F00, 7});
  CHECK(seen(sn::any_view(numbers, sn::dtype::f32, {2, 2, 3})) == floats(numbers, numbers + 12));
  CHECK(sn::sample(halves, 0.75) == 1);
  sn::softmax_state<float> state;
  state.observe(halves);
  CHECK(state.sum == 2);

  floats storage(6);
  const sn::any_view table(storage.data(), sn::dtype::f32, {1, 2, 3});
  sn::alibi(table);
  const sn::any_view bias = sn::by_distance(table, 1, 2);
  CHECK(seen(bias) == floats{-0x1p-4F, 0, -0x1p-8F, 0});
  CHECK(seen(sn::by_distance(table, 2, 1, 0)) == floats{0, -0x1p-4F, 0, -0x1p-8F});

  floats two(2, 9);
  const void* constant = two.data();
  CHECK_THROWS_AS(sn::softmax(halves, sn::any_view(constant, sn::dtype::f32, {1, 1, 2})),
                  sn::error);
  CHECK_THROWS_AS(sn::softmax(bias, bias), sn::error);
  CHECK_THROWS_AS(sn::softmax(sn::any_view(raw, sn::dtype::u16, {1, 1, 2}), two), sn::error);
  for (const int wrong : {0, 16, 255}) {
    CHECK_THROWS_AS(sn::per_row(sn::any_view(raw, static_cast<sn::dtype>(wrong), {1, 1, 1})),
                    sn::error);
  }
  CHECK(two == floats{9, 9});
  CHECK_NOTHROW(sn::softmax(sn::any_view(), sn::any_view(nullptr, sn::dtype::f16, {0, 0, 0})));
}

TEST_CASE("a host's function can take its arrays as the kernels do") {
  const auto scale_twice = [](sn::input_view x, sn::output_view y, sn::operand_view weight) {
    sn::norm_options o;
    o.weight = weight;
    sn::affine(x, y, o);
    sn::affine(y, y, o);
  };
  floats y(2);
  scale_twice(floats{1, 2}, y, sn::row(numbers + 2, 2));
  CHECK(y == floats{4, 18});
}

TEST_CASE("keep takes any integer type, and any value but 0 keeps") {
  check_keep<std::int8_t>({1, -128});
  check_keep<std::uint8_t>({255});
  check_keep<std::int16_t>({256, -1});
  check_keep<std::uint16_t>({0x8000});
  check_keep<std::int32_t>({1, 1 << 16, INT32_MIN});
  check_keep<std::uint32_t>({0x7FC00000});
  check_keep<std::int64_t>({1, std::int64_t{1} << 32, INT64_MIN});
  check_keep<std::uint64_t>({UINT64_MAX});
}

TEST_CASE("indices take any integer type that holds the columns, and -1 wraps") {
  check_indices<std::int8_t>(128, true);
  check_indices<std::uint8_t>(255, true);
  check_indices<std::int16_t>(32768, true);
  check_indices<std::uint16_t>(65535, true);
  check_indices<std::uint32_t>(70000, false);
  check_indices<std::size_t>(70000, false);

  sn::rng r(1);
  bool truth[1];
  CHECK_THROWS_AS(sn::sample_rows(floats(3), truth, r), sn::error);
  std::uint32_t narrow[1];
  const auto endless = sn::view(numbers, {1, 1, std::int64_t{1} << 32}, {0, 0, 0});
  CHECK_THROWS_AS(sn::sample_rows(endless, narrow, r), sn::error);
}

TEST_CASE("a host may overload a function for a row value and for its own span") {
  struct span {
    span(const floats& /*values*/) {}
  };
  struct overloads {
    static int of(sn::row_value /*value*/) { return 1; }
    static int of(span /*values*/) { return 2; }
  };
  CHECK(overloads::of(0.5) == 1);
  CHECK(overloads::of(floats(3)) == 2);
}
