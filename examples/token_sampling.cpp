// Draws the next token for a batch of requests, each with settings of its own.
#include <cstdio>
#include <softnorm/sampling/sample.hpp>

namespace sn = softnorm;

int main() {
  const char* words[] = {"the", "a", "one", "this", "<end>"};
  const float logits[] = {3.1F, 2.4F, 0.2F, 1.7F, 5.0F};
  const bool allowed[] = {true, true, true, true, false};  // it is too early to stop
  const double temperatures[] = {0, 0.8, 1.5};
  const double top_ps[] = {1, 0.9, 0.99};

  sn::sampling_options options;
  options.keep = allowed;
  options.temperature = sn::per_row(temperatures);
  options.top_p = sn::per_row(top_ps);

  const auto batch = sn::rows(logits, 3, 5, 0);  // here all three have the same logits
  float probs[3 * 5];
  int drawn[3];
  sn::rng rng(2024);
  sn::sampling_probs(batch, sn::rows(probs, 3, 5), options);
  sn::sample_rows(batch, drawn, rng, options);
  for (int request = 0; request < 3; ++request) {
    std::printf("temperature %.1f: \"%s\", drawn with probability %.3f\n", temperatures[request],
                words[drawn[request]], static_cast<double>(probs[request * 5 + drawn[request]]));
  }

  try {
    options = {};
    options.top_p = 1.5;
    sn::sample(logits, rng, options);
  } catch (const sn::error& error) {
    std::printf("a bad request: %s\n", error.what());
  }
}
