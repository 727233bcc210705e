// Holds an outcome against the oracle. The options are applied here, as the docs define them.
#include <sstream>

#include "scenario.hpp"

namespace test {
namespace {

template <class T>
const T& at(const std::vector<T>& all, int64_t number) {
  return all.at(static_cast<std::size_t>(number));
}

real operand_at(const scenario& s, const operand& input, int64_t number, int64_t col) {
  return input.at(number / s.size.rows, number % s.size.rows, col);
}

std::pair<int64_t, int64_t> range_at(const scenario& s, int64_t row) {
  const int64_t diagonal = row + s.range_second + 1;
  if (s.range == span::causal) return {0, diagonal};
  if (s.range == span::window) return {diagonal - s.range_first, diagonal};
  if (s.range == span::lengths) return {0, s.range_second};
  if (s.range == span::between) return {s.range_first / 2, s.range_second};
  return {0, s.size.cols};
}

real scaled_at(const scenario& s, int64_t number, int64_t col) {
  const format type = s.compute();
  return type.times(at(s.x, number * s.size.cols + col),
                    type.round(at(s.scales, s.scales.size() == 1 ? 0 : number / s.size.rows)));
}

// The scores after a soft cap, as the library has them: the logsumexp of one score is that score.
// They are held to their own bound, and then no operator needs slack for them.
template <class T>
reals capped_scores(const scenario& s) {
  const std::vector<T> x(s.x.begin(), s.x.end());
  std::vector<T> z(x.size());
  sn::score_options o;
  o.scale = s.scales.size() == 1 ? sn::row_value(s.scales[0]) : sn::per_group(s.scales);
  o.softcap = s.softcap;
  sn::logsumexp(sn::view(x.data(), {s.size.groups, s.size.rows * s.size.cols, 1}), z, o);
  return {z.begin(), z.end()};
}

// Nothing if the position is excluded.
std::optional<real> score_at(const spec& op, const scenario& s, const reals& capped, int64_t number,
                             int64_t col) {
  const format type = s.compute();
  const int64_t element = number * s.size.cols + col;
  const real bias = s.bias.present() ? operand_at(s, s.bias, number, col) : 0;
  const auto [begin, end] = range_at(s, number % s.size.rows);
  if (col < begin || col >= end || at(s.x, element) == -inf || bias == -inf) return {};
  if (s.keep.present() && operand_at(s, s.keep, number, col) == 0) return {};
  real z = s.softcap > 0 ? at(capped, element) : scaled_at(s, number, col);
  if (s.bias.present()) z = type.plus(z, type.times(bias, type.round(s.bias_scale)));
  return op.is(saturates) && std::isfinite(z) ? std::clamp(z, -type.largest(), type.largest()) : z;
}

row row_at(const spec& op, const scenario& s, const reals& capped, int64_t number) {
  row r;
  r.number = number;
  r.cols = s.size.cols;
  r.first_col = std::max<int64_t>(range_at(s, number % s.size.rows).first, 0);
  r.width = width_of(op.output, r.cols);
  r.eps = s.eps;
  r.extreme = s.extreme;
  r.compute = s.compute();
  r.sum_type = s.sum_type;
  if (!s.sinks.empty()) r.sink = at(s.sinks, number);
  if (op.is(has_state)) r.earlier_top = at(s.earlier_tops, number);
  for (int64_t col = 0; col < r.cols; ++col) {
    const std::optional<real> z = op.kind == family::scores ? score_at(op, s, capped, number, col)
                                                            : at(s.x, number * r.cols + col);
    if (!z && !op.is(writes_excluded)) continue;
    // +inf times a negative scale is still live.
    r.floored.push_back(op.kind == family::scores && z == -inf);
    r.z.push_back(r.floored.back() ? -r.compute.largest() : z.value_or(-inf));
    r.columns.push_back(col);
    if (!op.is(reads_more)) continue;
    r.other.push_back(operand_at(s, s.other, number, col));
    r.third.push_back(operand_at(s, s.third, number, col));
    for (int bank = 0; bank < 2 && op.is(has_banks); ++bank)
      r.active[bank].push_back(operand_at(s, s.active[bank], number, col));
  }
  return r;
}

class comparison {
 public:
  comparison(const spec& op, const scenario& s) : op_(op), s_(s) {}

  verdict result;

  void compare_capped(const row& r, const reals& capped) {
    row_ = &r;
    for (const int64_t col : r.columns) {
      if (at(s_.x, r.number * r.cols + col) == -inf) continue;
      const real z = at(capped, r.number * r.cols + col);
      const real exact = s_.softcap * std::tanh(scaled_at(s_, r.number, col) / s_.softcap);
      compare("the capped score", col, z, {exact, 8}, r.compute);
      if (std::abs(z) > r.compute.round(s_.softcap)) fail("the capped score", col, z, exact);
    }
  }

  void compare_row(const row& r, const expected& want, const outcome& got) {
    row_ = &r;
    ++result.rows_judged;
    if (!op_.is(indices_only)) compare_values(want, got);
    if (op_.is(has_indices)) compare_indices(want, got);
    for (int64_t col = 0; col < r.cols && op_.is(writes_sum); ++col) {
      const real value = at(got.sum, r.number * r.cols + col);
      if (!same_bits({value}, {at(want.sum, col)})) fail("sum", col, value, at(want.sum, col));
    }
    const auto statistic = [&](const char* name, const reals& all,
                               const std::optional<bounded>& value) {
      if (!all.empty()) compare(name, 0, at(all, r.number), value.value(), r.compute);
    };
    statistic("logsumexp", got.logsumexp, want.logsumexp);
    statistic("mean", got.mean, want.mean);
    statistic("inv_std", got.inv_std, want.inv_std);
    statistic("the factor", got.factor, want.factor);
    statistic("the state's max", got.top, want.top);
    statistic("the state's sum or the code", got.carried, want.carried);
  }

 private:
  // Each run of tied slots must hold that run's indices, in any order and none twice.
  void compare_indices(const expected& want, const outcome& got) {
    const auto slots = got.indices.begin() + row_->number * row_->width;
    for (int64_t first = 0, last = 0; first < row_->width; first = ++last) {
      while (last < static_cast<int64_t>(want.tied.size()) && want.tied.begin()[last]) ++last;
      std::vector<int64_t> allowed(want.indices.begin() + first, want.indices.begin() + last + 1);
      std::vector<int64_t> found(slots + first, slots + std::min(last + 1, row_->width));
      std::sort(allowed.begin(), allowed.end());
      std::sort(found.begin(), found.end());
      if (!std::includes(allowed.begin(), allowed.end(), found.begin(), found.end())) {
        fail("index", first, static_cast<real>(slots[first]),
             static_cast<real>(at(want.indices, first)));
      }
    }
  }

  void compare_values(const expected& want, const outcome& got) {
    const row& r = *row_;
    const real excluded = op_.is(logarithmic) ? -inf : 0;
    std::size_t next = 0;
    for (int64_t col = 0; col < r.width; ++col) {
      const real value = at(got.y, r.number * r.width + col);
      if (op_.output != width::row || (next < r.z.size() && r.columns[next] == col)) {
        const bounded y = weighted(want.y.at(next++), col, value);
        compare("y", col, value,
                op_.activation ? op_.activation(r, static_cast<std::size_t>(col), y) : y,
                s_.y_type);
      } else if (value != excluded || std::signbit(value) != std::signbit(excluded)) {
        fail("excluded y", col, value, excluded);
      }
    }
    if (want.total && s_.y_type == r.compute) {
      const auto y = got.y.begin() + r.number * r.width;
      compare("the sum of y", 0, sum(reals(y, y + r.width)), *want.total, r.compute);
    }
  }

  bounded weighted(bounded y, int64_t col, real got) const {
    if (op_.kind == family::scores || op_.is(unweighted)) return y;
    const format type = s_.compute();
    // A value beyond the type's range is infinite or 0, even if its weight would bring it back.
    const bool limited = !op_.is(folds_weight);
    if (limited && std::abs(y.value) + error_of(y, type) > type.largest() && !std::isfinite(got))
      y.value = std::copysign(inf, y.value);
    if (s_.weight.present()) {
      if (limited && std::abs(y.value) < type.least_normal()) y.absolute += type.least_normal();
      const real weight = type.plus(operand_at(s_, s_.weight, row_->number, col), s_.weight_offset);
      // A bound in ULP may double when the value moves to the top of its binade.
      if (!op_.is(bound_covers_weight)) y.ulps = 2 * y.ulps + 2;
      y = {y.value * weight, y.ulps, y.absolute * std::abs(weight)};
    }
    if (!s_.bias.present()) return y;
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
    real allowed = error_of(want, type);
    if (std::abs(want.value) < type.least_normal())
      allowed = std::max(allowed, type.least_normal());
    if (stored != type) allowed += stored.ulp(want.value) / 2 + stored.ulp(got) / 64;
    if (std::isinf(got) && (got > 0 ? want.value : -want.value) + allowed >= stored.largest())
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
};

}  // namespace

verdict judge(const spec& op, const scenario& s, const outcome& got) {
  if (!got.fault.empty()) return {op.name + ": " + got.fault + "; " + s.describe()};
  if (s.x_type == f64 && !judges_double) return {};
  if (op.is(mask_only) &&
      (s.scales != std::vector<double>{1} || s.softcap > 0 || s.bias.present())) {
    scenario masked = s;
    masked.scales = {1};
    masked.softcap = 0;
    masked.bias = {};
    return judge(op, masked, got);
  }
  reals capped;
  if (s.softcap > 0) capped = s.x_type == f64 ? capped_scores<double>(s) : capped_scores<float>(s);
  comparison all(op, s);
  for (int64_t group = 0; group < s.size.groups && s.size.rows > 0; ++group) {
    std::vector<row> rows;
    for (int64_t r = 0; r < s.size.rows; ++r)
      rows.push_back(row_at(op, s, capped, group * s.size.rows + r));
    const std::vector<expected> wanted = op.oracle(rows);
    for (std::size_t r = 0; r < rows.size(); ++r) {
      if (s.softcap > 0) all.compare_capped(rows[r], capped);
      if (wanted[r].too_close) {
        ++all.result.rows_declined;
      } else {
        all.compare_row(rows[r], wanted[r], got);
      }
    }
  }
  return all.result;
}

}  // namespace test
