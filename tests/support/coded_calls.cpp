#include "coded_calls.hpp"

namespace test {

bool takes_codes_as_x(const spec& op) {
  return op.kind != family::channels && !op.is(edits) && op.name != "speculative_sample";
}

bool takes_codes_as_y(const spec& op) {
  return takes_codes_as_x(op) && op.output == width::row && !op.is(indices_only);
}

spec on_views(spec op, const coded_array* x, const coded_array* y) {
  const auto view = [](const coded_array* codes) {
    return codes != nullptr ? std::optional(codes->view()) : std::nullopt;
  };
  op.call = [call = op.call, in = view(x), out = view(y)](arguments& a) {
    if (in) a.x = *in;
    if (out) a.y = *out;
    call(a);
  };
  return op;
}

scenario any_in_float(const spec& op, chooser& choose) {
  const int64_t lengths[] = {32, 64, 96, 4096, 4160, 8500, 17024};
  scenario s = plain(op, {1, 2, choose.among(lengths)});
  if (choose.one_in(4)) {
    s.range = op.is(no_range) || choose.one_in(2) ? span::whole : span::between;
    s.range_first = choose.below(s.size.cols);
    s.range_second = choose.below(s.size.cols);
    s.threads = 1 + static_cast<int>(choose.below(3));
    return s;
  }
  do {
    s = arbitrary(op, choose, 700);
  } while (s.x_type == f64);
  s.x_type = s.y_type = f32;
  s.in_place = false;
  return s;
}

static coded_array any_codes(const scenario& s, layout order, real reach, chooser& choose,
                             std::string& description) {
  const coding how = any_coding(s.size.cols, choose);
  description = how.describe() + "; " + s.describe();
  return {how, s.size, order, reach, choose};
}

std::string read_as_codes(const spec& op, scenario& s, chooser& choose, std::string& description,
                          const watcher& watch) {
  const coded_array x = any_codes(s, s.x_layout, 9, choose, description);
  s.x = x.values();
  const outcome got = run(on_views(op, &x, nullptr), s, watch);
  return same_bits(x.values(), s.x) ? judge(op, s, got).fault : "x was changed";
}

std::string write_as_codes(const spec& op, scenario& s, chooser& choose, std::string& description,
                           const watcher& watch) {
  outcome wanted = run(op, s);
  const real reach = std::clamp<real>(largest_size(wanted.y), 1e-20, 1e20);
  const coded_array y = any_codes(s, s.y_layout, reach, choose, description);
  const outcome got = run(on_views(op, nullptr, &y), s, watch);
  const std::string fault = y.fault_as_output(wanted.y);
  wanted.y = got.y;
  return same_bits(got, wanted) ? fault : "another output differs";
}

std::string overwrite_codes(const spec& op, scenario& s, chooser& choose, std::string& description,
                            const watcher& watch) {
  const coded_array both = any_codes(s, s.x_layout, 3, choose, description);
  s.x = both.values();
  const outcome wanted = run(op, s);
  run(on_views(op, &both, &both), s, watch);
  return both.fault_as_output(wanted.y);
}

}  // namespace test
