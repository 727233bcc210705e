// Turns the C interface's options into those of C++. Null is the defaults.
// scripts/generate/interface writes this file from the C++ headers. Do not edit it.
#pragma once

#include <softnorm/c/library.hpp>
#include <softnorm/training.hpp>

namespace softnorm::detail::c {

score_options options(const char* name, const softnorm_score_options* given);
sampling_options options(const char* name, const softnorm_sampling_options* given);
norm_options options(const char* name, const softnorm_norm_options* given);
attention_options options(const char* name, const softnorm_attention_options* given);
exp_map options(const char* name, const softnorm_exp_map* given);
linear_attention_options options(const char* name, const softnorm_linear_attention_options* given);
integer_norm_options options(const char* name, const softnorm_integer_norm_options* given);
integer_softmax_options options(const char* name, const softnorm_integer_softmax_options* given);
penalty_options options(const char* name, const softnorm_penalty_options* given);
bank options(const char* name, const softnorm_bank* given);
routing_options options(const char* name, const softnorm_routing_options* given);
linear_attention_gradient_options options(const char* name,
                                          const softnorm_linear_attention_gradient_options* given);
gradient_options options(const char* name, const softnorm_gradient_options* given);
norm_gradient_options options(const char* name, const softnorm_norm_gradient_options* given);
loss_options options(const char* name, const softnorm_loss_options* given);
table_gradient_options options(const char* name, const softnorm_table_gradient_options* given);
routing_gradient_options options(const char* name, const softnorm_routing_gradient_options* given);

}  // namespace softnorm::detail::c
