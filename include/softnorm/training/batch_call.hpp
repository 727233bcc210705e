// The calls of the norms whose statistics are those of each channel over a whole batch.
#pragma once

#include <softnorm/training/channel_tile.hpp>
#include <softnorm/training/norm_gradient_call.hpp>

SOFTNORM_BEGIN_DETAIL

inline index values_per_channel(const tensor& x) { return x.groups * x.cols; }

template <class T>
void for_each_batch_tile(const tensor& x, const executor& threads, channel_work<T> work) {
  share_whole_items(threads, x.rows, values_per_channel(x), [&](index first, index last) {
    for_each_channel_tile<T>(x, {0, x.groups}, {first, last}, work);
  });
}

template <class T>
class batch_call : public checked_call {
 public:
  SOFTNORM_NOINLINE batch_call(const char* name, const tensor& x, const tensor& y, double eps,
                               const norm_options& o, reports offered = reports::nothing)
      : checked_call(name, "x", x), options_(o), x_(by_positions(x)), y_(by_positions(y)) {
    check_norm_options<T>(*this, o, offered);
    expect("eps", eps, non_negative<T>);
    weight_ = channel_line(*this, "weight", o.weight, false);
    bias_ = channel_line(*this, "bias", o.bias, false);
    writes("y", y);
  }

  void for_each_tile(channel_work<T> work) const {
    for_each_batch_tile<T>(x_, options_.executor, work);
  }

  void write(channel_tile<T>& t, const standardizer<T>& s) const {
    t.write(y_, s, t.values_in(weight_, 1) + options_.weight_offset.value,
            t.values_in(bias_, -0.0));
  }

 private:
  const norm_options& options_;
  tensor x_;
  tensor y_;
  line weight_{};
  line bias_{};
};

// For the backward pass of any channel norm.
template <class T>
class channel_gradient_call : public gradient_call<T> {
 public:
  line dweight{};
  line dbias{};

  SOFTNORM_NOINLINE channel_gradient_call(const char* name, const tensor& x, const tensor& dy,
                                          const tensor& dx, double eps,
                                          const norm_gradient_options& o)
      : gradient_call<T>(name, "x", x, dy, dx, o.accumulate), options_(o) {
    check_norm_gradient_options<T>(*this, o);
    this->expect("eps", eps, non_negative<T>);
    weight_ = channel_line(*this, "weight", o.weight, false);
    dweight = channel_line(*this, "dweight", o.dweight, true);
    dbias = channel_line(*this, "dbias", o.dbias, true);
  }

  wide<T> weights_of(const channel_tile<T>& t) const {
    return t.values_in(weight_, 1) + options_.weight_offset.value;
  }

  // Over the whole batch, h is normalizing(t)(x). rule(t, s, the means of dy and of dy h) gives dx,
  // and may change the second, which is then dweight's. Neither is called for an empty batch.
  SOFTNORM_NOINLINE void run_on_batch(
      function_ref<standardizer<T>(channel_tile<T>&)> normalizing,
      function_ref<channel_rule<T>(channel_tile<T>&, const standardizer<T>&, pair<wide<T>>&)> rule)
      const {
    const tensor x = by_positions(this->x());
    const tensor dy = by_positions(this->dy_);
    const tensor dx = by_positions(this->dx_);
    for_each_batch_tile<T>(x, options_.executor, [&](channel_tile<T>& t) {
      const double count = t.count();
      if (count == 0) {
        t.put(dweight, 0.0, options_.accumulate);
        t.put(dbias, 0.0, options_.accumulate);
        return;
      }
      const standardizer<T> s = normalizing(t);
      const pair<wide<T>> sums = t.gradient_sums(dy, s);
      pair<wide<T>> means{sums.first / count, sums.second / count};
      t.write_backward(dy, dx, options_.accumulate, s, rule(t, s, means));
      t.put(dweight, means.second * count, options_.accumulate);
      t.put(dbias, sums.first, options_.accumulate);
    });
  }

 private:
  const norm_gradient_options& options_;
  line weight_{};
};

SOFTNORM_END
