// A call of attention's backward pass: checks the arguments that it has beside the forward pass's.
#pragma once

#include <softnorm/training/attention/derivative.hpp>
#include <softnorm/training/attention/parameters.hpp>

SOFTNORM_BEGIN_DETAIL

// The row values that may have a gradient.
enum learned : std::uint8_t { learned_scale, learned_sink, learned_first, learned_second };
inline constexpr int learned_count = 4;

struct attention_gradients {
  const input& out;
  const input& dout;
  const output& dq;
  const output& dk;
  const output& dv;
};

template <class T>
class attention_gradient_call : public attention_call<T>, public attention_gradients {
 public:
  using attention_gradients::out;

  const row_derivative* derivative;  // null for a softmax
  tensor saved_logsumexp;
  bias_gradient<T> dbias;
  value_gradient dvalues[learned_count];

  SOFTNORM_NOINLINE attention_gradient_call(const char* name, const input& queries,
                                            const input& keys, const input& values,
                                            const attention_gradients& arrays,
                                            const weighting_form& form, const row_derivative* rule,
                                            const attention_options& options)
      : attention_call<T>(name, queries, keys, values, form, options),
        attention_gradients(arrays),
        derivative(rule),
        dbias(options.dbias) {
    check_support();
    check_arrays();
    check_learned();
  }

 private:
  void check_support() const {
    const char* name = this->kernel();
    if (this->o.batch.detail_kind >= batch_kind::paged)
      fail(name, "a paged batch has no gradient, since sequences may share a page: pack them");
    refuse_team(*this, this->o.executor);
    if (this->streams()) return;
    const weighting_form& form = this->weighting;
    if (derivative == nullptr) fail(name, "the weighting %s has no gradient", form.name);
    // On rows of no scores the kernel only checks that it can run.
    const output none = view<T>(nullptr, {this->q.groups, this->q.rows, 0});
    derivative->run(none, none, none, form.first, form.second, {});
  }

  void check_arrays() {
    const input& queries = this->q;
    const auto reads_result = [&](const char* name, const tensor& array) {
      this->refuse_repeating(name, array);
      this->expect_shape(name, array, queries.groups, queries.rows, this->v.cols);
      this->uses(name, array, false);
    };
    const auto differentiates = [&](const char* name, const tensor& array, const char* its_name,
                                    const tensor& gradient) {
      if (is_quantized(array.type))
        fail(this->kernel(), "%s is an 8-bit view, which has no gradient", name);
      this->refuse_repeating(its_name, gradient);
      this->expect_shape(its_name, gradient, array.groups, array.rows, array.cols);
      this->uses(its_name, gradient, true);
    };
    reads_result("out", out);
    reads_result("dout", dout);
    this->writes("dq", dq);
    differentiates("k", this->k, "dk", dk);
    differentiates("v", this->v, "dv", dv);
    if (!this->o.logsumexp.present()) return;
    this->keeps("logsumexp", this->o.logsumexp);
    saved_logsumexp = this->shaped("logsumexp", this->o.logsumexp, queries.groups, queries.rows, 1);
  }

  void check_learned() {
    const attention_options& given = this->o;
    const weighting_form& form = this->weighting;
    const auto of_parameter = [&](const char* name, const tensor& gradient, const row_value& value,
                                  bool is_learned) {
      if (gradient.present() && !is_learned)
        fail(this->kernel(), "the option %s has no meaning for the weighting %s", name, form.name);
      return value_gradient(*this, name, gradient, value);
    };
    if (given.dsink.present() && !is_given(given.sink))
      fail(this->kernel(), "dsink needs the option sink");
    dbias.check(*this);
    dvalues[learned_scale] = {*this, "dscale", given.dscale, given.scale};
    dvalues[learned_sink] = {*this, "dsink", given.dsink, given.sink};
    dvalues[learned_first] = of_parameter("dparameter", given.dparameter, form.first,
                                          derivative != nullptr && derivative->dfirst != nullptr);
    dvalues[learned_second] =
        of_parameter("dsecond_parameter", given.dsecond_parameter, form.second,
                     derivative != nullptr && derivative->dsecond != nullptr);
  }
};

SOFTNORM_END
