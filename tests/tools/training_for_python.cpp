// The calls that scripts/check/peers_training.py makes, in double.
#include <softnorm/training.hpp>
#include <string>
#include <vector>

namespace sn = softnorm;

// All arrays are rows x cols. `out` is four of them: dx, and then at their starts dweight, dbias
// and the gradients of two numbers. `p` has the kernel's numbers. Returns the loss, if there is
// one.
extern "C" double run(const char* kernel, const double* in, const double* saved,
                      const double* upstream, const double* weight, const std::int64_t* classes,
                      double* out, long rows, long cols, const double* p) {
  const std::string name = kernel;
  const auto x = sn::rows(in, rows, cols);
  const auto y = sn::rows(saved, rows, cols);
  const auto dy = sn::rows(upstream, rows, cols);
  const auto dx = sn::rows(out, rows, cols);
  const auto targets = sn::row(classes, rows);
  const auto more = [&](long nth, long count, long from = 0) {
    return sn::row(out + nth * rows * cols + from, count);
  };
  const long weights = name == "group_norm" || name == "batch_norm" ? rows : cols;
  std::vector<double> work(sn::work_size(x));
  sn::norm_gradient_options no{sn::row(weight, weights), 0, more(1, weights), more(2, weights),
                               work};
  sn::gradient_options go;
  sn::loss_options lo;
  lo.dx = dx;
  // clang-format off
  if (name == "softmax") sn::softmax_backward(y, dy, dx, {p[0], sn::causal(), false, p[1], x});
  else if (name == "log_softmax") sn::log_softmax_backward(y, dy, dx);
  else if (name == "sigmoid") sn::sigmoid_backward(y, dy, dx);
  else if (name == "relu_attention") sn::relu_attention_backward(x, dy, dx);
  else if (name == "sparsemax") sn::sparsemax_backward(y, dy, dx);
  else if (name == "entmax") go.dalpha = more(3, 1), sn::entmax_backward(y, dy, dx, p[0], go);
  else if (name == "gumbel_softmax") sn::gumbel_softmax_backward(y, dy, dx, p[0]);
  else if (name == "ssmax") go.ds = more(3, 1), go.db = more(3, 1, 1), sn::ssmax_biased_backward(x, y, dy, dx, p[0], p[1], go);
  else if (name == "layer_norm") sn::layer_norm_backward(x, dy, dx, 1e-5, no);
  else if (name == "rms_norm") sn::rms_norm_backward(x, dy, dx, 1e-5, no);
  else if (name == "l2_normalize") sn::l2_normalize_backward(x, dy, dx, 1e-12, no);
  else if (name == "dyt") no.dalpha = more(3, 1), sn::dyt_backward(x, dy, dx, p[0], no);
  else if (name == "derf") no.dalpha = more(3, 1), no.dshift = more(3, 1, 1), sn::derf_backward(x, dy, dx, p[0], p[1], no);
  else if (name == "group_norm") sn::group_norm_backward(x, dy, dx, 4, 1e-5, no);
  else if (name == "batch_norm") sn::batch_norm_backward(x, dy, dx, 1e-5, no);
  else if (name == "sparsemax_loss") return sn::sparsemax_loss(x, targets, lo);
  else if (name == "entmax_loss") return sn::entmax_loss(x, targets, p[0], lo);
  else if (name == "distillation_loss") return sn::distillation_loss(x, dy, p[0], lo);
  else if (name == "cross_entropy" || name == "cross_entropy soft") {
    lo.class_weight = sn::row(weight, cols);
    lo.label_smoothing = p[0];
    return name == "cross_entropy" ? sn::cross_entropy(x, targets, lo) : sn::cross_entropy(x, y, lo);
  }
  // clang-format on
  return 0;
}
