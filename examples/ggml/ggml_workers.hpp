// Lends softnorm the threads of ggml's CPU backend. Tasks run as a graph of one custom operator, so
// they get ggml's own OpenMP team, whichever runtime that is, and no second team competes with it.
#pragma once

#include <ggml-backend.h>
#include <ggml-cpp.h>

#include <cstring>
#include <softnorm/core/executor.hpp>
#include <stdexcept>

namespace ggml_softnorm {

// A function of ggml's CPU backend, which may have been loaded at run time. Null if there is none.
template <class Function>
Function cpu_function(const char* name) {
  ggml_backend_reg_t cpu = ggml_backend_reg_by_name("CPU");
  return cpu == nullptr ? nullptr
                        : reinterpret_cast<Function>(ggml_backend_reg_get_proc_address(cpu, name));
}

// Without OpenMP, ggml's workers belong to a pool that no other backend can reach, and they spin
// while they wait.
inline bool can_share_workers() {
  const auto features_of = cpu_function<ggml_backend_get_features_t>("ggml_backend_get_features");
  if (features_of == nullptr) return false;
  for (const auto* feature = features_of(ggml_backend_reg_by_name("CPU")); feature->name != nullptr;
       ++feature) {
    if (std::strcmp(feature->name, "OPENMP") == 0) return true;
  }
  return false;
}

class ggml_workers {
 public:
  ggml_workers() {
    if (cpu_ == nullptr || set_threads_ == nullptr)
      throw std::runtime_error("ggml has no CPU backend");
    ggml_build_forward_expand(
        graph_, ggml_custom_4d(context_.get(), GGML_TYPE_F32, 1, 1, 1, 1, nullptr, 0, &run_share,
                               GGML_N_TASKS_MAX, this));
    resize(GGML_DEFAULT_N_THREADS);
  }
  ggml_workers(const ggml_workers&) = delete;
  ggml_workers& operator=(const ggml_workers&) = delete;
  ~ggml_workers() = default;

  void resize(int count) {
    count_ = count > 0 ? count : GGML_DEFAULT_N_THREADS;
    set_threads_(cpu_.get(), count_);
  }

  // If the graph fails, softnorm runs the tasks itself.
  softnorm::executor executor() {
    return {count_, [this](int64_t tasks, softnorm::task work) {
              tasks_ = tasks;
              work_ = &work;
              ggml_backend_graph_compute(cpu_.get(), graph_);
            }};
  }

 private:
  static void run_share(ggml_tensor* /*unused*/, int ith, int nth, void* erased) {
    const auto& self = *static_cast<const ggml_workers*>(erased);
    for (int64_t number = ith; number < self.tasks_; number += nth) (*self.work_)(number);
  }

  ggml_backend_ptr cpu_{ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, nullptr)};
  ggml_backend_set_n_threads_t set_threads_ =
      cpu_function<ggml_backend_set_n_threads_t>("ggml_backend_set_n_threads");
  ggml_context_ptr context_{ggml_init(
      {ggml_graph_overhead_custom(1, false) + 2 * ggml_tensor_overhead(), nullptr, false})};
  ggml_cgraph* graph_ = ggml_new_graph_custom(context_.get(), 1, false);
  int count_ = 1;
  int64_t tasks_ = 0;
  const softnorm::task* work_ = nullptr;
};

}  // namespace ggml_softnorm
