// What a row operator is given beside a panel's whole rows of scores.
#pragma once

#include <softnorm/attention/panel.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
class row_arguments {
 public:
  row_value first;  // the weighting's parameters
  row_value second;
  score_options o{};  // the braces avoid a constructor, which the backends would share

  // Each row is given just its own live part, so its bits do not depend on the rest of the panel.
  SOFTNORM_NOINLINE row_arguments(const panel<T>& rows, matrix<T> z)
      : span_(rounded_out(rows.span, vec<T>::size)), height_(rows.height) {
    const attention_call<T>& call = rows.call;
    const weighting_form& form = call.weighting;
    row_settings* settings = rows.memory.settings;
    for (index nth = 0; nth < height_; ++nth) {
      const query_row<T>& row = rows.memory.rows[nth];
      const interval live =
          call.has_mask && row.keys.size() > 0 ? live_part(z[nth], row.keys) : row.keys;
      const auto own = [&](const row_value& value) {
        return is_given(value) ? rows.value_of(value, row.at) : 0;
      };
      settings[nth] = {static_cast<double>(live.begin - span_.begin),
                       static_cast<double>(live.end - span_.begin), own(call.o.sink),
                       own(form.first), own(form.second)};
    }
    const auto setting = [&](std::size_t offset) {
      return per_row(field_of<double>(row(settings, height_), offset));
    };
    const auto own = [&](const row_value& value, std::size_t offset) {
      return is_given(value) && !is_constant(value) ? setting(offset) : value;
    };
    first = own(form.first, offsetof(row_settings, first));
    second = own(form.second, offsetof(row_settings, second));
    o.range = between(setting(offsetof(row_settings, begin)), setting(offsetof(row_settings, end)));
    o.sink = own(call.o.sink, offsetof(row_settings, sink));
  }

  // The part that the operator sees of a matrix whose columns are the sequence's keys.
  view<T> rows_of(matrix<T> all) const {
    return rows(all[0] + span_.begin, height_, span_.size(), all.pitch);
  }

 private:
  interval span_;
  index height_;
};

SOFTNORM_END
