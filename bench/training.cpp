// Backward passes and losses. dy, a teacher and soft targets are the problem's second input.
#include "arrays.hpp"

// scripts/race also builds this against commits that have none of them.
#if __has_include(<softnorm/training.hpp>)
#include <softnorm/training.hpp>
#endif

namespace bench {
namespace {

#if __has_include(<softnorm/training.hpp>)

using T = float;

// What these return is made by the first call, which is not timed.
sn::view<float> forward_of(arrays<float>& a, double alpha) {
  const bool is_first = a.prepared.empty();
  if (is_first) a.prepared.resize(static_cast<std::size_t>(a.p.size() + 16));
  // At a cache line, as every other array is, ours and PyTorch's.
  const std::uintptr_t gap = (0 - reinterpret_cast<std::uintptr_t>(a.prepared.data())) % 64;
  const sn::view<float> y(a.prepared.data() + gap / sizeof(float),
                          {a.p.groups, a.p.rows, a.p.cols});
  if (is_first) sn::entmax(a.x, y, alpha);
  return y;
}

sn::norm_gradient_options with_sums(arrays<float>& a, long count, bool has_bias = true) {
  if (a.copies.empty()) {
    a.copies.emplace_back(sn::work_size(a.x));
    a.prepared.resize(static_cast<std::size_t>(2 * count));
  }
  return {sn::row(a.weight, count), 0, sn::row(a.prepared.data(), count),
          has_bias ? sn::output_view(sn::row(a.prepared.data() + count, count)) : sn::output_view(),
          a.copies.front()};
}

sn::loss_options with_gradient(arrays<float>& a) {
  sn::loss_options o;
  o.dx = a.y;
  return o;
}

table<float> of_floats() {
  return {
    KERNEL("softmax_backward", sn::softmax_backward(forward_of(a, 1), a.other, a.y)),
        KERNEL("softmax_backward/channels",
               sn::softmax_backward(a.across(forward_of(a, 1)), a.across(a.other), a.across(a.y))),
        KERNEL("layer_norm_and_affine_backward",
               sn::affine_backward(a.by_sample(a.x), a.by_sample(a.other), a.by_sample(a.y),
                                   with_sums(a, a.p.rows));
               sn::layer_norm_backward(a.in_32_groups(a.x), a.in_32_groups(a.y),
                                       a.in_32_groups(a.y), 1e-5)),
        KERNEL("log_softmax_backward", sn::log_softmax_backward(a.x, a.other, a.y)),
        KERNEL("sparsemax_backward", sn::sparsemax_backward(forward_of(a, 2), a.other, a.y)),
        KERNEL("entmax_backward", sn::entmax_backward(forward_of(a, 1.5), a.other, a.y, 1.5)),
        KERNEL("ssmax_backward", sn::ssmax_backward(a.x, forward_of(a, 1), a.other, a.y, 0.43)),
        KERNEL("sigmoid_backward", sn::sigmoid_backward(forward_of(a, 1), a.other, a.y)),
        KERNEL("layer_norm_backward",
               sn::layer_norm_backward(a.x, a.other, a.y, 1e-5, with_sums(a, a.p.cols))),
        KERNEL("rms_norm_backward",
               sn::rms_norm_backward(a.x, a.other, a.y, 1e-5, with_sums(a, a.p.cols, false))),
        KERNEL("dyt_backward", sn::dyt_backward(a.x, a.other, a.y, 0.5, with_sums(a, a.p.cols))),
        KERNEL("group_norm_backward",
               sn::group_norm_backward(a.x, a.other, a.y, 32, 1e-5, with_sums(a, a.p.rows))),
        KERNEL("batch_norm_training",
               sn::batch_norm_training(a.x, a.y, {}, {}, 0.1, 1e-5, a.by_channel())),
        KERNEL("batch_norm_backward",
               sn::batch_norm_backward(a.x, a.other, a.y, 1e-5, with_sums(a, a.p.rows))),
        KERNEL("cross_entropy", sn::cross_entropy(a.x, a.targets, with_gradient(a))),
        KERNEL("sparsemax_loss", sn::sparsemax_loss(a.x, a.targets, with_gradient(a))),
        KERNEL("distillation_loss", sn::distillation_loss(a.x, a.other, 0, with_gradient(a))),
        KERNEL("siglip_loss", sn::siglip_loss(a.x, a.targets, -10, with_gradient(a))),
  };
}

#else

table<float> of_floats() { return {}; }

#endif

}  // namespace

runner with_training_kernel(const std::string& kernel, const problem& p) {
  return p.type == storage::f32 ? look_up(of_floats(), kernel, p) : nullptr;
}

}  // namespace bench
