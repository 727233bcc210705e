// The distribution that a row of logits and the sampling options describe, and draws from it.
#pragma once

#include <softnorm/row/cut.hpp>
#include <softnorm/row/moments.hpp>

SOFTNORM_BEGIN_DETAIL

struct draw {
  index column = -1;
  double rest = 0;  // where in that column's share the uniform fell, from 0 to 1
};

template <class T>
class distribution {
 public:
  distribution(score_row<T>& z, const sampling_options& o)
      : top_(z.centre()), kept_(z), weight_(0, {1}) {
    if (!is_finite(top_)) return;
    const double temperature = z.value_of(o.temperature);
    if (temperature == 0) {
      kept_.raise({top_, find_nth<T>(z, top_, 1)});
    } else if (!z.has_infinite_origin()) {
      temperature_ = temperature;
    }
    weight_ = tempered_exp<T>(top_, quotient(1, temperature_));
    if (temperature != 0) filter(z, o);
  }

  // NaN if a live score is, and -inf if nothing is live.
  T top() const { return top_; }

  void write(const target<T>& y) const {
    if (temperature_ == 1) {
      write_normalized<T>(kept_, y, shifted_exp<T>(top_));
    } else {
      write_normalized<T>(kept_, y, exact_tempered_exp<T>(top_, quotient(1, temperature_)));
    }
  }

  // The first column at which the running mass exceeds `uniform` times the whole. It descends
  // through sums of parts, so the row is read once and a bit.
  SOFTNORM_NOINLINE draw invert(double uniform) const {
    if (!is_finite(top_)) return {};
    constexpr index parts = 64;
    interval span{0, kept_.size};
    double masses[parts];
    double passed = -1;
    for (;;) {
      const index length =
          span.size() <= parts ? 1 : round_up(divide_up(span.size(), parts), parts);
      const index count = divide_up(span.size(), length);
      weigh(span, length, masses);
      if (passed < 0) {
        total whole;
        for (index part = 0; part < count; ++part) whole = whole + total{masses[part], 0};
        passed = uniform * whole;
      }
      // If rounding carries the uniform past the end, the last part with any mass takes it.
      index chosen = count - 1;
      while (chosen > 0 && masses[chosen] == 0) --chosen;
      SOFTNORM_ASSERT(masses[chosen] > 0);
      for (index part = 0; part < chosen; ++part) {
        if (passed < masses[part]) chosen = part;
        if (part < chosen) passed -= masses[part];
      }
      const index begin = span.begin + chosen * length;
      if (length == 1) return {begin, lesser(passed / masses[chosen], uniform_draw.high)};
      span = {begin, lesser(span.end, begin + length)};
    }
  }

 private:
  // Each filter only raises the cut, and compares the scores as they are: dividing them by the
  // temperature first could round two of them together.
  void filter(score_row<T>& z, const sampling_options& o) {
    if (const double sigmas = z.value_of(o.top_n_sigma); sigmas > 0) {
      keep_within(sigmas, live_moments_of<T>(z, z.count_live()).deviation());
    }
    if (const double k = z.value_of(o.top_k); k > 0) kept_.raise(cut_by_count<T>(kept_, top_, k));
    if (const double p = z.value_of(o.top_p); p < 1) kept_.raise(cut_by_mass<T>(kept_, weight_, p));
    if (const double least = z.value_of(o.min_p); least > 0)
      keep_within(-std::log(least), temperature_);
  }

  // The distance is count x unit, which may overflow though the edge does not.
  void keep_within(double count, double unit) {
    const double edge = std::fma(-count, unit, double{top_});
    if (!(edge > -double{largest<T>})) return;
    const auto rounded = static_cast<T>(edge);
    kept_.raise({double{rounded} < edge ? -next_below(-rounded) : rounded});
  }

  void weigh(interval span, index length, double* masses) const {
    if (length == 1) {
      T weights[block_size<T>];
      run_compact_loop(span.size(), weights, weight_,
                       kept_.fetch(span.begin, span.size(), weights));
      for (index i = 0; i < span.size(); ++i) masses[i] = weights[i];
      return;
    }
    each_task(span.size() == kept_.size ? kept_.threads : nullptr, divide_up(span.size(), length),
              [&](index part) {
                const index begin = span.begin + part * length;
                const index end = lesser(span.end, begin + length);
                masses[part] =
                    kept_.is_cut()
                        ? mass_within<T>(kept_, {begin, end}, -infinity<T>, infinity<T>, weight_)
                        : sweep_segment<sum<T>, T>(begin, end, no_target<T>{}, weight_, kept_);
              });
  }

  T top_;
  double temperature_ = 1;
  survivors<T> kept_;
  tempered_exp<T> weight_;
};

inline score_options scores_for(const sampling_options& o) {
  return {1, o.softcap, o.bias, 1, o.keep, {}, {}, {}, o.executor};
}

template <class T>
void check_filters(score_call<T>& call, const sampling_options& o) {
  call.expect("temperature", o.temperature, non_negative<T>);
  call.expect("top_n_sigma", o.top_n_sigma, {0, infinity<double>, ">= 0"});
  call.expect("top_k", o.top_k, natural);
  call.expect("top_p", o.top_p, probability);
  call.expect("min_p", o.min_p, probability);
}

// A call that draws one index for each row.
template <class T>
class drawing_call {
 public:
  drawing_call(const char* name, const tensor& x, const tensor& indices, const sampling_options& o)
      : options_(o), scores_(scores_for(o)), call_(name, x, scores_) {
    check_filters(call_, o);
    indices_ = call_.writes_each_row("indices", indices, 1, contents::indices);
  }

  score_call<T>& checks() { return call_; }

  // Stores pick(distribution, place) for each row.
  void each_row(function_ref<index(const distribution<T>&, place)> pick) const {
    call_.each_row([&](score_row<T>& z, const target<T>& /*none*/) {
      report(indices_, z.at, static_cast<double>(pick(distribution<T>(z, options_), z.at)));
    });
  }

 private:
  const sampling_options& options_;
  score_options scores_;
  score_call<T> call_;
  tensor indices_;
};

SOFTNORM_END
