// Online Normalization, which goes sample by sample with running statistics.
#pragma once

#include <softnorm/training/running_state.hpp>

SOFTNORM_BEGIN_DETAIL

// The rows of its state. The last two are the backward pass's running sums.
struct online_norm_rows {
  enum : std::uint8_t { mean, variance, along_h, along_one, count };
};

// Some adjacent features of one row. They are held in doubles, since a step at a decay of 0.999
// would round away a float's last ten bits.
template <class T>
class features {
 public:
  explicit features(interval cols) : cols_(cols) {}
  features(interval cols, const line& from) : cols_(cols) { read(from); }

  index registers() const { return divide_up(cols_.size(), vec<T>::size); }
  wide<T>& operator[](index r) { return lanes_[r]; }

  SOFTNORM_NOINLINE void read(const line& from) {
    T values[stripe_width<T>] = {};
    read_line(from.from(cols_.begin), cols_.size(), values);
    for (index r = 0; r < registers(); ++r) lanes_[r] = vec<T>::load(values + r * vec<T>::size);
  }

  SOFTNORM_NOINLINE void write(const line& to, bool accumulate = false) const {
    T values[stripe_width<T>] = {};
    if (accumulate) read_line(to.from(cols_.begin), cols_.size(), values);
    for (index r = 0; r < registers(); ++r) {
      T* const at = values + r * vec<T>::size;
      (accumulate ? lanes_[r] + vec<T>::load(at) : lanes_[r]).rounded().store(at);
    }
    write_line(values, cols_.size(), to.from(cols_.begin));
  }

 private:
  interval cols_;
  wide<T> lanes_[stripe_width<T> / vec<T>::size];
};

// A feature of zero bits has seen nothing, and starts with a variance of 1.
template <class T>
wide<T> variance_from_state(const wide<T>& mean, const wide<T>& stored) {
  return select((mean == 0.0) & (stored == 0.0) & (wide<T>(1) / stored > 0.0), 1, stored);
}

// So a variance that rounds to 0 is stored as -0.
template <class T>
wide<T> variance_for_state(const wide<T>& variance) {
  const wide<T> stored = at_most(variance, double{largest<T>}).rounded();
  return select(stored == 0.0, -0.0, stored);
}

// It does nothing if there are no samples.
template <class T>
void for_each_run_of_features(const tensor& x, const executor& threads,
                              function_ref<void(interval)> work) {
  if (x.groups * x.rows == 0) return;
  constexpr index width = stripe_width<T>;
  share_whole_items(threads, divide_up(x.cols, width), x.groups * x.rows * width,
                    [&](index first, index last) {
                      for (; first < last; ++first)
                        work({first * width, at_most((first + 1) * width, x.cols)});
                    });
}

struct online_norm_kernel {
  static constexpr const char* name = "online_norm";

  template <class T>
  static void run(const input& x, const output& y, const output& state, number decay, number eps,
                  const norm_options& o) {
    using rows = online_norm_rows;
    checked_call call(name, "x", x);
    call.expect("decay", decay, probability);
    call.expect("eps", eps, non_negative<T>);
    check_norm_options<T>(call, o, reports::inv_std);
    call.refuse("weight", o.weight.present());
    call.refuse("bias", o.bias.present());
    call.writes("y", y);
    const tensor inv_std = call.may_write_each_row("inv_std", o.inv_std, x.cols);
    const running_state own(call, state, rows::count, x.cols);
    for_each_run_of_features<T>(x, o.executor, [&](interval cols) {
      features<T> mean(cols, own[rows::mean]);
      features<T> variance(cols, own[rows::variance]);
      for (index r = 0; r < variance.registers(); ++r)
        variance[r] = variance_from_state(mean[r], variance[r]);
      features<T> factors(cols);
      for (index number = 0; number < call.row_count(); ++number) {
        const place at = place_of(number, x.rows);
        features<T> values(cols, line_of(x, at));
        for (index r = 0; r < values.registers(); ++r) {
          const wide_mask<T> is_sound = abs(values[r]) < infinity<double>;
          const wide<T> deviation =
              at_most(at_least(values[r] - mean[r], -largest<double>), largest<double>);
          const wide<T> root = sqrt(variance[r] + eps.value);
          factors[r] = select(root == 0.0, 0, wide<T>(1) / root);
          values[r] = select(is_sound, deviation * factors[r], not_a_number<double>);
          const wide<T> move = deviation * (1 - decay);
          const wide<T> next = variance[r] * decay.value + move * (deviation * decay.value);
          variance[r] = select(is_sound, at_most(next, largest<double>), variance[r]);
          mean[r] = select(is_sound, mean[r] + move, mean[r]);
        }
        values.write(line_of(y, at));
        if (inv_std.present()) factors.write(line_of(inv_std, at));
      }
      for (index r = 0; r < variance.registers(); ++r)
        variance[r] = variance_for_state(variance[r]);
      mean.write(own[rows::mean]);
      variance.write(own[rows::variance]);
    });
  }
};

struct online_norm_backward_kernel {
  static constexpr const char* name = "online_norm_backward";

  template <class T>
  static void run(const input& y, const input& inv_std, const input& dy, const output& dx,
                  const output& state, number decay, const norm_gradient_options& o) {
    using rows = online_norm_rows;
    gradient_call<T> call(name, "y", y, dy, dx, o.accumulate);
    refuse_weights<T>(call, o);
    call.expect("decay", decay, probability);
    call.reads("inv_std", inv_std);
    const running_state own(call, state, rows::count, y.cols);
    for_each_run_of_features<T>(y, o.executor, [&](interval cols) {
      features<T> along_h(cols, own[rows::along_h]);
      features<T> along_one(cols, own[rows::along_one]);
      for (index number = 0; number < call.row_count(); ++number) {
        const place at = place_of(number, y.rows);
        features<T> h(cols, line_of(y, at));
        features<T> factors(cols, line_of(inv_std, at));
        features<T> values(cols, line_of(dy, at));
        for (index r = 0; r < values.registers(); ++r) {
          const wide<T> t = values[r] - along_h[r] * h[r] * (1 - decay);
          values[r] = t * factors[r] - along_one[r] * (1 - decay);
          const pair<wide<T>> next{along_h[r] + t * h[r], along_one[r] + values[r]};
          const wide_mask<T> fits =
              (abs(next.first) <= double{largest<T>}) & (abs(next.second) <= double{largest<T>});
          along_h[r] = select(fits, next.first, along_h[r]);
          along_one[r] = select(fits, next.second, along_one[r]);
        }
        values.write(line_of(dx, at), o.accumulate);
      }
      along_h.write(own[rows::along_h]);
      along_one.write(own[rows::along_one]);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// Online Normalization (Chiley et al., 2019): (x - mean) / sqrt(variance + eps), with each
/// feature's running mean and variance from before the sample. It takes the samples in order, and
/// updates both after each. The option `inv_std` has x's shape here: save it for the backward pass.
/// There is no weight, so follow it with `affine`. Its authors then clamp to [-5, 5], which passes
/// no gradient at the bounds, or call `rms_norm`.
/// @use Running statistics in the place of a batch
/// @param x The input, with a row for each sample and a column for each feature.
/// @param state 4 x features of `float`, or of `double` if x is: the mean, the variance and two
///   rows for the backward pass. Start it with zeros, which stand for a state that has seen
///   nothing: a mean of 0 and a variance of 1.
/// @param decay In [0, 1]: how much of itself a running value keeps at each sample. Its authors
///   take 0.999.
/// @also inv_std
/// @refuses weight, weight_offset, bias
/// @special A NaN or an infinity in x gives NaN in its place, and adds nothing to the state. The
///   variance stops at the largest finite value of its type. Where variance + eps is 0, y and
///   `inv_std` are 0.
/// @error Within 16 ULP + 16 epsilon, as tested over 140 samples.
template <class Array>
void online_norm(const Array& x, const output_view& y, const output_view& state, any_real decay,
                 any_real eps, const norm_options& o = {}) {
  detail::kernel_for<detail::online_norm_kernel>(x)(x, y, state, decay, eps, o);
}

/// The backward pass of `online_norm`: dx = (dy - (1 - decay) a y) inv_std - (1 - decay) b. For
/// each feature, a and b are running sums over the earlier samples: a of y times the term in the
/// first brackets, and b of dx. So dx is not a derivative. It takes the samples in the forward
/// pass's order and changes the state, so call it once after each forward pass.
/// @use Training with Online Normalization
/// @param y The forward pass's output, samples x features.
/// @param inv_std What the forward pass wrote to its option `inv_std`, of y's shape.
/// @param state The forward pass's, 4 x features. Its last two rows are a and b.
/// @param decay In [0, 1]. It need not be the forward pass's, and its authors take 0.99.
/// @refuses weight, weight_offset, dweight, dbias
/// @special A sample leaves a and b as they were if it would not leave both finite. So a NaN or an
///   infinity in an input reaches only its own dx.
/// @error Within 16 ULP + 32 epsilon, as tested over 140 samples.
template <class Array>
void online_norm_backward(const Array& y, const input_view& inv_std, const input_view& dy,
                          const output_view& dx, const output_view& state, any_real decay,
                          const norm_gradient_options& o = {}) {
  detail::kernel_for<detail::online_norm_backward_kernel>(y)(y, inv_std, dy, dx, state, decay, o);
}

SOFTNORM_END

SOFTNORM_EXPORT(online_norm_kernel)
SOFTNORM_EXPORT(online_norm_backward_kernel)
