// oneDNN's primitives, made beforehand with their memory objects and arguments.
#include <dnnl.hpp>

#include "problem.hpp"

namespace bench {
namespace {

using dnnl::algorithm;
using dnnl::memory;
using flags = dnnl::normalization_flags;
using tag = memory::format_tag;

constexpr auto inference = dnnl::prop_kind::forward_inference;

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

// Null if oneDNN has no such primitive.
dnnl::primitive make(const std::string& kernel, const problem& p, const memory::desc& data) {
  const auto softmax = [&](algorithm kind, int axis) {
    return dnnl::softmax_forward({engine(), inference, kind, data, data, axis});
  };
  const auto pointwise = [&](algorithm kind) {
    return dnnl::eltwise_forward({engine(), inference, kind, data, data});
  };
  const auto layer_norm = [&](flags kind) {
    return dnnl::layer_normalization_forward(
        {engine(), inference, data, data, 1e-5F, flags::use_scale | kind});
  };
  if (kernel == "softmax") return softmax(algorithm::softmax_accurate, 2);
  if (kernel == "softmax/channels") return softmax(algorithm::softmax_accurate, 1);
  if (kernel == "log_softmax") return softmax(algorithm::softmax_log, 2);
  if (kernel == "sigmoid") return pointwise(algorithm::eltwise_logistic);
  if (kernel == "dyt/bare") return pointwise(algorithm::eltwise_tanh);
  if (kernel == "layer_norm") return layer_norm(flags::use_shift);
#if DNNL_VERSION_MAJOR > 3 || DNNL_VERSION_MINOR >= 9
  if (kernel == "rms_norm") return layer_norm(flags::rms_norm);
#endif
#if DNNL_VERSION_MAJOR > 3 || DNNL_VERSION_MINOR >= 3
  if (kernel.rfind("group_norm", 0) == 0) {
    return dnnl::group_normalization_forward({engine(), inference, data, data,
                                              p.rows % 32 == 0 ? 32 : 1, 1e-5F,
                                              flags::use_scale | flags::use_shift});
  }
#endif
  return {};
}

}  // namespace

runner with_onednn(const std::string& kernel, const problem& p) {
  constexpr memory::data_type types[] = {memory::data_type::f32, memory::data_type::bf16,
                                         memory::data_type::f16};
  const memory::desc data({p.groups, p.rows, p.cols}, types[static_cast<int>(p.type)],
                          kernel == "group_norm/channels_last" ? tag::acb : tag::abc);
  dnnl::primitive primitive;
  try {
    primitive = make(kernel, p, data);
  } catch (const dnnl::error& error) {
    if (error.status != dnnl_unimplemented) throw;
  }
  if (!primitive) return nullptr;

  const memory::desc weights({kernel.rfind("group_norm", 0) == 0 ? p.rows : p.cols},
                             memory::data_type::f32, tag::a);
  const std::vector<memory> arrays{{data, engine(), p.x},
                                   {data, engine(), p.y},
                                   {weights, engine(), p.weight},
                                   {weights, engine(), p.bias}};
  std::vector<dnnl_exec_arg_t> arguments{{DNNL_ARG_SRC, arrays[0].get()},
                                         {DNNL_ARG_DST, arrays[1].get()}};
  if (kernel.find("norm") != std::string::npos)
    arguments.push_back({DNNL_ARG_SCALE, arrays[2].get()});
  if (kernel.find("norm") != std::string::npos && kernel != "rms_norm")
    arguments.push_back({DNNL_ARG_SHIFT, arrays[3].get()});
  // The C call, because the C++ one builds its list of arguments each time.
  return [primitive, arrays, arguments, stream = dnnl::stream(engine())] {
    dnnl::error::wrap_c_api(
        dnnl_primitive_execute(primitive.get(), stream.get(), static_cast<int>(arguments.size()),
                               arguments.data()),
        "oneDNN failed");
  };
}

std::string onednn_version() {
  const dnnl_version_t& v = *dnnl_version();
  return std::to_string(v.major) + "." + std::to_string(v.minor) + "." + std::to_string(v.patch);
}

}  // namespace bench
