// Registers softnorm with ggml as an accelerator that works on the CPU's own buffers. ggml's
// scheduler then hands it each attention that it supports, and keeps all the rest.
#include <ggml-backend-impl.h>

#include <cstdio>
#include <exception>
#include <memory>
#include <string>

#include "flash_attention.hpp"
#include "ggml_workers.hpp"

namespace {

using namespace ggml_softnorm;

constexpr const char* name = "softnorm";

struct backend {
  ggml_backend registered{};
  ggml_workers workers;
  std::vector<std::byte> work;
  bool has_run = false;
  ggml_abort_callback should_abort = nullptr;
  void* abort_data = nullptr;
};

backend& own(ggml_backend_t registered) { return *static_cast<backend*>(registered->context); }

// Under `-fa auto`, a new llama.cpp context first schedules a graph as a probe, and turns flash
// attention off unless the CPU device itself gets it. That would be slower, and with a quantized
// cache an error. So we decline a context's first graph. It comes after the context has set its
// abort callback, and the next one has another number of tokens, or is run.
struct first_graph {
  bool is_pending = false;
  int64_t queries = 0;
};
thread_local first_graph probe;

bool supports_op(ggml_backend_dev_t /*device*/, const ggml_tensor* node) {
  if (!supports(node)) return false;
  const int64_t queries = flash_attention(node).q->ne[1];
  if (probe.queries == 0) probe.queries = queries;
  if (probe.queries != queries) probe.is_pending = false;
  return !probe.is_pending;
}

void set_abort_callback(ggml_backend_t registered, ggml_abort_callback callback, void* data) {
  own(registered).should_abort = callback;
  own(registered).abort_data = data;
  probe = {!own(registered).has_run};
}

// llama.cpp calls this before it runs each graph.
void set_threads(ggml_backend_t registered, int count) {
  own(registered).workers.resize(count);
  own(registered).has_run = true;
  probe = {};
}

bool has_no_work(const ggml_tensor* node) {
  return ggml_is_empty(node) || node->op == GGML_OP_NONE || node->op == GGML_OP_VIEW ||
         node->op == GGML_OP_RESHAPE || node->op == GGML_OP_PERMUTE ||
         node->op == GGML_OP_TRANSPOSE;
}

ggml_status compute_graph(ggml_backend_t registered, ggml_cgraph* graph) {
  backend& self = own(registered);
  for (int nth = 0; nth < ggml_graph_n_nodes(graph); ++nth) {
    const ggml_tensor* node = ggml_graph_node(graph, nth);
    if (has_no_work(node) || (node->flags & GGML_TENSOR_FLAG_COMPUTE) == 0) continue;
    if (self.should_abort != nullptr && self.should_abort(self.abort_data))
      return GGML_STATUS_ABORTED;
    try {
      if (!supports(node)) throw std::invalid_argument("it is not supported");
      compute(node, self.work, self.workers.executor());
    } catch (const std::exception& error) {
      std::fprintf(stderr, "ggml-softnorm: %s (%s) failed: %s\n", node->name, ggml_op_desc(node),
                   error.what());
      return GGML_STATUS_FAILED;
    }
  }
  return GGML_STATUS_SUCCESS;
}

ggml_backend_t make_backend(ggml_backend_dev_t device, const char* /*parameters*/) try {
  static ggml_guid guid = {0x73, 0x6F, 0x66, 0x74, 0x6E, 0x6F, 0x72, 0x6D,
                           0x9C, 0x41, 0x4E, 0x07, 0xB2, 0x58, 0xD3, 0x1A};
  auto made = std::make_unique<backend>();
  ggml_backend& registered = made->registered;
  registered.guid = &guid;
  registered.iface.get_name = [](ggml_backend_t) { return name; };
  registered.iface.free = [](ggml_backend_t given) { delete &own(given); };
  registered.iface.graph_compute = &compute_graph;
  registered.device = device;
  registered.context = made.release();
  return &registered;
} catch (const std::exception& error) {
  std::fprintf(stderr, "ggml-softnorm: %s\n", error.what());
  return nullptr;
}

ggml_backend_device make_device(ggml_backend_reg_t registry) {
  ggml_backend_device device{};
  device.reg = registry;
  ggml_backend_device_i& does = device.iface;
  does.get_name = [](ggml_backend_dev_t) { return name; };
  does.get_description = [](ggml_backend_dev_t) { return sn::backend(); };
  does.get_memory = [](ggml_backend_dev_t, size_t* free, size_t* total) { *free = *total = 0; };
  does.get_type = [](ggml_backend_dev_t) { return GGML_BACKEND_DEVICE_TYPE_ACCEL; };
  // ggml has zeroed the rest.
  does.get_props = [](ggml_backend_dev_t, ggml_backend_dev_props* properties) {
    properties->name = name;
    properties->description = sn::backend();
    properties->type = GGML_BACKEND_DEVICE_TYPE_ACCEL;
  };
  does.init_backend = &make_backend;
  does.get_buffer_type = [](ggml_backend_dev_t) { return ggml_backend_cpu_buffer_type(); };
  does.supports_op = &supports_op;
  does.supports_buft = [](ggml_backend_dev_t, ggml_backend_buffer_type_t type) {
    return ggml_backend_buft_is_host(type);
  };
  return device;
}

ggml_backend_reg make_registry() {
  ggml_backend_reg registry{};
  registry.api_version = GGML_BACKEND_API_VERSION;
  registry.iface.get_name = [](ggml_backend_reg_t) { return name; };
  registry.iface.get_device_count = [](ggml_backend_reg_t) { return size_t{1}; };
  registry.iface.get_device = [](ggml_backend_reg_t self, size_t) {
    static ggml_backend_device device = make_device(self);
    return &device;
  };
  registry.iface.get_proc_address = [](ggml_backend_reg_t, const char* wanted) -> void* {
    if (std::strcmp(wanted, "ggml_backend_set_n_threads") == 0)
      return reinterpret_cast<void*>(&set_threads);
    if (std::strcmp(wanted, "ggml_backend_set_abort_callback") == 0)
      return reinterpret_cast<void*>(&set_abort_callback);
    return nullptr;
  };
  return registry;
}

// ggml changes its backends' structs without changing GGML_BACKEND_API_VERSION. They are the same
// in all its releases from 0.10 to 0.21.
bool have_same_interface(const char* version, const char* other) {
  const auto is_known = [](const char* text) {
    return std::strncmp(text, "0.", 2) == 0 && std::strtol(text + 2, nullptr, 10) >= 10 &&
           std::strtol(text + 2, nullptr, 10) <= 21;
  };
  return std::strcmp(version, other) == 0 || (is_known(version) && is_known(other));
}

void check_host() {
  // The operators' numbers move whenever ggml gains one.
  if (!have_same_interface(GGML_SOURCE_VERSION, ggml_version()) ||
      std::strcmp(ggml_op_name(GGML_OP_FLASH_ATTN_EXT), "FLASH_ATTN_EXT") != 0) {
    throw std::runtime_error(std::string("it was built for ggml " GGML_SOURCE_VERSION
                                         ", whose interface differs from that of this program's ") +
                             ggml_version() +
                             ". Build it again with this program's ggml as GGML_SOURCE_DIR");
  }
  if (!can_share_workers())
    throw std::runtime_error(
        "it shares ggml's threads through OpenMP. Build ggml with -DGGML_OPENMP=ON");
  sn::backend();  // throws if this CPU lacks the backends that softnorm was built with
}

}  // namespace

extern "C" __attribute__((visibility("default"))) ggml_backend_reg_t ggml_backend_init() try {
  check_host();
  static ggml_backend_reg registry = make_registry();
  return &registry;
} catch (const std::exception& error) {
  std::fprintf(stderr, "ggml-softnorm is not loaded: %s.\n", error.what());
  return nullptr;
}
