#include "stored.hpp"

#include <numeric>

namespace test::attention {
namespace {

constexpr real unwritten = 77;

bool have_same_bits(const reals& a, const reals& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](real x, real y) {
    return std::isnan(x) ? std::isnan(y) : x == y && std::signbit(x) == std::signbit(y);
  });
}

}  // namespace

storage any_storage(const problem& p, chooser& choose) {
  const auto any_type = [&] {
    return p.compute == f64 ? f64 : choose.among({f32, f32, f16, bf16});
  };
  const auto any_order = [&] {
    return static_cast<layout>(choose.one_in(2) ? 0 : choose.below(7));
  };
  storage how(p.compute);
  for (format& type : how.types) type = any_type();
  for (layout& order : how.orders) order = any_order();
  const int64_t least = p.sequences.size() == 1 ? 0 : 1;
  how.batch = static_cast<batching>(least + choose.below(4 - least));
  how.page_size = choose.among<int64_t>({1, 3, 16, 100, 256});
  how.mask_type = any_type();
  how.mask_order = any_order();
  how.packs_flags = choose.one_in(2);
  return how;
}

bool result::operator==(const result& other) const {
  return have_same_bits(out, other.out) && have_same_bits(logsumexp, other.logsumexp);
}

stored_problem::stored_problem(const problem& p, const storage& how)
    : p_(p),
      q_(&put(p.q, how.types[0], how.orders[0])),
      out_(&put(all_of({p.q.size.groups, p.q.size.rows, p.v.size.cols}, unwritten), how.types[3],
                how.orders[3])),
      logsumexp_(
          &put(all_of({p.q.size.groups, p.q.size.rows, 1}, unwritten), p.compute, layout::dense)) {
  put_cache(how);
  put_masks(how);
  put_range();
  if (!p.scales.empty()) options.scale = sn::per_group(p.scales);
  if (!p.sinks.empty()) options.sink = sn::per_group(p.sinks);
  if (!p.slopes.empty()) options.alibi = sn::per_group(p.slopes);
  options.softcap = p.softcap;
  if (p.wants_logsumexp) options.logsumexp = sn::output_view(logsumexp_->erased());
}

array& stored_problem::put(const cube& values, format type, layout order) {
  array& made = arrays_.emplace_back(type, values.size, order);
  made.assign(values.values);
  return made;
}

void stored_problem::put_cache(const storage& how) {
  const auto sequences = static_cast<int64_t>(p_.sequences.size());
  const int64_t size = how.page_size;
  const int64_t slots = (p_.longest() + size - 1) / size + 1;
  int64_t pages = 1;
  for (const lengths& of : p_.sequences) {
    query_starts_.push_back(query_starts_.back() + static_cast<std::int32_t>(of.queries));
    key_starts_.push_back(key_starts_.back() + of.keys);
    key_counts_.push_back(static_cast<std::uint32_t>(of.keys));
    pages += (of.keys + size - 1) / size;
  }
  std::vector<std::int32_t> unused(static_cast<std::size_t>(pages));
  std::iota(unused.begin(), unused.end(), 0);
  chooser choose(7);
  for (int64_t slot = 0; slot < sequences * slots; ++slot) {
    table_.push_back(-1);
    if (slot % slots * size >= p_.sequences.begin()[slot / slots].keys) continue;
    std::swap(unused.back(), unused.begin()[choose.below(static_cast<int64_t>(unused.size()))]);
    table_.back() = unused.back();
    unused.pop_back();
  }

  const int64_t heads = p_.k.size.groups;
  const auto pooled = [&](const cube& keys) {
    if (how.batch == batching::single) return keys;
    const bool by_head = how.batch == batching::paged_by_head;
    const int64_t rows = by_head                        ? size
                         : how.batch == batching::paged ? pages * size
                                                        : keys.size.rows + 5;
    cube pool = all_of({by_head ? pages * heads : heads, rows, keys.size.cols}, nan);
    for (int64_t s = 0; s < sequences; ++s) {
      const int64_t start = key_starts_.begin()[s];
      for (int64_t j = 0; j < key_counts_.begin()[s]; ++j) {
        const int64_t page = table_.begin()[s * slots + j / size];
        const int64_t row = by_head                        ? j % size
                            : how.batch == batching::paged ? page * size + j % size
                                                           : start + j;
        for (int64_t h = 0; h < heads && keys.size.cols > 0; ++h) {
          std::copy_n(keys.values.begin() +
                          (h * keys.size.rows + start - key_starts_[0] + j) * keys.size.cols,
                      keys.size.cols, &pool.at(by_head ? page * heads + h : h, row, 0));
        }
      }
    }
    return pool;
  };
  k_ = &put(pooled(p_.k), how.types[1], how.orders[1]);
  v_ = &put(pooled(p_.v), how.types[2], how.orders[2]);
  const auto table = sn::rows(table_.data(), sequences, slots);
  if (how.batch == batching::packed) options.batch = sn::packed(query_starts_, key_starts_);
  if (how.batch == batching::paged)
    options.batch = sn::paged(query_starts_, key_counts_, table, size);
  if (how.batch == batching::paged_by_head)
    options.batch = sn::paged_by_head(query_starts_, key_counts_, table, heads);
}

void stored_problem::put_masks(const storage& how) {
  if (p_.bias.is_given()) options.bias = put(p_.bias, how.mask_type, how.mask_order).erased();
  options.bias_scale = p_.bias_scale;
  if (!p_.keep.is_given()) return;
  const shape size = p_.keep.size;
  if (!how.packs_flags || size.groups > 1) {
    options.keep = put(p_.keep, flag, how.mask_order).erased();
    return;
  }
  const int64_t each = (size.cols + 31) / 32;
  words_.resize(static_cast<std::size_t>(size.rows * each));
  for (int64_t row = 0; row < size.rows; ++row) {
    for (int64_t col = 0; col < size.cols; ++col)
      words_.begin()[row * each + col / 32] |= (p_.keep.at(0, row, col) != 0 ? 1U : 0U) << col % 32;
  }
  options.keep = sn::bits(words_, size.rows, size.cols);
}

void stored_problem::put_range() {
  if (p_.range == limits::causal) options.range = sn::causal();
  if (p_.range == limits::causal_from) options.range = sn::causal(sn::per_row(p_.first));
  if (p_.range == limits::window) options.range = sn::window(sn::per_row(p_.first));
  if (p_.range == limits::between)
    options.range = sn::between(sn::per_row(p_.first), sn::per_row(p_.second));
}

void stored_problem::call(const sn::weighting& weights, const sn::executor& threads) {
  sn::attention_options o = options;
  o.executor = threads;
  sn::attention(sn::input_view(q_->erased()), k_->erased(), v_->erased(),
                sn::output_view(out_->erased()), weights, o);
}

std::size_t stored_problem::work_size(const sn::weighting& weights) const {
  return sn::attention_work_size(sn::input_view(q_->erased()), k_->erased(), v_->erased(), weights,
                                 options);
}

result stored_problem::take() {
  if (!out_->gaps_are_intact()) throw std::runtime_error("a byte outside out was written");
  result got{out_->values(), p_.wants_logsumexp ? logsumexp_->values() : reals{}};
  out_->assign(reals(got.out.size(), unwritten));
  if (p_.wants_logsumexp) logsumexp_->assign(reals(got.logsumexp.size(), unwritten));
  return got;
}

std::string fault_in(const result& got, const answer& want, const problem& p, const storage& how) {
  if (const std::string fault = fault_in(got.out, want.out, how.types[3]); !fault.empty())
    return "out" + fault;
  const std::string fault = fault_in(got.logsumexp, want.logsumexp, p.compute);
  return fault.empty() ? "" : "logsumexp" + fault;
}

}  // namespace test::attention
