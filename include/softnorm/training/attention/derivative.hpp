// What the backward pass of a weighting is to the kernel: a row kernel, with its type erased.
#pragma once

#include <softnorm/attention/weighting_form.hpp>
#include <softnorm/training/options.hpp>

SOFTNORM_BEGIN_SHARED
namespace detail {

struct row_derivative {
  using option = output_view gradient_options::*;

  const char* weighting;  // its name
  // Turns dy into the gradient by the scores x, whose weights are y.
  void (*run)(const output_view& x, const output_view& y, const output_view& dy,
              const row_value& first, const row_value& second, const gradient_options& o);
  bool reads_x;
  option dfirst;  // those that ask for the gradients of the parameters, if they are learned
  option dsecond;
  weighting_form::row_operator weigh;  // only if the weighting has none, since it always streams
};

}  // namespace detail
SOFTNORM_END_SHARED

SOFTNORM_BEGIN_DETAIL

// The weighting as the backward pass makes its weights again.
inline weighting_form form_for_backward(weighting_form form, const row_derivative* derivative) {
  form.stream = form.is_softmax ? streams_as::softmax : streams_as::nothing;
  if (derivative != nullptr && derivative->weigh != nullptr)
    form.weigh[0] = form.weigh[1] = derivative->weigh;
  return form;
}

SOFTNORM_END
