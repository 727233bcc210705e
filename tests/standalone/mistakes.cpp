// Ordinary mistakes, for scripts/check/mistakes. It makes each WRONG line in turn, and wants one
// short error that has the advice. As it stands, the file compiles.
#include <array>
#include <softnorm/softnorm.hpp>
#include <vector>

#define WRONG(advice, ...)

namespace sn = softnorm;
using floats = std::vector<float>;

struct pixel {
  float red, green;
};

void mistakes([[maybe_unused]] float* p, floats& x, [[maybe_unused]] const floats& constant) {
  [[maybe_unused]] float matrix[2][3] = {};
  [[maybe_unused]] std::array<std::array<float, 3>, 2> nested{};
  [[maybe_unused]] std::vector<bool> bits;
  [[maybe_unused]] std::vector<pixel> pixels;
  sn::score_options o;
  sn::softmax(x, x, o);
  // clang-format off
  WRONG("write {groups, rows, cols}", sn::view(p, {2, 3, 4, 5}))
  WRONG("write {groups, rows, cols}", sn::view<float>(p, {2, 3}))
  WRONG("write {groups, rows, cols}", sn::view(p, {2, 3, 4}, {60, 20, 5, 1}))
  WRONG("write {groups, rows, cols}", sn::any_view(p, sn::dtype::f32, {2, 3, 4, 5}))
  WRONG("write sn::row(p, n)", sn::softmax(p, x))
  WRONG("write sn::row(p, n)", sn::softmax(p, p))
  WRONG("write sn::row(p, n)", o.bias = p)
  WRONG("write sn::rows(m)", sn::softmax(matrix, x))
  WRONG("write sn::rows(m)", sn::softmax(x, matrix))
  WRONG("write sn::rows(m)", sn::softmax(nested, x))
  WRONG("write sn::rows(p, rows, cols)", sn::rows(x))
  WRONG("name the array first", sn::rms_norm(x, x, 1e-6, {.weight = floats(3)}))
  WRONG("name the array first", o.scale = sn::per_row(floats(3)))
  WRONG("name the array first", sn::softmax(x, floats(3)))
  WRONG("whose elements are not const", sn::softmax(x, constant))
  WRONG("whose elements are not const", sn::alibi(constant))
  WRONG("an object with data() and size()", o.keep = bits)
  WRONG("write sn::per_row(values)", o.scale = x)
  WRONG("pass a named array", sn::by_distance(floats(3), 1, 1))
  WRONG("array of sn::softmax_state", sn::softmax_update(x, x, x, x))
  WRONG("draws is a named sn::rng", sn::sample_rows(x, x, p))
  WRONG("specialize softnorm::element_traits", sn::softmax(pixels, x))
  // clang-format on
}
