// Each MPI rank holds a shard of the logits. One all-reduce of two numbers gives all of them the
// denominator of the whole vocabulary, and so their part of the softmax, or of a loss and its
// gradient as in Partial FC.
#include <mpi.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <softnorm/training.hpp>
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

// The states of whole rows, from this rank's.
std::vector<state> merged_over_ranks(const std::vector<state>& mine) {
  MPI_Datatype type{};
  MPI_Op merge{};
  MPI_Type_contiguous(sizeof(state), MPI_BYTE, &type);
  MPI_Type_commit(&type);
  MPI_Op_create(merge_states, 1, &merge);
  std::vector<state> all(mine.size());
  MPI_Allreduce(mine.data(), all.data(), static_cast<int>(mine.size()), type, merge,
                MPI_COMM_WORLD);
  MPI_Op_free(&merge);
  MPI_Type_free(&type);
  return all;
}

// Turns this rank's logits into its part of the whole row's softmax.
void sharded_softmax(sn::view<float> shard) {
  state mine;
  mine.update(shard, shard);
  const state all = merged_over_ranks({mine})[0];
  const float factor[] = {static_cast<float>(sn::merge(mine, all).first_factor / all.sum)};
  sn::norm_options scaled;
  scaled.weight = factor;
  sn::affine(shard, shard, scaled);
}

// Turns this rank's logits, whose first class is `first`, into their gradient. Returns the loss.
double sharded_cross_entropy(sn::view<float> shard, long first, const std::vector<int>& targets) {
  std::vector<state> mine(targets.size());
  for (long row = 0; row < shard.rows; ++row)
    mine.begin()[row].observe(sn::row(shard.data + row * shard.row_stride, shard.cols));
  std::vector<double> logsumexp;
  for (const state& whole : merged_over_ranks(mine))
    logsumexp.push_back(whole.max + std::log(whole.sum));
  sn::loss_options o;
  o.dx = shard;
  o.logsumexp = sn::per_row(logsumexp);
  o.first_class = first;
  double loss = sn::cross_entropy(shard, targets, o);  // of the rows whose targets are here
  MPI_Allreduce(MPI_IN_PLACE, &loss, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return loss;
}

// True if the columns from `begin` to `end` of two batches agree.
bool agree(const std::vector<float>& a, const std::vector<float>& b, long vocabulary, long begin,
           long end) {
  bool close = true;
  for (long i = 0; i < static_cast<long>(a.size()); ++i) {
    const bool is_mine = i % vocabulary >= begin && i % vocabulary < end;
    close &= !is_mine || std::abs(a.begin()[i] - b.begin()[i]) <= 2e-6F * std::abs(b.begin()[i]);
  }
  return close;
}

}  // namespace

int main(int argc, char** argv) try {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  // Every rank makes the whole rows here, but only to check its shard.
  constexpr long vocabulary = 50257;
  const long begin = vocabulary * rank / ranks;
  const long end = vocabulary * (rank + 1) / ranks;
  const std::vector<int> targets{11, 50000, 25128};
  std::vector<float> logits(3 * vocabulary);
  for (long i = 0; i < 3 * vocabulary; ++i)
    logits.begin()[i] = static_cast<float>(8 * std::sin(i) + static_cast<double>(i) * 1e-4);

  std::vector<float> whole(logits.begin(), logits.begin() + vocabulary);
  std::vector<float> mine = whole;
  sn::softmax(whole, whole);
  sharded_softmax(sn::row(mine.data() + begin, end - begin));
  bool matches = agree(mine, whole, vocabulary, begin, end);

  whole = mine = logits;
  sn::loss_options o;
  o.dx = sn::rows(whole.data(), 3, vocabulary);
  const double loss = sn::cross_entropy(sn::rows(whole.data(), 3, vocabulary), targets, o);
  const double sharded = sharded_cross_entropy(
      sn::rows(mine.data() + begin, 3, end - begin, vocabulary), begin, targets);
  matches &= std::abs(sharded - loss) < 1e-6 * loss && agree(mine, whole, vocabulary, begin, end);

  std::printf("rank %d of %d: its softmax, loss and gradient %s those of the whole rows\n", rank,
              ranks, matches ? "match" : "do not match");
  MPI_Finalize();
  return matches ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return MPI_Abort(MPI_COMM_WORLD, 1);
}
