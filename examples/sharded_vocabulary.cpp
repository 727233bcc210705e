// Each MPI rank holds a shard of the logits. One all-reduce of two numbers gives all of them the
// denominator of the whole vocabulary.
#include <mpi.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <softnorm/softnorm.hpp>
#include <vector>

namespace sn = softnorm;

namespace {

using state = sn::softmax_state<float>;

// NOLINTNEXTLINE(readability-non-const-parameter): MPI's signature
void merge_states(void* from, void* into, int* count, MPI_Datatype* /*type*/) {
  for (int i = 0; i < *count; ++i) {
    state& both = static_cast<state*>(into)[i];
    both = sn::merge(static_cast<const state*>(from)[i], both).state;
  }
}

// Turns this rank's logits into its part of the whole row's softmax.
void sharded_softmax(sn::view<float> shard) {
  MPI_Datatype type{};
  MPI_Op merge{};
  MPI_Type_contiguous(sizeof(state), MPI_BYTE, &type);
  MPI_Type_commit(&type);
  MPI_Op_create(merge_states, 1, &merge);

  state mine;
  state all;
  mine.update(shard, shard);
  MPI_Allreduce(&mine, &all, 1, type, merge, MPI_COMM_WORLD);
  const float factor[] = {static_cast<float>(sn::merge(mine, all).first_factor / all.sum)};
  sn::norm_options scaled;
  scaled.weight = factor;
  sn::affine(shard, shard, scaled);

  MPI_Op_free(&merge);
  MPI_Type_free(&type);
}

}  // namespace

int main(int argc, char** argv) try {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  // Every rank makes the whole row here, but only to check its shard.
  constexpr long vocabulary = 50257;
  std::vector<float> logits;
  logits.reserve(vocabulary);
  for (int token = 0; token < vocabulary; ++token)
    logits.push_back(static_cast<float>(8 * std::sin(token) + token * 1e-4));
  std::vector<float> whole(logits.size());
  sn::softmax(logits, whole);

  const long begin = vocabulary * rank / ranks;
  const long end = vocabulary * (rank + 1) / ranks;
  sharded_softmax(sn::row(logits.data() + begin, end - begin));
  const bool agree = std::equal(logits.begin() + begin, logits.begin() + end, whole.begin() + begin,
                                [](float a, float b) { return std::abs(a - b) <= 2e-6F * b; });
  std::printf("rank %d of %d: its shard %s the whole row's softmax\n", rank, ranks,
              agree ? "matches" : "does not match");
  MPI_Finalize();
  return agree ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return MPI_Abort(MPI_COMM_WORLD, 1);
}
