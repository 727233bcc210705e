// Trains a transformer of one block to predict the next byte of a text. Eigen has the products
// with the weights, and softnorm every other step, forward and backward.
//
//   train TEXT softmax|sparsemax|ssmax rms_norm|dyt [STEPS]
//
// It prints each step's loss, and fails unless the loss falls.
#include <Eigen/Core>
#include <cstdio>
#include <fstream>
#include <softnorm/training.hpp>
#include <sstream>
#include <string>
#include <vector>

namespace sn = softnorm;

namespace {

using matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

constexpr long bytes = 256;
constexpr long width = 32;
constexpr long context = 32;
constexpr long windows = 8;  // in a batch
constexpr long tokens = windows * context;

// A generator that is easily written again in another language.
long next_below(long limit) {
  static unsigned long long state = 1;
  state = state * 48271 % 2147483647;
  return static_cast<long>(state) % limit;
}

struct parameter {
  matrix value, gradient, velocity;

  parameter(long rows, long cols, float centre, float reach = 0)
      : value(rows, cols), gradient(matrix::Zero(rows, cols)), velocity(gradient) {
    for (long i = 0; i < value.size(); ++i)
      value.data()[i] = centre + reach * static_cast<float>(next_below(2049) - 1024) / 1024;
  }

  void descend() {
    velocity = 0.9F * velocity + gradient;
    value -= 0.125F * velocity;
    gradient.setZero();
  }
};

// Each layer keeps what its backward pass needs, which takes dy and returns dx.
struct linear {
  parameter weight;
  matrix x{};

  linear(long from, long to) : weight(from, to, 0, 0.25) {}

  matrix forward(const matrix& input) { return (x = input) * weight.value; }

  matrix backward(const matrix& dy) {
    weight.gradient += x.transpose() * dy;
    return dy * weight.value.transpose();
  }
};

struct norm {
  bool is_dyt;
  parameter weight{1, width, 1};
  parameter alpha{1, 1, 1};
  matrix x{};

  matrix forward(const matrix& input) {
    matrix y = x = input;
    is_dyt ? sn::dyt(sn::rows(x), sn::rows(y), alpha.value(0), {weight.value})
           : sn::rms_norm(sn::rows(x), sn::rows(y), 1e-5, {weight.value});
    return y;
  }

  matrix backward(matrix dy) {
    std::vector<double> work(sn::work_size(sn::rows(x)));
    sn::norm_gradient_options o;
    o.weight = weight.value;
    o.dweight = weight.gradient;
    o.work = work;
    if (is_dyt) o.dalpha = alpha.gradient;
    is_dyt ? sn::dyt_backward(sn::rows(x), sn::rows(dy), sn::rows(dy), alpha.value(0), o)
           : sn::rms_norm_backward(sn::rows(x), sn::rows(dy), sn::rows(dy), 1e-5, o);
    return dy;
  }
};

// One causal head. Its input has the queries, keys and values side by side.
struct attention {
  std::string kind;
  parameter s{1, 1, 0.5};  // of SSMax
  matrix qkv{};
  matrix y{tokens, width};

  // The windows are folded into the heads.
  static sn::view<float> part(matrix& all, long nth = 0) {
    return {
        all.data() + nth * width, {windows, context, width}, {context * all.cols(), all.cols(), 1}};
  }

  sn::weighting weights() const {
    if (kind == "ssmax") return sn::weighting::ssmax(s.value(0));
    return kind == "softmax" ? sn::weighting::softmax() : sn::weighting::sparsemax();
  }

  sn::attention_options options() {
    sn::attention_options o;
    o.scale = 0.125;
    o.range = sn::causal();
    if (kind == "ssmax") o.dparameter = s.gradient;
    return o;
  }

  matrix forward(const matrix& input) {
    qkv = input;
    sn::attention(part(qkv, 0), part(qkv, 1), part(qkv, 2), part(y), weights(), options());
    return y;
  }

  matrix backward(matrix dy) {
    matrix dqkv(tokens, 3 * width);
    sn::attention_backward(part(qkv, 0), part(qkv, 1), part(qkv, 2), part(y), part(dy),
                           part(dqkv, 0), part(dqkv, 1), part(dqkv, 2), weights(), options());
    return dqkv;
  }
};

struct model {
  attention head;
  norm norms[3];
  parameter embeddings{bytes, width, 0, 0.5};
  parameter positions{context, width, 0, 0.5};
  linear to_qkv{width, 3 * width};
  linear up{width, 2 * width};
  linear down{2 * width, width};
  linear to_logits{width, bytes};

  model(const std::string& kind, bool is_dyt) : head{kind}, norms{{is_dyt}, {is_dyt}, {is_dyt}} {}

  // Returns the loss from before the step.
  double train(const std::vector<int>& inputs, const std::vector<int>& targets) {
    matrix stream(tokens, width);
    for (long i = 0; i < tokens; ++i)
      stream.row(i) = embeddings.value.row(inputs.begin()[i]) + positions.value.row(i % context);
    stream += head.forward(to_qkv.forward(norms[0].forward(stream)));
    matrix hidden = up.forward(norms[1].forward(stream));
    sn::sigmoid(sn::rows(hidden), sn::rows(hidden));
    stream += down.forward(hidden);
    matrix logits = to_logits.forward(norms[2].forward(stream));

    sn::loss_options o;
    o.dx = sn::rows(logits);  // their gradient takes their place
    const double loss = sn::cross_entropy(sn::rows(logits), targets, o);

    matrix dstream = norms[2].backward(to_logits.backward(logits));
    matrix dhidden = down.backward(dstream);
    sn::sigmoid_backward(sn::rows(hidden), sn::rows(dhidden), sn::rows(dhidden));
    dstream += norms[1].backward(up.backward(dhidden));
    dstream += norms[0].backward(to_qkv.backward(head.backward(dstream)));
    for (long i = 0; i < tokens; ++i) {
      embeddings.gradient.row(inputs.begin()[i]) += dstream.row(i);
      positions.gradient.row(i % context) += dstream.row(i);
    }
    for (parameter* each : {&embeddings, &positions, &head.s, &to_qkv.weight, &up.weight,
                            &down.weight, &to_logits.weight})
      each->descend();
    for (norm& each : norms) each.weight.descend(), each.alpha.descend();
    return loss;
  }
};

std::string read_text(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  if (text.str().size() <= context)
    throw std::runtime_error(path + " cannot be read, or has fewer than 33 bytes");
  return text.str();
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const long steps = words.size() == 4 ? std::strtol(words[3].c_str(), nullptr, 10) : 200;
  if (words.size() < 3 || words.size() > 4 || steps < 2 ||
      (words[1] != "softmax" && words[1] != "sparsemax" && words[1] != "ssmax") ||
      (words[2] != "rms_norm" && words[2] != "dyt"))
    throw std::runtime_error("usage: train TEXT softmax|sparsemax|ssmax rms_norm|dyt [STEPS >= 2]");
  const std::string text = read_text(words[0]);
  model network(words[1], words[2] == "dyt");
  std::vector<double> losses;
  for (long step = 1; step <= steps; ++step) {
    std::vector<int> inputs;
    std::vector<int> targets;
    for (long window = 0; window < windows; ++window) {
      const char* start = text.data() + next_below(static_cast<long>(text.size()) - context);
      for (long i = 0; i < context; ++i) {
        inputs.push_back(static_cast<unsigned char>(start[i]));
        targets.push_back(static_cast<unsigned char>(start[i + 1]));
      }
    }
    losses.push_back(network.train(inputs, targets));
    std::printf("step %ld: loss %.7f\n", step, losses.back());
  }
  return losses.back() < losses.front() * (steps >= 200 ? 0.6 : 1) ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
