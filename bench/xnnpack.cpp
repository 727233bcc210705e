// XNNPACK's operators, as Debian 12 packages them, set up beforehand.
#include <xnnpack.h>

#include <memory>
#include <stdexcept>

#include "problem.hpp"

namespace bench {

runner with_xnnpack(const std::string& kernel, const problem& p) {
  const bool softmax = kernel == "softmax";
  if (p.is_half() || (!softmax && kernel != "sigmoid")) return nullptr;
  const auto cols = static_cast<std::size_t>(p.cols);
  const auto rows = static_cast<std::size_t>(p.groups * p.rows);
  xnn_operator_t made = nullptr;
  if (xnn_initialize(nullptr) != xnn_status_success ||
      (softmax ? xnn_create_softmax_nc_f32 : xnn_create_sigmoid_nc_f32)(
          cols, cols, cols, 0, &made) != xnn_status_success ||
      (softmax ? xnn_setup_softmax_nc_f32 : xnn_setup_sigmoid_nc_f32)(
          made, rows, p.in(), p.out(), nullptr) != xnn_status_success) {
    throw std::runtime_error("XNNPACK could not set up " + kernel);
  }
  return [op = std::shared_ptr<xnn_operator>(made, xnn_delete_operator)] {
    xnn_run_operator(op.get(), nullptr);
  };
}

}  // namespace bench
