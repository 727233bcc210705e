#include "any_call.hpp"

#include <cstring>
#include <deque>
#include <sstream>
#include <tuple>

namespace test::c {
namespace {

bool is_among(const std::string& name, const std::string& names) {
  return (" " + names + " ").find(" " + name + " ") != std::string::npos;
}

std::vector<std::string> split(const char* listed) {
  std::istringstream text(listed);
  std::vector<std::string> names;
  for (std::string name; std::getline(text >> std::ws, name, ',');) names.push_back(name);
  return names;
}

void backwards(void* /*pool*/, int64_t count, softnorm_task task, const void* context) {
  while (count-- > 0) task(context, count);
}

}  // namespace

bool is_summed_by_head(const std::string& name) {
  return is_among(name, "dweight dbias dsink dalpha ds db dshift dscale dgain dtop doffset") ||
         is_among(name, "dparameter dsecond_parameter");
}

// Makes each argument from its type and its name.
class arguments {
 public:
  const kernel& chosen;
  softnorm_dtype real_type;
  std::set<std::string> options;
  std::vector<std::string> absent;  // the arrays among the parameters

  std::string making;  // the name of the parameter or option

  arguments(const kernel& called, chooser& choose, const emptiness& empty, folding fold)
      : chosen(called),
        real_type(choose.among<softnorm_dtype>(
            {SOFTNORM_F32, SOFTNORM_F32, SOFTNORM_F64, SOFTNORM_F64, SOFTNORM_BF16})),
        choose_(choose),
        groups_(choose.among<int64_t>({1, 1, 2})),
        rows_(choose.among<int64_t>({1, 1, 2, 4, 18})),
        cols_(choose.among<int64_t>({3, 5, 5, 32, 67})),
        best_(1 + choose.below(3)),
        zero_strides_(empty.zero_strides),
        fold_(fold) {
    if (is_folded()) {
      groups_ = folded_samples * folded_heads;
      rows_ = choose.among<int64_t>({1, 1, 2, 3});
    }
    if (empty.dimension == &shape::groups) groups_ = 0;
    if (empty.dimension == &shape::rows) rows_ = 0;
    if (empty.dimension == &shape::cols) cols_ = 0;
  }

  void make(const std::string& name, double& number) {
    number = is_wild() ? choose_.among<double>({-1, 0, 1e300, 1e-300, HUGE_VAL, std::nan("")})
             : is_among(name, "power head_dim half_steps") ? 2
             : is_among(name, "length")                    ? 64
                                                           : choose_.among<double>({0.5, 1, 1, 2});
  }

  void make(const std::string& name, int64_t& number) {
    number =
        is_wild() ? choose_.among<int64_t>({-1, 0, INT64_MAX, INT64_MIN}) : 1 + choose_.below(3);
    if (name == "count")
      number = std::min<int64_t>(is_wild() ? number : groups_ * rows_, most_rows);
  }

  void make(const std::string& name, std::int32_t& flag_or_enum) {
    flag_or_enum = static_cast<std::int32_t>(is_wild() ? choose_.among<int64_t>({-1, 5, 256})
                                                       : choose_.below(name == "rule" ? 5 : 2));
  }

  void make(const std::string& name, softnorm_value& value) {
    if (is_folded()) return make_for_each_head(name, value);
    double number = 0;
    make(name, number);
    value = softnorm_number(number);
    if (choose_.one_in(4)) {
      const softnorm_array each = filled({1, 1, groups_ * rows_}, SOFTNORM_F64, number);
      value = softnorm_per_row(each.data, SOFTNORM_F64, each.cols - (is_wild() ? 1 : 0));
    }
    if (is_wild()) value.kind = static_cast<std::int32_t>(choose_.below(6));
  }

  void make(const std::string& name, softnorm_range& range) {
    range = softnorm_window_at(softnorm_number(2), softnorm_number(1));
    if (choose_.one_in(2)) make(name, range.second);
    range.kind = static_cast<std::int32_t>(is_wild() ? 3 : 1 + choose_.below(2));
  }

  void make(const std::string& /*name*/, softnorm_executor& threads) {
    threads = !is_folded() && choose_.one_in(4)
                  ? softnorm_team_member(choose_.below(3), 2)
                  : softnorm_pool(choose_.below(4), is_wild() ? nullptr : &backwards, nullptr);
  }

  void make(const std::string& /*name*/, softnorm_states& states) {
    states = {room(most_rows * sizeof(softnorm_double_state)), groups_ * rows_,
              is_wild() ? any_type() : compute_type()};
  }

  void make(const std::string& name, softnorm_norm_schedule& schedule) {
    make(name, schedule.step);
    make(name, schedule.warm_up);
    make(name, schedule.decay);
  }

  void make(const std::string& name, softnorm_sphereface2_parameters& p) {
    for (double* number : {&p.balance, &p.radius, &p.margin, &p.power, &p.bias})
      make(name, *number);
  }

  void make(const std::string& /*name*/, softnorm_batch& batch) {
    auto* starts = static_cast<int64_t*>(room(3 * sizeof(int64_t)));
    starts[1] = choose_.below(is_wild() ? 100 : rows_ + 1);
    starts[2] = rows_;
    const auto list = [&](shape size) {
      return is_wild() ? wild(size, SOFTNORM_I32) : filled(size, SOFTNORM_I32, 1);
    };
    const softnorm_array queries = softnorm_row(starts, SOFTNORM_I64, 3);
    const softnorm_batch forms[] = {
        softnorm_packed(queries, queries),
        softnorm_paged(queries, list({1, 1, 2}), list({1, 2, 2}), choose_.below(3)),
        softnorm_paged_by_head(queries, list({1, 1, 2}), list({1, 2, 2}), choose_.below(3))};
    batch = choose_.among(forms);
    if (is_wild()) batch.kind = static_cast<std::int32_t>(choose_.below(6) - 1);
  }

  void make(const std::string& name, softnorm_weighting& weights) {
    softnorm_value parameter;
    make(name, parameter);
    const auto keep_scores = [](void*, const softnorm_array*, const softnorm_attention_place*) {};
    const softnorm_weighting forms[] = {
        softnorm_weighting_softmax(),
        softnorm_weighting_ssmax(parameter),
        softnorm_weighting_ssmax_biased(parameter, parameter),
        softnorm_weighting_reluformer(parameter),
        softnorm_weighting_entmax(parameter),
        softnorm_weighting_sparse_softmax(parameter),
        softnorm_weighting_custom(is_wild() ? nullptr : +keep_scores, nullptr)};
    weights = is_wild() ? softnorm_weighting{} : choose_.among(forms);
  }

  // A result, or generators.
  template <class T>
  void make(const std::string& /*name*/, T*& pointer) {
    pointer = is_wild() ? nullptr : static_cast<T*>(room(most_rows * sizeof(T)));
  }

  void make(const std::string& name, softnorm_array& array) {
    const auto [size, type] = usual_for(name);
    if (is_folded() && is_of_each_head(name)) return make_for_each_head(name, size, type, array);
    array = is_wild() ? wild(size, type)
                      : filled(size, type, name == "codes" || name == "draws" ? 0.25 : 1);
    if (chosen.parameters[0] == name && real_type != SOFTNORM_F64 && choose_.one_in(8))
      encode(array);
    drop_strides_if_empty(array);
  }

#define FIELD(field) maybe(name, #field, o.field);
#define OPTIONS(type, defaults, fields)                         \
  void make(const std::string& name, const type*& given) {      \
    type& o = *static_cast<type*>(room(sizeof o)) = defaults(); \
    fields given = is_wild() ? nullptr : &o;                    \
    if (given == nullptr && name == "o") options.clear();       \
  }
#define KERNEL(...)
#define TRAINING_KERNEL(...)
#include "tables.inc"
#undef OPTIONS
#undef KERNEL
#undef TRAINING_KERNEL

  std::deque<std::vector<char>> memory;
  std::vector<std::string> owners;  // of each piece of `memory`

 private:
  static constexpr int64_t most_rows = 36;

  bool is_folded() const { return fold_ != folding::none; }
  bool is_wild() { return !is_folded() && choose_.one_in(40); }
  softnorm_dtype any_type() { return static_cast<softnorm_dtype>(choose_.below(17)); }
  softnorm_dtype compute_type() const {
    return real_type == SOFTNORM_F64 ? real_type : softnorm_dtype{SOFTNORM_F32};
  }

  void drop_strides_if_empty(softnorm_array& array) const {
    if (zero_strides_ && (array.groups == 0 || array.rows == 0 || array.cols == 0))
      array.group_stride = array.row_stride = array.col_stride = 0;
  }

  void* room(std::size_t bytes) {
    owners.push_back(making);
    return memory.emplace_back(bytes).data();
  }

  bool is_of_each_head(const std::string& name) const {
    const auto in = [&](const char* part) { return chosen.name.find(part) != std::string::npos; };
    if (name == "logsumexp") return in("inverted");
    if (name == "indices" || name == "values") return in("add_at");
    return is_summed_by_head(name) ||
           is_among(name, "weight bias keep class_weight positives selection_bias alpha offsets") ||
           is_among(name, "active history key_sum mean_value");
  }

  void make_for_each_head(const std::string& name, softnorm_value& value) {
    auto* each = static_cast<double*>(room(static_cast<std::size_t>(groups_) * sizeof(double)));
    for (int64_t head = 0; head < folded_heads; ++head) make(name, each[head]);
    const bool repeats = fold_ == folding::repeating;
    for (int64_t group = folded_heads; group < groups_; ++group)
      each[group] = repeats ? std::nan("") : each[group - folded_heads];
    value = repeats ? softnorm_repeating(each, SOFTNORM_F64, folded_heads)
                    : softnorm_per_group(each, SOFTNORM_F64, groups_);
  }

  // Other values follow the entries that repeat, so a kernel that reads on gets a wrong result.
  void make_for_each_head(const std::string& name, shape size, softnorm_dtype type,
                          softnorm_array& array) {
    const bool is_sum = is_summed_by_head(name);
    const bool is_weight = is_among(name, "weight bias dweight dbias");
    if (is_weight && chosen.parameters[0] != "q") size = {1, 1, cols_};
    array = filled({groups_, size.rows, size.cols}, type, is_sum ? 0 : 1);
    if (fold_ == folding::repeating) {
      array.groups = folded_heads;
      if (is_sum && !is_weight && size.cols == 1)
        array = softnorm_row(array.data, type, folded_heads);
      array = softnorm_repeating_array(array);
      return;
    }
    std::vector<char>& bytes = memory.back();
    const std::size_t period = bytes.size() / folded_samples;
    for (std::size_t i = period; i < bytes.size(); ++i) bytes[i] = bytes[i - period];
  }

  template <class Field>
  void maybe(const std::string& parameter, const std::string& name, Field& field) {
    const bool is_accepted =
        parameter != "o" || std::count(chosen.accepted.begin(), chosen.accepted.end(), name) != 0;
    const bool is_needed = is_accepted && ((name == "work" && chosen.parameters[0] != "q") ||
                                           (parameter != "o" && name != "top"));
    if (is_folded() && !is_accepted) return;
    if (is_needed ? choose_.one_in(8) : !choose_.one_in(is_accepted ? 3 : 30)) return;
    const Field before = field;
    making = name;
    make(name, field);
    if (parameter == "o" && differ(field, before)) options.insert(name);
  }

  template <class Field>
  static bool differ(const Field& a, const Field& b) {
    if constexpr (std::is_same_v<Field, softnorm_array>) {
      return a.type != 0;
    } else if constexpr (std::is_same_v<Field, softnorm_value>) {
      return a.kind != SOFTNORM_ABSENT && (a.kind != b.kind || a.number != b.number);
    } else if constexpr (std::is_arithmetic_v<Field>) {
      return a != b;
    } else {
      return true;
    }
  }

  std::pair<shape, softnorm_dtype> usual_for(const std::string& name) {
    const auto in = [&](const char* part) { return chosen.name.find(part) != std::string::npos; };
    const shape same{groups_, rows_, cols_};
    const shape each_row{groups_, rows_, 1};
    const shape one_row{1, 1, cols_};
    const shape channels{1, 1, rows_};
    const shape best{groups_, rows_, in("sample") ? 1 : best_};
    const auto one_of = [&](std::initializer_list<shape> shapes) {
      return shapes.begin()[choose_.below(static_cast<int64_t>(shapes.size()))];
    };
    if (name == "x" && in("integer")) return {same, SOFTNORM_I16};
    if (name == "y" && in("integer")) return {same, in("softmax") ? SOFTNORM_U8 : SOFTNORM_I32};
    if (is_among(name, "y dy") && (in("cosformer") || in("nalaformer")))
      return {{groups_, rows_, 2 * cols_}, real_type};
    if (chosen.parameters[0] == "q" && is_among(name, "v out dv")) return {same, real_type};
    if (chosen.parameters[0] == "q" && is_among(name, "bias dbias"))
      return {{1, rows_, rows_}, compute_type()};
    if (chosen.parameters[0] == "q" && name == "work") return {{1, 1, 1 << 16}, SOFTNORM_F64};
    if (name == "dy" && in("route")) return {best, real_type};
    if (name == "dy" && (in("logsumexp") || in("entropy"))) return {each_row, real_type};
    if (name == "dtable") return {{1, groups_, 2 * (rows_ + cols_) + 5}, real_type};
    if (is_among(name, "dgain dtop doffset dfactor drate dexponent"))
      return {each_row, compute_type()};
    if (name == "p") return {{1, rows_ + 1, cols_}, real_type};
    if (name == "draft") return {channels, SOFTNORM_I32};
    if (name == "work")
      return {{1, 1, 2048}, in("sinkhorn") ? compute_type() : softnorm_dtype{SOFTNORM_F64}};
    if (name == "state")
      return {{1, in("unified") ? 9 : 4, in("online") ? cols_ : rows_}, compute_type()};
    if (name == "targets") return {each_row, SOFTNORM_I64};
    if (name == "keep" || name == "positives") return {same, SOFTNORM_U8};
    if (name == "offsets" || name == "active") return {one_row, SOFTNORM_I32};
    if (name == "indices" || name == "history") return {best, SOFTNORM_I32};
    if (name == "codes" || name == "draws") return {each_row, SOFTNORM_F64};
    if (is_among(name, "values logprobs probs") || (name == "weights" && !in("update")))
      return {best, real_type};
    if (name == "dalpha" && in("ngpt")) return {same, compute_type()};
    if (is_among(name, "out beta factors logprob losses dsink dalpha ds db dshift"))
      return {each_row, compute_type()};
    if (is_among(name, "dscale dparameter dsecond_parameter")) return {each_row, compute_type()};
    if (name == "logsumexp") return {one_of({each_row, one_row}), compute_type()};
    if (is_among(name, "u dv variance dvariance running_mean running_variance"))
      return {channels, compute_type()};
    if (is_among(name, "mean inv_std"))
      return {one_of({each_row, channels, same, {groups_, 1, 1}}), compute_type()};
    if (is_among(name, "weight bias dweight dbias v"))
      return {one_of({one_row, channels}), compute_type()};
    if (is_among(name, "class_weight scales") || (name == "w" && in("wcdas")))
      return {one_row, compute_type()};
    return {same, real_type};
  }

  // Reals are around `level`, with a special value now and then. Integers are 0 or 1.
  softnorm_array filled(shape size, softnorm_dtype type, double level) {
    const auto count = static_cast<std::size_t>(size.size());
    const auto fill = [&](auto zero, const auto& next) {
      auto* values = static_cast<decltype(zero)*>(room(count * sizeof zero));
      std::generate_n(values, count, [&] { return static_cast<decltype(zero)>(next()); });
      return softnorm_view(values, type, size.groups, size.rows, size.cols);
    };
    const bool is_rough = is_wild();
    const auto number = [&] {
      return is_rough      ? choose_.among<double>({0, -1, 3e38, HUGE_VAL, -HUGE_VAL, std::nan("")})
             : is_folded() ? level * static_cast<double>(1 + choose_.below(64)) / 64
                           : level;
    };
    const auto half = [&] { return sn::bf16(static_cast<float>(number())).bits; };
    const auto flag = [&] { return choose_.below(2); };
    if (type == SOFTNORM_F32) return fill(0.0F, number);
    if (type == SOFTNORM_F64) return fill(0.0, number);
    if (type == SOFTNORM_BF16 || type == SOFTNORM_F16) return fill(std::uint16_t{}, half);
    if (type == SOFTNORM_U64 || type == SOFTNORM_I64) return fill(std::int64_t{}, flag);
    if (type == SOFTNORM_U32 || type == SOFTNORM_I32) return fill(std::int32_t{}, flag);
    if (type == SOFTNORM_U16 || type == SOFTNORM_I16) return fill(std::int16_t{}, flag);
    return fill(std::uint8_t{}, flag);
  }

  // Wrong, or at least unusual, but with no element outside its memory.
  softnorm_array wild(shape size, softnorm_dtype type) {
    const int64_t kind = choose_.below(9);
    if (kind == 0) return {};
    if (kind == 1) size = {choose_.below(3), choose_.below(4), choose_.below(7)};
    softnorm_array array = filled(size,
                                  kind == 2   ? any_type()
                                  : kind == 3 ? softnorm_dtype{SOFTNORM_U32}
                                              : type,
                                  1);
    if (kind == 3)
      array = softnorm_bits(static_cast<const std::uint32_t*>(array.data), size.rows, size.cols);
    if (kind == 4) array.data = nullptr;
    if (kind == 5) array.rows = choose_.among<int64_t>({-1, INT64_MAX, INT64_MIN});
    if (kind == 6) array.col_stride = 0;
    if (kind == 7)
      array = softnorm_channels_last(array.data, type, size.groups, size.rows, size.cols);
    if (kind == 8) encode(array);
    return array;
  }

  void encode(softnorm_array& array) {
    if (array.rows < 0 || array.rows > most_rows) return;
    const shape size{array.groups, array.rows, array.cols};
    const softnorm_array codes = filled(
        size, choose_.among<softnorm_dtype>({SOFTNORM_I8, SOFTNORM_U8, SOFTNORM_F8_E4M3}), 1);
    auto* scales = static_cast<softnorm_array*>(room(sizeof(softnorm_array)));
    *scales = filled({size.groups, size.rows, 1}, SOFTNORM_F32, 1);
    drop_strides_if_empty(*scales);
    const softnorm_array forms[] = {
        softnorm_quantized(codes, 0.5, 0),
        softnorm_quantized_blocks(codes, is_wild() ? nullptr : scales, 0),
        softnorm_auto_scaled(codes, scales),
        softnorm_q8_0(filled(size, SOFTNORM_I16, 1).data, size.rows, size.cols)};
    array = choose_.among(forms);
  }

  chooser& choose_;
  int64_t groups_, rows_, cols_, best_;
  bool zero_strides_;
  folding fold_;
};

namespace {

std::deque<std::vector<char>> memory_before;

template <class Value>
bool is_absent(const Value& value) {
  if constexpr (std::is_same_v<Value, softnorm_array>) return value.type == 0;
  return false;
}

template <class... Parameters>
softnorm_status call_with(softnorm_status (*function)(Parameters...), arguments& from) {
  std::tuple<Parameters...> values;
  std::size_t nth = 0;
  const auto make = [&](auto& value) {
    const std::string& name = from.chosen.parameters[nth++];
    from.making = name;
    from.make(name, value);
    if (is_absent(value)) from.absent.push_back(name);
  };
  std::apply([&](auto&... value) { (make(value), ...); }, values);
  memory_before = from.memory;
  return std::apply(function, values);
}

}  // namespace

const std::vector<kernel>& all_kernels() {
#define OPTIONS(...)
#define KERNEL(name, parameters, accepted)    \
  {#name, split(parameters), split(accepted), \
   [](arguments& from) { return call_with(&name, from); }},
#ifdef WITH_TRAINING
#define TRAINING_KERNEL KERNEL
#else
#define TRAINING_KERNEL(...)
#endif
  static const std::vector<kernel> kernels = {
#include "tables.inc"
  };
  return kernels;
}

outcome call_somehow(const kernel& chosen, chooser& choose, const emptiness& empty, folding fold) {
  arguments made(chosen, choose, empty, fold);
  const softnorm_status status = chosen.call(made);
  outcome result{status == SOFTNORM_OK, made.real_type == SOFTNORM_F64, made.options, ""};
  const std::string message = softnorm_last_error();
  if (!result.succeeded) {
    if (status != SOFTNORM_INVALID_ARGUMENT || message.rfind("softnorm::", 0) != 0)
      result.fault = "unclear: " + message;
    if (made.memory != memory_before) result.fault = "something was written before: " + message;
    return result;
  }
  for (std::size_t nth = 0; nth < made.memory.size() && fold != folding::none; ++nth) {
    if (made.memory[nth] != memory_before[nth]) result.written[made.owners[nth]] = made.memory[nth];
  }
  for (const std::string& name : made.absent) {
    // Indices come third where they go with values.
    const bool is_optional =
        is_among(name, "dsum running_mean running_variance") ||
        (name == "q" && chosen.name == "softnorm_speculative_sample") ||
        (name == "indices" && chosen.parameters[2] == name) ||
        (is_among(name, "weights factors") && chosen.name == "softnorm_softmax_update");
    if (!is_optional) result.fault = name + " was absent, and the call went ahead";
  }
  for (const std::string& option : result.options) {
    if (std::count(chosen.accepted.begin(), chosen.accepted.end(), option) == 0)
      result.fault = "the option " + option + " was taken, though the reference does not list it";
  }
  return result;
}

}  // namespace test::c
