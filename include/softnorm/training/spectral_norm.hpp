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

// Calls use(tile, its chunk, the products of its rows with `other`).
template <class T>
void for_each_dot_product(const tensor& w, const tensor& other, const executor& threads,
                          function_ref<void(const tile<T>&, index, const wide<T>&)> use) {
  for_each_tile_in<T>(row_chunks(w, 1), {w}, threads, true, [&](tile<T>& shape, index chunk) {
    use(shape, chunk, fold<sum<T>>(times, source<T>(shape, w), source<T>(shape, other)));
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
    map<forms::plain>(shape.y, m.dividing_by(euclidean_norm(m, shape)), values);
  });
  return length;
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
    const tensor column = left_vector(call, u, v, true);
    double* const work = expect_work(call, o.work);
    const column_sums<T> sums(w, work, false);
    for_each_tile_in<T>(column_chunks(w), {w}, o.executor, false, [&](tile<T>& shape, index chunk) {
      sums.add(chunk, source<T>(shape, column), source<T>(shape, w));
    });
    // The vectors are made in `work`, so that a u or v of a narrower type is rounded only once.
    T* const right = reinterpret_cast<T*>(work);
    T* const left = right + w.cols;
    const tensor next_v(softnorm::row(right, w.cols));
    const tensor next_column(softnorm::rows(left, w.rows, 1));
    sums.write(0, line_of(next_v, {}), w.cols, false);
    to_unit_length<T>(next_v);
    for_each_dot_product<T>(w, next_v, o.executor,
                            [&](const tile<T>& shape, index /*chunk*/, const wide<T>& products) {
                              report(next_column, shape, products.rounded());
                            });
    result = to_unit_length<T>(tensor(softnorm::row(left, w.rows)));
    write_line(right, w.cols, line_of(v, {}));
    write_line(left, w.rows, line_of(u, {}));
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
    pair<row_total> totals;
    for_each_dot_product<T>(w, v, o.executor,
                            [&](const tile<T>& shape, index chunk, const wide<T>& products) {
                              totals.first.add(chunk, shape, products * u_of(shape));
                            });
    for_each_dot_product<T>(w, dy, o.executor,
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
/// as its executor.
/// @use Spectral normalization of a weight matrix, or sigma-Reparam
/// @param w The matrix, rows x cols, in one group.
/// @param u A vector with a value for each row of w, updated in place. Start it at random.
/// @param v Receives a vector with a value for each column of w.
/// @refuses weight, weight_offset, dweight, dbias, accumulate
/// @special If w^T u is 0, then u, v and sigma are 0.
/// @error Within 8 epsilon x the result's size, as docs/training.md defines it.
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
