// The backward passes, the losses, and the norms that learn their statistics, beside all of
// `softnorm.hpp`. This is also the list from which their part of the dispatch library is built.
#pragma once

#include <softnorm/softnorm.hpp>
#include <softnorm/training/activation_backward.hpp>
#include <softnorm/training/batch_norm_training.hpp>
#include <softnorm/training/cross_entropy.hpp>
#include <softnorm/training/decoupled_softmax_loss.hpp>
#include <softnorm/training/distillation.hpp>
#include <softnorm/training/dyt_backward.hpp>
#include <softnorm/training/entmax_backward.hpp>
#include <softnorm/training/entmax_loss.hpp>
#include <softnorm/training/group_norm_backward.hpp>
#include <softnorm/training/gumbel_loss.hpp>
#include <softnorm/training/layer_norm_backward.hpp>
#include <softnorm/training/logsumexp_backward.hpp>
#include <softnorm/training/maxsup_loss.hpp>
#include <softnorm/training/nkd_loss.hpp>
#include <softnorm/training/normalized_attention_backward.hpp>
#include <softnorm/training/online_norm.hpp>
#include <softnorm/training/pointwise_backward.hpp>
#include <softnorm/training/position_bias_backward.hpp>
#include <softnorm/training/power_norm.hpp>
#include <softnorm/training/psl_loss.hpp>
#include <softnorm/training/quotient_backward.hpp>
#include <softnorm/training/route_backward.hpp>
#include <softnorm/training/sa_softmax_backward.hpp>
#include <softnorm/training/sigmoid_losses.hpp>
#include <softnorm/training/sinkhorn_backward.hpp>
#include <softnorm/training/soft_top_k_loss.hpp>
#include <softnorm/training/softmax_backward.hpp>
#include <softnorm/training/spectral_norm.hpp>
#include <softnorm/training/ssmax_backward.hpp>
#include <softnorm/training/stablemax_loss.hpp>
#include <softnorm/training/unified_norm.hpp>
#include <softnorm/training/wcdas.hpp>
#include <softnorm/training/z_loss.hpp>
