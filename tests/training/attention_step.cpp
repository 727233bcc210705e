#include "attention_step.hpp"

#include "bounds.hpp"

namespace test::attention {
namespace {

using std::size_t;

// `tracked` counts in units of the error that `allowed_error` grants.
real size_for_error(real error, format compute) { return error / (8 * compute.epsilon()); }

// As `total` has it, each term counts once.
void add_term(tracked& sum, tracked term) {
  sum.value += term.value;
  sum.size += term.size + std::abs(term.value);
}

const real* row_of(const cube& all, int64_t group, int64_t row) {
  return all.values.data() + (group * all.size.rows + row) * all.size.cols;
}

tracked dot(const real* a, const real* b, int64_t count) {
  tracked sum;
  for (int64_t c = 0; c < count; ++c) add_term(sum, a[c] * b[c]);
  return sum;
}

// sums += factor values
void add_row(tracked* sums, tracked factor, const real* values, int64_t count) {
  for (int64_t c = 0; c < count; ++c) add_term(sums[c], factor * values[c]);
}

// The weights as the row operator gives them, which is what its backward pass is judged on.
template <class T>
void weigh_by_library(const training::spec& op, real sink, training::row& r) {
  std::vector<T> z;
  for (const tracked& score : r.z) z.push_back(static_cast<T>(score.value));
  T logsumexp[1] = {};
  training::arguments a{};
  a.x = sn::input_view(z);
  a.y = z;
  std::copy(op.p.begin(), op.p.end(), a.p);
  if (sink != -inf) a.scores.sink = static_cast<double>(sink);
  if (sink != -inf) a.scores.logsumexp = logsumexp;
  op.forward(a);
  for (const T weight : z) r.y.emplace_back(weight, 0);
  r.logsumexp = {logsumexp[0], 0};
}

class oracle {
 public:
  trackeds want[gradient_count];

  // The rows of k start at `first_key`, among `key_rows`.
  oracle(const problem& p, const method& used, const cube& dout, format out_type, int64_t first_key,
         int64_t key_rows)
      : p_(p),
        used_(used),
        dout_(dout),
        out_type_(out_type),
        first_key_(first_key),
        key_rows_(key_rows) {
    const int64_t keys = p.k.size.groups * key_rows;
    const int64_t counts[] = {p.q.size.size(),
                              keys * p.k.size.cols,
                              keys * p.v.size.cols,
                              p.bias.size.size(),
                              p.scales.empty() ? 1 : p.q.size.groups,
                              p.q.size.groups,
                              1,
                              1};
    for (size_t which = 0; which < gradient_count; ++which)
      want[which].resize(static_cast<size_t>(counts[which]));
    each_query(p, [&](const query& i) { add_query(i); });
  }

 private:
  void add_query(const query& i) {
    const int64_t head = key_head_of(p_, i);
    const int64_t d = p_.q.size.cols;
    const int64_t dv = p_.v.size.cols;
    const real* q = row_of(p_.q, i.head, i.row);
    const real* dout = row_of(dout_, i.head, i.row);
    std::vector<int64_t> live;
    training::row r;
    for (int64_t j = 0; j < i.of.keys; ++j) {
      if (!is_live(p_, i, j)) continue;
      live.push_back(j);
      const auto [z, error] = score_of(p_, i, j);
      r.z.emplace_back(z).size =
          used_.row_kernel != nullptr ? 0 : size_for_error(error, p_.compute);
      r.dy.push_back(dot(dout, row_of(p_.v, head, i.first_key + j), dv));
    }
    if (live.empty()) return;
    const trackeds dz = differentiate(i, r);

    const tracked scale = p_.scales.empty() ? 1 / sqrt(std::max<real>(1, static_cast<real>(d)))
                                            : p_.scales.begin()[i.head];
    for (size_t nth = 0; nth < live.size(); ++nth) {
      const real* k = row_of(p_.k, head, i.first_key + live[nth]);
      const tracked product = dot(q, k, d);
      const tracked bent = p_.softcap > 0 ? tanh(scale * product / p_.softcap) : 0;
      const tracked dscaled = dz[nth] * (1 - bent * bent);
      const int64_t key = head * key_rows_ + first_key_ + i.first_key + live[nth];
      add_row(want[of_q].data() + (i.head * p_.q.size.rows + i.row) * d, dscaled * scale, k, d);
      add_row(want[of_k].data() + key * d, dscaled * scale, q, d);
      add_row(want[of_v].data() + key * dv, r.y[nth], dout, dv);
      add_term(want[of_scale].begin()[p_.scales.empty() ? 0 : i.head], dscaled * product);
      if (p_.bias.is_given())
        add_term(want[of_bias].begin()[p_.bias.offset(i.head, i.row, live[nth])],
                 dz[nth] * p_.bias_scale);
    }
  }

  // Makes the weights, adds to the gradients of the sink and the parameters, and returns dz.
  trackeds differentiate(const query& i, training::row& r) {
    const real sink = p_.sinks.empty() ? -inf : p_.sinks.begin()[i.head];
    const training::spec* op = used_.row_kernel;
    if (op == nullptr) {
      weigh_by_softmax(sink, r);
    } else {
      p_.compute == f64 ? weigh_by_library<double>(*op, sink, r)
                        : weigh_by_library<float>(*op, sink, r);
    }
    tracked mean = total(r.count(), [&](size_t j) { return r.y[j] * r.dy[j]; });
    // The softmax takes its mean from `out`, as that was stored.
    if (op == nullptr && out_type_ != p_.compute) {
      real size = 0;
      for (size_t j = 0; j < r.count(); ++j) size += r.y[j].value * r.dy[j].size;
      for (int64_t c = 0; c < dout_.size.cols; ++c)
        size += std::abs(dout_.at(i.head, i.row, c)) * out_type_.least_normal();
      mean.size += size_for_error(size * out_type_.epsilon() / 2, p_.compute);
    }
    if (sink != -inf) add_term(want[of_sink].begin()[i.head], -exp(sink - r.logsumexp) * mean);
    if (op == nullptr)
      return each_of(r.count(), [&](size_t j) { return r.y[j] * (r.dy[j] - mean); });
    std::copy(op->p.begin(), op->p.end(), r.p);
    const training::expected found = op->oracle(r);
    add_term(want[of_first][0], found.dp[0]);
    add_term(want[of_second][0], found.dp[1]);
    return found.dz;
  }

  void weigh_by_softmax(real sink, training::row& r) const {
    real top = sink;
    for (const tracked& z : r.z) top = std::max(top, z.value);
    r.logsumexp = top + log(total(r.count(), [&](size_t j) { return exp(r.z[j] - top); }) +
                            std::exp(sink - top));
    const real underflow = p_.compute.least_normal() * (p_.compute == f32 ? 0x1p18L : 0x1p66L);
    for (const tracked& z : r.z)
      r.y.emplace_back(exp(z - r.logsumexp)).size += size_for_error(underflow, p_.compute);
  }

  const problem& p_;
  const method& used_;
  const cube& dout_;
  format out_type_;
  int64_t first_key_;
  int64_t key_rows_;
};

shape shape_of(const array& stored) {
  return {stored.erased().groups, stored.erased().rows, stored.erased().cols};
}

}  // namespace

const std::vector<method>& all_methods() {
  using weighting = sn::weighting;
  static const std::vector<training::spec> specs = [] {
    std::vector<training::spec> all = training::backward_specs();
    for (training::spec& op : training::variant_specs()) all.push_back(std::move(op));
    return all;
  }();
  // With the parameters that the spec has.
  const auto by = [](const char* name, const weighting& weights, bool has_denominator = false) {
    const auto op = std::find_if(specs.begin(), specs.end(),
                                 [&](const training::spec& each) { return each.name == name; });
    if (op == specs.end()) throw std::runtime_error(std::string("no spec is named ") + name);
    return method{name, weights, &*op, has_denominator};
  };
  static const std::vector<method> all{
      {"softmax", weighting::softmax(), nullptr, true},
      {"softmax_two_pass", weighting::softmax_two_pass(), nullptr, true},
      by("ssmax_backward", weighting::ssmax(0.43), true),
      by("ssmax_biased_backward", weighting::ssmax_biased(0.25, 0.375), true),
      by("sigmoid_backward", weighting::sigmoid()),
      by("sigmoid_backward of attention", weighting::sigmoid_attention()),
      by("relu_attention_backward", weighting::relu_attention()),
      by("reluformer_backward", weighting::reluformer(1.5)),
      by("sparsemax_backward", weighting::sparsemax()),
      by("entmax_backward 1.5", weighting::entmax(1.5)),
      by("stablemax_backward", weighting::stablemax()),
      by("power_softmax_backward", weighting::power_softmax(4, 0.5)),
      by("softplus_attention_backward", weighting::softplus_attention(64)),
      by("softplus_attention_reweight_backward", weighting::softplus_attention_reweight(3, 1)),
      by("sa_softmax_backward", weighting::sa_softmax()),
      by("sa_softmax_normalized_backward", weighting::sa_softmax_normalized()),
      by("normalized_attention_backward", weighting::normalized_attention(-0.75, 0.25)),
      by("soft_top_k_backward", weighting::soft_top_k(2.5)),
      by("gumbel_activation_backward", weighting::gumbel_activation())};
  return all;
}

bool gradients::operator==(const gradients& other) const {
  return std::equal(of, of + gradient_count, other.of,
                    [](const reals& a, const reals& b) { return same_bits(a, b); });
}

stored_step::stored_step(const problem& p, const storage& how, const method& used, const cube& dout,
                         bool with_learned)
    : stored_problem(p, how),
      used_(used),
      dout_values_(dout),
      how_(how),
      dout_(&put(dout, how.types[3], how.orders[3])) {
  ask_for(of_q, p.q.size, how.types[0], how.orders[0]);
  ask_for(of_k, shape_of(*k_), how.types[1], how.orders[1]);
  ask_for(of_v, shape_of(*v_), how.types[2], how.orders[2]);
  if (!with_learned) return;
  const shape heads{1, 1, p.q.size.groups};
  if (p.bias.is_given()) ask_for(of_bias, p.bias.size, p.compute, how.mask_order);
  ask_for(of_scale, p.scales.empty() ? shape{} : heads, p.compute);
  if (!p.sinks.empty()) ask_for(of_sink, heads, p.compute);
  if (used.learned() > 0) ask_for(of_first, {}, p.compute);
  if (used.learned() > 1) ask_for(of_second, {}, p.compute);
}

void stored_step::ask_for(gradient_of which, shape size, format type, layout order) {
  gradients_[which] = &put(all_of(size, earlier), type, order);
  types_[which] = type;
  sn::output_view* const fields[] = {&options.dbias, &options.dscale, &options.dsink,
                                     &options.dparameter, &options.dsecond_parameter};
  if (which >= of_bias) *fields[which - of_bias] = sn::output_view(gradients_[which]->erased());
}

void stored_step::backward(const sn::executor& threads) {
  sn::attention_options o = options;
  o.executor = threads;
  const auto of = [&](gradient_of which) { return sn::output_view(gradients_[which]->erased()); };
  sn::attention_backward(sn::input_view(q_->erased()), k_->erased(), v_->erased(), out_->erased(),
                         dout_->erased(), of(of_q), of(of_k), of(of_v), used_.weights, o);
}

std::size_t stored_step::backward_work_size() const {
  return sn::attention_backward_work_size(sn::input_view(q_->erased()), k_->erased(), v_->erased(),
                                          used_.weights, options);
}

gradients stored_step::take_gradients() {
  gradients got;
  for (size_t which = 0; which < gradient_count; ++which) {
    array* stored = gradients_[which];
    if (stored == nullptr) continue;
    if (!stored->gaps_are_intact())
      throw std::runtime_error("a byte outside a gradient was written");
    got.of[which] = stored->values();
    stored->assign(reals(got.of[which].size(), earlier));
  }
  return got;
}

std::string stored_step::fault_in(const gradients& got) const {
  const char* const names[] = {"dq",     "dk",    "dv",         "dbias",
                               "dscale", "dsink", "dparameter", "dsecond_parameter"};
  if (p_.compute == f64 && !judges_double) return "";
  const oracle exact(p_, used_, dout_values_, how_.types[3],
                     how_.batch == batching::packed ? rows_before_packed : 0, shape_of(*k_).rows);
  for (size_t which = 0; which < gradient_count; ++which) {
    for (size_t i = 0; i < got.of[which].size(); ++i) {
      const tracked own = exact.want[which].at(i);
      const tracked want = options.accumulate ? own + earlier : own;
      const real allowed = allowed_error(want, p_.compute, types_[which]);
      const real value = got.of[which][i];
      if (value == types_[which].round(want.value) || std::abs(value - want.value) <= allowed)
        continue;
      char text[160];
      std::snprintf(text, sizeof text, "%s[%zu of %zu] is %.17Lg, not within %.3Lg of %.17Lg",
                    names[which], i, got.of[which].size(), value, allowed, want.value);
      return text;
    }
  }
  return "";
}

storage any_packed_storage(const problem& p, chooser& choose) {
  storage how = any_storage(p, choose);
  how.batch = std::min(how.batch, batching::packed);
  return how;
}

cube any_dout(problem& p, chooser& choose) {
  cube dout = all_of({p.q.size.groups, p.q.size.rows, p.v.size.cols}, 0);
  for (real& value : dout.values) value = static_cast<real>(choose.below(255) - 127) / 64;
  each_query(p, [&](const query& i) {
    for (int64_t j = 0; j < i.of.keys; ++j) {
      if (is_live(p, i, j)) return;
    }
    for (cube* own : {&p.q, &dout}) {
      for (int64_t c = 0; c < own->size.cols; ++c) own->at(i.head, i.row, c) = nan;
    }
  });
  return dout;
}

std::string fault_of_any_step(const method& used, chooser& choose, int64_t most_products) {
  const bool exact = used.row_kernel != nullptr;
  problem p = any_problem(choose, exact, most_products);
  add_options(p, choose, used.has_denominator, exact);
  const cube dout = any_dout(p, choose);
  const storage how = any_packed_storage(p, choose);
  stored_step step(p, how, used, dout, !choose.one_in(3));
  step.options.accumulate = choose.one_in(3);
  step.forward();
  const sn::executor backwards(1 + choose.below(4), [](int64_t count, sn::task work) {
    while (count-- > 0) work(count);
  });
  return step.fault_in(step.run_backward(backwards));
}

}  // namespace test::attention
