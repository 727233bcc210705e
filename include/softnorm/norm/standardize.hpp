// The rows of `layer_norm` and `rms_norm`, with or without a residual added first.
#pragma once

#include <softnorm/row/norm_tile.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
bool suits_norm_tiles(const norm_call<T>& call, const addition* add) {
  const index cols = call.x().cols;
  const auto plain = [=](const tensor& array) {
    return !array.present() || has_plain_rows<T>(array, cols);
  };
  return cols > 0 && cols <= task_elements && plain(call.x()) && plain(call.y()) &&
         plain(call.options().weight) && plain(call.options().bias) &&
         (add == nullptr || (plain(add->residual) && plain(add->sum)));
}

template <bool Centred, class T>
void standardize_rows(norm_call<T>& call, double eps, const addition* add = nullptr) {
  call.expect("eps", eps, non_negative<T>);
  if (add != nullptr) {
    call.reads("residual", add->residual);
    call.writes("sum", add->sum);
  }
  const auto standardize = [&](norm_row<T>& row) {
    stored<T> values = row.of(add != nullptr ? add->sum : call.x());
    values.upcoming = row.x.upcoming;
    call.template write_standardized<Centred>(row, values, eps);
  };
  if (suits_norm_tiles(call, add)) {
    return call.each_run([&](index first, index last, const executor* /*split*/) {
      norm_tile<T, Centred>(call, eps, add).run(first, last, [&](place at) {
        call.one_row(at, nullptr, standardize);
      });
    });
  }
  call.each_row([&](norm_row<T>& row) {
    if (add != nullptr)
      map(target<T>(line_of(add->sum, row.at), row.x.size), plus, row.x, row.of(add->residual));
    standardize(row);
  });
}

SOFTNORM_END
