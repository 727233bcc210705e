// The translation of FLASH_ATTN_EXT against ggml's own result, on ggml's own threads. With the
// plugin's path as an argument, it also goes through the plugin and ggml's scheduler.
#include <ggml-alloc.h>

#include <algorithm>
#include <cstdio>
#include <random>

#include "../../examples/ggml/flash_attention.hpp"
#include "../../examples/ggml/ggml_workers.hpp"

namespace {

struct layer {
  int64_t heads, key_heads, queries, keys, d, dv, sequences;
  ggml_type k_type, v_type;
  int64_t planes;  // of the mask, or 0 for none
  float max_bias, softcap;
  bool has_sinks;
};

std::vector<float> values_of(const ggml_tensor* t) {
  std::vector<char> bytes(ggml_nbytes(t));
  ggml_backend_tensor_get(t, bytes.data(), 0, bytes.size());
  std::vector<float> values(static_cast<std::size_t>(ggml_nelements(t)));
  if (t->type == GGML_TYPE_F32) {
    std::memcpy(values.data(), bytes.data(), bytes.size());
  } else {
    ggml_get_type_traits(t->type)->to_float(bytes.data(), values.data(), ggml_nelements(t));
  }
  return values;
}

void assign(ggml_tensor* t, const std::vector<float>& values) {
  std::vector<char> bytes(ggml_nbytes(t));
  ggml_quantize_chunk(t->type, values.data(), bytes.data(), 0, ggml_nrows(t), t->ne[0], nullptr);
  ggml_backend_tensor_set(t, bytes.data(), 0, bytes.size());
}

// A layer as llama.cpp builds it: token-major, in a cache with room to spare, under a padded mask.
class graph {
 public:
  ggml_tensor* node;
  ggml_tensor*
      reference;  // on copies of the cache in float, for which ggml's sums are in float too

  graph(const layer& l, ggml_backend_t cpu) {
    ggml_context* c = context_.get();
    const int64_t capacity = l.keys + 7;
    ggml_tensor* q = ggml_new_tensor_4d(c, GGML_TYPE_F32, l.d, l.heads, l.queries, l.sequences);
    ggml_tensor* caches[4];
    for (int nth = 0; nth < 4; ++nth) {
      const ggml_type type = nth >= 2 ? GGML_TYPE_F32 : nth == 0 ? l.k_type : l.v_type;
      caches[nth] = ggml_new_tensor_4d(c, type, nth % 2 == 0 ? l.d : l.dv, l.key_heads, capacity,
                                       l.sequences);
    }
    ggml_tensor* mask = l.planes == 0
                            ? nullptr
                            : ggml_new_tensor_4d(c, GGML_TYPE_F16, l.keys, GGML_PAD(l.queries, 64),
                                                 l.planes, l.sequences == 4 ? 2 : 1);
    ggml_tensor* sinks = l.has_sinks ? ggml_new_tensor_1d(c, GGML_TYPE_F32, l.heads) : nullptr;
    const auto attend = [&](ggml_tensor* k, ggml_tensor* v) {
      const auto filled = [&](ggml_tensor* t) {
        return ggml_view_4d(c, t, t->ne[0], l.keys, l.key_heads, l.sequences, t->nb[2], t->nb[1],
                            t->nb[3], 0);
      };
      ggml_tensor* out = ggml_flash_attn_ext(c, ggml_permute(c, q, 0, 2, 1, 3), filled(k),
                                             filled(v), mask, 0.11F, l.max_bias, l.softcap);
      ggml_flash_attn_ext_add_sinks(out, sinks);
      ggml_flash_attn_ext_set_prec(out, GGML_PREC_F32);
      return out;
    };
    node = attend(caches[0], caches[1]);
    reference = attend(caches[2], caches[3]);
    buffer_.reset(ggml_backend_alloc_ctx_tensors(c, cpu));

    for (ggml_tensor* t : {q, caches[0], caches[1], sinks}) {
      if (t != nullptr) assign(t, normal_values(t));
    }
    for (int nth = 0; nth < 2; ++nth) assign(caches[nth + 2], values_of(caches[nth]));
    if (mask != nullptr) assign(mask, mask_values(mask, l));
  }

  ggml_cgraph* ending_in(ggml_tensor* last) {
    ggml_cgraph* made = ggml_new_graph_custom(context_.get(), 32, false);
    ggml_build_forward_expand(made, last);
    return made;
  }

  // The largest difference from the reference. The node is then overwritten, for the next way.
  float take_error() const {
    const std::vector<float> got = values_of(node);
    const std::vector<float> want = values_of(reference);
    float worst = 0;
    for (std::size_t i = 0; i < got.size(); ++i)
      worst = std::isnan(got[i] - want[i]) ? INFINITY : std::max(worst, std::abs(got[i] - want[i]));
    assign(node, std::vector<float>(got.size(), 99));
    return worst;
  }

 private:
  std::vector<float> normal_values(const ggml_tensor* t) {
    std::vector<float> values(static_cast<std::size_t>(ggml_nelements(t)));
    for (float& value : values) value = std::normal_distribution<float>()(random_);
    return values;
  }

  // Causal, with the keys of other requests in between, and a query that sees nothing.
  std::vector<float> mask_values(const ggml_tensor* mask, const layer& l) {
    std::vector<float> values;
    for (int64_t i = 0; i < ggml_nelements(mask); ++i) {
      const int64_t query = i / l.keys % mask->ne[1];
      const int64_t distance = query + l.keys - l.queries - 3 - i % l.keys;
      const bool is_live = distance >= 0 && query != 2 && random_() % 4 != 0;
      values.push_back(!is_live ? -INFINITY : l.max_bias > 0 ? static_cast<float>(-distance) : 0);
    }
    return values;
  }

  ggml_context_ptr context_{ggml_init({std::size_t{1} << 20U, nullptr, true})};
  ggml_backend_buffer_ptr buffer_;
  std::mt19937 random_{1};
};

int failures = 0;

void expect(bool holds, int number, const char* what) {
  if (!holds) std::printf("layer %d: %s\n", number, what);
  failures += holds ? 0 : 1;
}

void check_plugin(graph& g, int number, bool is_supported, ggml_backend_t cpu) {
  const ggml_backend_ptr plugin(ggml_backend_init_by_name("softnorm", nullptr));
  ggml_backend_t backends[] = {plugin.get(), cpu};
  const ggml_backend_sched_ptr scheduler(
      ggml_backend_sched_new(backends, nullptr, 2, 64, false, true));
  expect(
      ggml_backend_sched_graph_compute(scheduler.get(), g.ending_in(g.node)) == GGML_STATUS_SUCCESS,
      number, "the graph failed");
  expect(ggml_backend_sched_get_tensor_backend(scheduler.get(), g.node) ==
             backends[is_supported ? 0 : 1],
         number, "the wrong backend got it");
  expect(g.take_error() < (is_supported ? 1e-5F : 0.05F), number, "the scheduled result is wrong");
}

}  // namespace

int main(int argc, char** argv) try {
  constexpr ggml_type f32 = GGML_TYPE_F32, f16 = GGML_TYPE_F16, bf16 = GGML_TYPE_BF16,
                      q8_0 = GGML_TYPE_Q8_0;
  const layer layers[] = {{9, 3, 1, 1280, 64, 64, 1, f16, f16, 1, 0, 0, false},
                          {9, 3, 70, 256, 64, 64, 1, f16, f16, 1, 0, 0, false},
                          {8, 2, 5, 300, 128, 128, 4, bf16, bf16, 1, 0, 30, true},
                          {12, 12, 33, 100, 80, 80, 2, f32, f32, 1, 8, 0, false},
                          {8, 1, 1, 700, 64, 64, 2, q8_0, q8_0, 1, 0, 0, true},
                          {6, 2, 40, 256, 96, 64, 1, q8_0, f16, 6, 8, 0.5F, true},
                          {6, 2, 3, 64, 32, 32, 4, f16, q8_0, 2, 4, 0, true},
                          {16, 1, 2, 96, 576, 512, 1, f16, f16, 1, 0, 0, false},
                          {4, 4, 50, 50, 72, 72, 1, f16, f16, 0, 0, 0, false},
                          {4, 2, 3, 64, 64, 64, 1, GGML_TYPE_Q4_0, GGML_TYPE_Q4_0, 1, 0, 0, false}};
  ggml_backend_load_all();
  if (argc > 1 && ggml_backend_load(argv[1]) == nullptr) return 1;
  const ggml_backend_ptr cpu(ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, nullptr));
  ggml_softnorm::ggml_workers workers;
  std::vector<std::byte> work;
  int number = 0;
  for (const layer& l : layers) {
    graph g(l, cpu.get());
    ggml_backend_graph_compute(cpu.get(), g.ending_in(g.reference));
    const bool is_supported = l.k_type != GGML_TYPE_Q4_0;
    expect(ggml_softnorm::supports(g.node) == is_supported, ++number, "supports is wrong");
    for (int threads = 1; threads <= 2 && is_supported; ++threads) {
      workers.resize(threads);
      ggml_softnorm::compute(g.node, work, workers.executor());
      expect(g.take_error() < 1e-5F, number, "the result is wrong");
    }
    if (argc > 1) check_plugin(g, number, is_supported, cpu.get());
    g.node->op_params[4] = 1;
    expect(!ggml_softnorm::supports(g.node), number, "an unknown parameter was ignored");
  }
  std::printf("ggml %s: %d layers, %d failures\n", ggml_version(), number, failures);
  return failures == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::printf("error: %s\n", error.what());
  return 1;
}
