// The largest singular value of a matrix, by power iteration, and the gradient of dividing by it.
#pragma once

#include <softnorm/training/norm_gradient_call.hpp>

SOFTNORM_BEGIN_DETAIL

// Checks u and v, and returns u as a column beside the matrix.
inline tensor left_vector(checked_call& call, const tensor& u, const tensor& v, bool written) {
  const tensor& w = call.x();
  call.expect_shape("w", w, 1, w.rows, w.cols);
  call.expect_shape("u", u, 1, 1, w.rows);
  call.expect_shape("v", v, 1, 1, w.cols);
  call.uses("u", u, written);
  call.uses("v", v, written);
  tensor column = call.shaped("u", u, 1, w.rows, 1);
  column.col_stride = 0;
  return column;
}

// Calls use(tile, its chunk, the products of its rows, times `scale`, with `other`).
template <class T>
void for_each_dot_product(const tensor& w, T scale, const tensor& other, const executor& threads,
                          function_ref<void(const tile<T>&, index, const wide<T>&)> use) {
  const auto term = [](const auto& a, const auto& b, vec<T> by) { return a * by * b; };
  for_each_tile_in<T>(row_chunks(w, 1), {w}, threads, true, [&](tile<T>& shape, index chunk) {
    use(shape, chunk,
        fold<sum<T>>(term, source<T>(shape, w), source<T>(shape, other), vec<T>(scale)));
  });
}

// Scales a vector to unit length, and returns the length that it had.
template <class T>
double to_unit_length(const tensor& vector) {
  double length = 0;
  for_each_tile<T>({vector, &vector}, this_thread, [&](tile<T>& shape) {
    const source<T> values(shape, vector);
    const moments<T> m = moments_of<false>(values, 0);
    length = (euclidean_norm(m, shape) / m.about.scale)[0];
    map(shape.y, m.dividing_by(euclidean_norm(m, shape)), values);
  });
  return length;
}

// An element of a fixed vector in [-1, 1) that has no pattern for a matrix to be orthogonal to.
inline double patternless(index position) {
  auto bits = static_cast<std::uint64_t>(position) + 1;
  for (int round = 0; round < 3; ++round) bits = (bits ^ bits >> 31U) * 0x9e3779b97f4a7c15U;
  return static_cast<double>(bits >> 11U) * 0x1p-52 - 1;
}

// Leaves the next v and then the next u at the start of `work`, and returns sigma times `scale`.
// start(i) is element i of the present u.
template <class T>
SOFTNORM_NOINLINE double power_step(const tensor& w, function_ref<double(index)> start, T scale,
                                    double* work, const executor& threads) {
  const row_chunks chunks = column_chunks(w);
  const column_sums<T> sums(w.cols, work, false);
  sums.clear({0, chunks.count});
  for_each_tile_in<T>(chunks, {w}, threads, false, [&](tile<T>& shape, index chunk) {
    T left[vec<T>::size] = {};
    shape.each_row(
        [&](index row) { left[row] = static_cast<T>(start(shape.at(row).row)) * scale; });
    const tile_memory column{reinterpret_cast<char*>(left), sizeof(T), 0, element_of<T>, staged};
    sums.add(chunk, source<T>(shape, column), as_they_are<T>(), source<T>(shape, w));
  });
  T* const right = reinterpret_cast<T*>(work);
  T* const left = right + w.cols;
  const tensor next_v(softnorm::row(right, w.cols));
  const tensor next_column(softnorm::rows(left, w.rows, 1));
  sums.write(0, {0, chunks.count}, line_of(next_v, {}), false);
  to_unit_length<T>(next_v);
  for_each_dot_product<T>(w, scale, next_v, threads,
                          [&](const tile<T>& shape, index /*chunk*/, const wide<T>& products) {
                            report(next_column, shape, products.rounded());
                          });
  return to_unit_length<T>(tensor(softnorm::row(left, w.rows)));
}

struct spectral_norm_step_kernel {
  static constexpr const char* name = "spectral_norm_step";

  template <class T>
  static void run(const input& w, const output& u, const output& v, const norm_gradient_options& o,
                  double& result) {
    checked_call call(name, "w", w);
    refuse_weights<T>(call, o);
    call.refuse("accumulate", o.accumulate);
    refuse_team(call, o.executor);
    left_vector(call, u, v, true);
    // The vectors are made in `work`, so that a u or v of a narrower type is rounded only once.
    double* const work = expect_work(call, o.work);
    if (is_empty(w)) return;
    const auto step_from = [&](function_ref<double(index)> start) {
      constexpr T shrink = T(0x1p-40);  // so that the sums of a finite w do not overflow
      const double sigma = power_step<T>(w, start, 1, work, o.executor);
      return is_finite(sigma) ? sigma
                              : power_step<T>(w, start, shrink, work, o.executor) / double{shrink};
    };
    result = step_from([&](index i) { return line_of(u, {}).get(i); });
    if (result == 0) result = step_from([](index i) { return patternless(i); });
    if (is_nan(result)) return;
    const T* const next = reinterpret_cast<T*>(work);
    write_line(next, w.cols, line_of(v, {}));
    if (result != 0) write_line(next + w.cols, w.rows, line_of(u, {}));
  }
};

struct spectral_norm_backward_kernel {
  static constexpr const char* name = "spectral_norm_backward";

  template <class T>
  static void run(const input& w, const input& u, const input& v, const input& dy, const output& dx,
                  const norm_gradient_options& o) {
    gradient_call<T> call(name, "w", w, dy, dx, o.accumulate);
    refuse_weights<T>(call, o);
    refuse_team(call, o.executor);
    const tensor column = left_vector(call, u, v, false);
    const auto u_of = [&](const tile<T>& shape) {
      return shape.by_row([&](index row) { return line_of(column, shape.at(row)).get(0); });
    };
    const row_chunks chunks(w, 1);
    pair<row_total> totals{row_total(chunks), row_total(chunks)};
    for_each_dot_product<T>(w, 1, v, o.executor,
                            [&](const tile<T>& shape, index chunk, const wide<T>& products) {
                              totals.first.add(chunk, shape, products * u_of(shape));
                            });
    for_each_dot_product<T>(w, 1, dy, o.executor,
                            [&](const tile<T>& shape, index chunk, const wide<T>& products) {
                              totals.second.add(chunk, shape, products);
                            });
    const double sigma = totals.first.result();
    const double share = sigma == 0 ? 0 : 1 / sigma;
    const double k = totals.second.result() * share;
    const auto rule = [](const auto& g, const auto& right, vec<T> left) {
      return fma(right, left, g);
    };
    for_each_tile<T>({w}, o.executor, [&](tile<T>& shape) {
      write_gradient(shape.memory_of(dx), o.accumulate, no_slope(shape),
                     vec<T>(static_cast<T>(share)), rule, source<T>(shape, dy), source<T>(shape, v),
                     (u_of(shape) * -k).rounded());
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// One step of power iteration for spectral normalization (Miyato et al., 2018): v = N(w^T u), and
/// then u = N(w v), where N scales to unit length. Returns sigma = u^T w v, the estimate of w's
/// largest singular value, by which to divide w. It is taken before u and v are rounded to a half
/// type. The call needs the option `work`, of `work_size(w)` doubles, and refuses a `team_member`
/// as its executor. This is the order of PyTorch's older `torch.nn.utils.spectral_norm`. Its
/// `parametrizations.spectral_norm` updates u first, which is this call on the transpose of w, with
/// u and v swapped.
/// @use Spectral normalization of a weight matrix, or sigma-Reparam
/// @param w The matrix, rows x cols, in one group.
/// @param u A vector with a value for each row of w, updated in place. Start it at random, or
///   with zeros.
/// @param v Receives a vector with a value for each column of w.
/// @refuses weight, weight_offset, dweight, dbias, accumulate
/// @special If w^T u is 0, the step starts from a fixed pseudo-random u instead. If w is 0, so are
///   v and sigma, and u stays as it was. If w has a NaN or an infinity, sigma is NaN, and u and v
///   stay as they were.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
/// @gradient `spectral_norm_backward()` gives that of w / sigma.
template <class Array>
double spectral_norm_step(const Array& w, const output_view& u, const output_view& v,
                          const norm_gradient_options& o = {}) {
  double result = 0;
  detail::kernel_for<detail::spectral_norm_step_kernel>(w)(w, u, v, o, result);
  return result;
}

/// The backward pass of y = w / sigma, where sigma = u^T w v: dx = (dy - k u v^T) / sigma, with
/// k = sum(dy w) / sigma. u and v count as constants. It needs no `work`, and refuses a
/// `team_member` as its executor.
/// @use Training with spectral normalization
/// @param w The matrix before the division, rows x cols, in one group.
/// @param u The vector that `spectral_norm_step` left, with a value for each row of w.
/// @param v The vector that `spectral_norm_step` left, with a value for each column of w.
/// @param dy The gradient of the loss by w / sigma, of w's shape.
/// @param dx Receives the gradient by w, of w's shape. It may be dy.
/// @refuses weight, weight_offset, dweight, dbias
/// @special If sigma is 0, so is dx.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
template <class Array>
void spectral_norm_backward(const Array& w, const input_view& u, const input_view& v,
                            const input_view& dy, const output_view& dx,
                            const norm_gradient_options& o = {}) {
  detail::kernel_for<detail::spectral_norm_backward_kernel>(w)(w, u, v, dy, dx, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(spectral_norm_step_kernel)
SOFTNORM_EXPORT(spectral_norm_backward_kernel)
