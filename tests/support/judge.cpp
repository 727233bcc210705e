// Holds an outcome against the oracle. The options are applied here, as the docs define them.
#include <sstream>

#include "scenario.hpp"

namespace test {
namespace {

template <class T>
const T& at(const std::vector<T>& all, int64_t number) {
  return all.at(static_cast<std::size_t>(number));
}

real operand_at(const scenario& s, const reals& values, int64_t number, int64_t col) {
  const shape& size = s.operand_size;
  const int64_t group = number / s.size.rows % size.groups;
  return at(values,
            (group * size.rows + number % s.size.rows % size.rows) * size.cols + col % size.cols);
}

std::pair<int64_t, int64_t> range_at(const scenario& s, int64_t row) {
  const int64_t diagonal = row + s.range_second + 1;
  if (s.range == span::causal) return {0, diagonal};
  if (s.range == span::window) return {diagonal - s.range_first, diagonal};
  if (s.range == span::lengths) return {0, s.range_second};
  if (s.range == span::between) return {s.range_first / 2, s.range_second};
  return {0, s.size.cols};
}

// Nothing if the position is excluded.
std::optional<real> score_at(const scenario& s, int64_t number, int64_t col) {
  const format type = s.compute();
  const real x = at(s.x, number * s.size.cols + col);
  const real bias = s.bias.empty() ? 0 : operand_at(s, s.bias, number, col);
  const auto [begin, end] = range_at(s, number % s.size.rows);
  if (col < begin || col >= end || x == -inf || bias == -inf) return {};
  if (!s.keep.empty() && operand_at(s, s.keep, number, col) == 0) return {};
  real z = type.times(x, type.round(at(s.scales, s.scales.size() == 1 ? 0 : number / s.size.rows)));
  if (s.softcap > 0) z = s.softcap * std::tanh(z / s.softcap);
  if (!s.bias.empty()) z = type.plus(z, type.times(bias, type.round(s.bias_scale)));
  return z == -inf ? -type.largest() : z;  // +inf times a negative scale is still live
}

row row_at(const spec& op, const scenario& s, int64_t number) {
  row r;
  r.number = number;
  r.cols = s.size.cols;
  r.first_col = std::max<int64_t>(range_at(s, number % s.size.rows).first, 0);
  r.width = op.output == width::row ? r.cols : op.output == width::best ? best_width(r.cols) : 1;
  r.eps = s.eps;
  r.compute = s.compute();
  r.output = s.y_type;
  if (!s.sinks.empty()) r.sink = at(s.sinks, number);
  for (int64_t col = 0; col < r.cols; ++col) {
    const std::optional<real> z =
        op.kind == family::scores ? score_at(s, number, col) : at(s.x, number * r.cols + col);
    if (!z && !op.is(writes_excluded)) continue;
    r.z.push_back(z.value_or(-inf));
    r.other.push_back(at(s.other, number * r.cols + col));
    r.columns.push_back(col);
  }
  return r;
}

class comparison {
 public:
  comparison(const spec& op, const scenario& s) : op_(op), s_(s) {}

  verdict result;

  void compare_row(const row& r, const expected& want, const outcome& got) {
    row_ = &r;
    ++result.rows_judged;
    // The oracle's tanh is exact and the kernel's is within 3 ULP, so their scores differ.
    blur_ = s_.softcap > 0 ? 64 * r.compute.epsilon() * (1 + largest_size(r.z)) : 0;
    if (!op_.is(indices_only)) compare_values(want, got);
    for (std::size_t slot = 0; slot < want.indices.size(); ++slot) {
      const int64_t index = at(got.indices, r.number * r.width + static_cast<int64_t>(slot));
      if (index != want.indices[slot])
        fail("index", static_cast<int64_t>(slot), static_cast<real>(index),
             static_cast<real>(want.indices[slot]));
    }
    const auto statistic = [&](const char* name, const reals& all,
                               const std::optional<bounded>& value) {
      if (!all.empty()) compare(name, 0, at(all, r.number), value.value(), r.compute);
    };
    statistic("logsumexp", got.logsumexp, want.logsumexp);
    statistic("mean", got.mean, want.mean);
    statistic("inv_std", got.inv_std, want.inv_std);
  }

 private:
  void compare_values(const expected& want, const outcome& got) {
    const row& r = *row_;
    const real excluded = op_.is(logarithmic) ? -inf : 0;
    std::size_t next = 0;
    for (int64_t col = 0; col < r.width; ++col) {
      const real value = at(got.y, r.number * r.width + col);
      if (op_.output != width::row || (next < r.z.size() && r.columns[next] == col)) {
        compare("y", col, value, weighted(want.y.at(next++), col, value), s_.y_type);
      } else if (value != excluded || std::signbit(value) != std::signbit(excluded)) {
        fail("excluded y", col, value, excluded);
      }
    }
  }

  bounded weighted(bounded y, int64_t col, real got) const {
    if (op_.kind == family::scores) return y;
    const format type = s_.compute();
    // A value beyond the type's range is infinite, even if its weight would bring it back.
    if (std::abs(y.value) > 1.001L * type.largest() && std::isinf(got))
      y.value = std::copysign(inf, y.value);
    if (!s_.weight.empty()) {
      const real weight = type.plus(operand_at(s_, s_.weight, row_->number, col), s_.weight_offset);
      // A bound in ULP may double when the value moves to the top of its binade.
      if (!op_.is(bound_covers_weight)) y.ulps = 2 * y.ulps + 2;
      y = {y.value * weight, y.ulps,
           (y.absolute + (std::abs(y.value) < type.least_normal() ? type.least_normal() : 0)) *
               std::abs(weight)};
    }
    if (s_.bias.empty()) return y;
    return {y.value + operand_at(s_, s_.bias, row_->number, col), 1,
            y.absolute + y.ulps * type.ulp(y.value)};
  }

  void compare(const char* name, int64_t col, real got, const bounded& want, format stored) {
    const format type = s_.compute();
    if (std::isnan(want.value) || std::isnan(got) || std::isinf(want.value)) {
      if (got != want.value && !(std::isnan(got) && std::isnan(want.value)))
        fail(name, col, got, want.value);
      return;
    }
    real allowed =
        want.ulps * type.ulp(want.value) + want.absolute + blur_ * (1 + std::abs(want.value));
    if (std::abs(want.value) < type.least_normal())
      allowed = std::max(allowed, type.least_normal());
    if (stored != type) allowed += stored.ulp(want.value) / 2 + stored.ulp(got) / 64;
    if (std::isinf(got) && got * want.value > 0 &&
        std::abs(want.value) + allowed >= stored.largest())
      return;
    const real error = std::abs(got - want.value);
    if (error > allowed) return fail(name, col, got, want.value, allowed);
    if (std::abs(want.value) < type.least_normal() || allowed == 0) return;
    result.worst_ulps = std::max(result.worst_ulps, error / stored.ulp(want.value));
    result.worst_share = std::max(result.worst_share, error / allowed);
  }

  void fail(const char* name, int64_t col, real got, real want, real allowed = 0) {
    if (!result.fault.empty()) return;
    std::ostringstream text;
    text.precision(18);
    text << op_.name << ": " << name << " at row " << row_->number << ", column " << col << " is "
         << got << ", not " << want;
    text.precision(9);
    text << " +- " << allowed << "; " << s_.describe() << "; z =";
    for (std::size_t i = 0; i < std::min<std::size_t>(row_->z.size(), 8); ++i)
      text << ' ' << row_->z[i];
    result.fault = text.str();
  }

  const spec& op_;
  const scenario& s_;
  const row* row_ = nullptr;
  real blur_ = 0;
};

}  // namespace

verdict judge(const spec& op, const scenario& s, const outcome& got) {
  if (!got.fault.empty()) return {op.name + ": " + got.fault + "; " + s.describe()};
  comparison all(op, s);
  for (int64_t group = 0; group < s.size.groups && s.size.rows > 0; ++group) {
    std::vector<row> rows;
    for (int64_t r = 0; r < s.size.rows; ++r)
      rows.push_back(row_at(op, s, group * s.size.rows + r));
    const std::vector<expected> wanted = op.oracle(rows);
    for (std::size_t r = 0; r < rows.size(); ++r) {
      if (!wanted[r].too_close) all.compare_row(rows[r], wanted[r], got);
    }
  }
  return all.result;
}

}  // namespace test
