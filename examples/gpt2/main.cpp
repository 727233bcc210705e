// Reads a request as JSON on standard input, and writes tokens or a perplexity, one to a line.
// scripts/gpt2.py turns text into the one and the other into text.
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>
#include <numeric>

#include "../plain_loops.hpp"
#include "model.hpp"

namespace gpt2 {
namespace {

using nlohmann::json;

void generate(model& m, std::vector<long> tokens, const json& request, profile& timings) {
  const auto prompt = static_cast<long>(tokens.size());
  const long count = request.at("count");
  if (count > m.context() - prompt) {
    throw std::runtime_error("the prompt's " + std::to_string(prompt) + " tokens and " +
                             std::to_string(count) + " new ones do not fit the context of " +
                             std::to_string(m.context()));
  }
  const double temperature = request.at("temperature");
  const double top_p = request.at("top_p");
  sn::sampling_options o;
  o.temperature = temperature;
  o.top_n_sigma = request.at("top_n_sigma").get<double>();
  o.top_k = request.at("top_k").get<long>();
  o.top_p = top_p;
  o.min_p = request.at("min_p").get<double>();
  sn::rng rng(request.at("seed").get<std::uint64_t>());
  std::ofstream dump(request.value("logits_file", ""), std::ios::binary);

  for (long step = 0; step < count; ++step) {
    matrix logits = m.logits(tokens, 1);
    dump.write(reinterpret_cast<const char*>(logits.data()), 4 * logits.size());
    long token = -1;
    timings.run(
        "sample", logits, [&] { token = sn::sample(logits, rng, o); },
        [&](matrix& x) {
          x /= static_cast<float>(temperature > 0 ? temperature : 1);
          top_p < 1 ? plain::top_p(x.data(), x.data(), x.size(), top_p)
                    : plain::softmax(x.data(), x.data(), x.size());
        });
    if (token < 0) throw std::runtime_error("the logits hold a NaN");
    std::cout << token << std::endl;
    if (token == request.value("stop", -1L)) break;
    tokens = {token};
  }
}

// Over windows of the model's context; each token but the first is predicted once.
double perplexity(model& m, const std::vector<long>& tokens) {
  const auto predicted = static_cast<long>(tokens.size()) - 1;
  if (predicted < 1) throw std::runtime_error("a perplexity needs at least 2 tokens");
  std::vector<float> log_probs(tokens.size() - 1);
  for (long first = 0; first < predicted; first += m.context()) {
    const long count = std::min(m.context(), predicted - first);
    m.forget();
    matrix logits = m.logits({tokens.begin() + first, tokens.begin() + first + count}, count);
    sn::log_softmax_at(view_of(logits), sn::row(tokens.data() + first + 1, count),
                       sn::row(log_probs.data() + first, count));
  }
  return std::exp(-std::accumulate(log_probs.begin(), log_probs.end(), 0.0) /
                  static_cast<double>(predicted));
}

const sn::weighting& normalizer_named(const std::string& name) {
  std::string known;
  for (const auto& [each, weighting] : normalizers()) {
    if (each == name) return weighting;
    known += " " + each;
  }
  throw std::runtime_error("there is no normalizer called " + name + "; choose from" + known);
}

void serve(const json& request) {
  profile timings;
  timings.on = request.at("profile");
  const sn::weighting& attention = normalizer_named(request.at("normalizer"));
  model m(load_weights(request.at("model")), attention, timings);
  const std::vector<long> tokens = request.at("tokens");
  if (tokens.empty()) throw std::runtime_error("the text is empty");
  for (const long token : tokens) {
    if (token < 0 || token >= m.vocabulary())
      throw std::runtime_error("the tokenizer does not belong to this model");
  }

  double total = profile::time([&] {
    if (request.at("perplexity")) {
      std::cout << perplexity(m, tokens) << std::endl;
    } else {
      generate(m, tokens, request, timings);
    }
  });
  for (const auto& entry : timings.seconds) total -= entry.second.plain;
  if (timings.on) std::fputs("\n", stderr);  // the text may not have ended its line
  for (const auto& [name, spent] : timings.seconds) {
    std::fprintf(stderr, "%-18s %8.2f ms on %s (%.2f%% of the run), %8.2f ms as a plain loop\n",
                 name.c_str(), spent.softnorm * 1e3, sn::backend(), 100 * spent.softnorm / total,
                 spent.plain * 1e3);
  }
}

}  // namespace
}  // namespace gpt2

int main() try {
  gpt2::serve(nlohmann::json::parse(std::cin));
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
