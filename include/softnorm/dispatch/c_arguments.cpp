// The C interface's makers of arguments, their checks, and its last error.
#include <softnorm/c/library.hpp>

#define SOFTNORM_DENSE_MAKER
#include <softnorm/c/dense.h>

#ifdef __GLIBCXX__
#include <cxxabi.h>
#endif

namespace softnorm::detail::c {
namespace {

thread_local char last_error[message_size];

constexpr bool names(softnorm_dtype in_c, dtype in_cpp) { return in_c == static_cast<int>(in_cpp); }

static_assert(names(SOFTNORM_F32, dtype::f32) && names(SOFTNORM_BF16, dtype::bf16) &&
              names(SOFTNORM_U8, dtype::u8) && names(SOFTNORM_I8, dtype::i8) &&
              names(SOFTNORM_BOOL, dtype::boolean) && names(SOFTNORM_F8_E5M2, dtype::f8_e5m2));
static_assert(sizeof(softnorm_float_state) == sizeof(softmax_state<float>) &&
              sizeof(softnorm_double_state) == sizeof(softmax_state<double>));

element element_named(const char* kernel, const char* name, softnorm_dtype type) {
  if (type < SOFTNORM_F32 || type > SOFTNORM_F8_E5M2)
    fail(kernel, "the type of %s is %d, which is no softnorm_dtype", name, type);
  return static_cast<element>(type);
}

output_view view_of_bits(const char* kernel, const char* name, const softnorm_array& words) {
  if (words.groups != 1 || (words.col_stride != 1 && words.rows != 0 && words.cols != 0))
    fail(kernel, "%s is packed bits, which have one group and adjacent words", name);
  return output_view(packed_rows(words.data, words.rows, words.cols, words.row_stride));
}

constexpr softnorm_codec packed_bits{&view_of_bits};

output_view view_of_repeating(const char* kernel, const char* name, const softnorm_array& entries) {
  output_view all = plain_array(kernel, name, entries);
  all.repeats = all.groups > 0;
  return all;
}

constexpr softnorm_codec repeating_entries{&view_of_repeating};

void run_task(const void* work, index number) { (*static_cast<const task*>(work))(number); }

softnorm_status record_failure(softnorm_status status, const char* message) {
  std::snprintf(last_error, sizeof last_error, "%s", message);
  return status;
}

}  // namespace

void fail_to_match(const char* kernel, const char* name, const char* makers) {
  fail(kernel, "the fields of %s do not go together: make it with %s", name, makers);
}

softnorm_status status_of(function_ref<void()> work) {
  try {
    work();
    return SOFTNORM_OK;
  } catch (const error& misuse) {
    return record_failure(SOFTNORM_INVALID_ARGUMENT, misuse.what());
  } catch (const std::exception& failure) {  // from a C++ host's pool, or no memory for a message
    return record_failure(SOFTNORM_FAILED, failure.what());
#ifdef __GLIBCXX__
  } catch (const abi::__forced_unwind&) {  // pthread_cancel, which aborts if it is stopped
    throw;
#endif
  } catch (...) {
    return record_failure(SOFTNORM_FAILED, "softnorm: the executor threw an exception");
  }
}

output_view plain_array(const char* kernel, const char* name, const softnorm_array& array) {
  if (array.type == 0 && array.data == nullptr) return {};
  return output_view(tensor(array.data, element_named(kernel, name, array.type), array));
}

output_view array(const char* kernel, const char* name, const softnorm_array& array) {
  return array.codec == nullptr ? plain_array(kernel, name, array)
                                : array.codec->view_of(kernel, name, array);
}

operand_view operand(const char* kernel, const char* name, const softnorm_array& given) {
  return static_cast<const tensor&>(array(kernel, name, given));
}

row_value value(const char* kernel, const char* name, const softnorm_value& value) {
  if (value.kind == SOFTNORM_NUMBER && value.data == nullptr) return value.number;
  if (value.kind == SOFTNORM_ABSENT && value.number == 0 && value.data == nullptr) return {};
  if (value.kind < SOFTNORM_PER_ROW || value.kind > SOFTNORM_REPEATING || value.number != 0)
    fail_to_match(kernel, name, "softnorm_number, softnorm_per_row or their like");
  const tensor values(value.data, element_named(kernel, name, value.type),
                      view<char>(nullptr, {1, 1, value.count}, {0, 0, value.stride}));
  if (value.kind == SOFTNORM_REPEATING) return repeating(values);
  return value.kind == SOFTNORM_PER_ROW ? per_row(values) : per_group(values);
}

softnorm_value in_c(const row_value& constant_or_absent) {
  return is_given(constant_or_absent) ? softnorm_number(constant_or_absent.detail_constant)
                                      : softnorm_value{};
}

softnorm::range range(const char* kernel, const char* name, const softnorm_range& columns) {
  const row_value first = value(kernel, name, columns.first);
  const row_value second = value(kernel, name, columns.second);
  if (columns.kind == SOFTNORM_WHOLE_ROW && !is_given(first) && !is_given(second)) return {};
  if (columns.kind != SOFTNORM_CAUSAL && columns.kind != SOFTNORM_BETWEEN)
    fail_to_match(kernel, name, "softnorm_causal, softnorm_between or their like");
  return range_of(columns.kind == SOFTNORM_CAUSAL ? range_kind::causal : range_kind::between, first,
                  second);
}

softnorm::executor threads(const char* kernel, const char* name, const softnorm_executor& threads) {
  if (threads.kind == SOFTNORM_THIS_THREAD && threads.workers == 0 && threads.run == nullptr)
    return {};
  if (threads.kind == SOFTNORM_TEAM) return team_member(threads.member, threads.workers);
  if (threads.kind != SOFTNORM_POOL)
    fail_to_match(kernel, name, "softnorm_pool or softnorm_team_member");
  if (threads.run == nullptr) fail(kernel, "the run of %s is a null pointer", name);
  return {threads.workers, [run = threads.run, pool = threads.pool](index count, task work) {
            run(pool, count, &run_task, &work);
          }};
}

states_view states(const char* kernel, const char* name, const softnorm_states& states) {
  if (states.type == SOFTNORM_F32)
    return row(static_cast<softmax_state<float>*>(states.data), states.count);
  if (states.type != SOFTNORM_F64)
    fail(kernel, "%s must come from softnorm_float_states or softnorm_double_states", name);
  return row(static_cast<softmax_state<double>*>(states.data), states.count);
}

void copy_earlier(const char* kernel, const char* maker, const void* given, std::size_t size,
                  void* to, std::size_t known) {
  if (size > known || size <= sizeof size || size % sizeof size != 0) {
    fail(
        kernel,
        "struct_size is %lld, but must be %lld or that of an earlier release: start from %s(), and "
        "link a library that is as new as the header",
        printable(static_cast<index>(size)), printable(static_cast<index>(known)), maker);
  }
  std::memcpy(to, given, size);
}

void copy_defaults(const void* defaults, std::size_t known, void* to, std::size_t size) {
  if (to == nullptr) return;
  std::memcpy(to, defaults, at_most(size, known));
  if (size > known) std::memset(static_cast<char*>(to) + known, 0, size - known);
}

}  // namespace softnorm::detail::c

const char* softnorm_last_error() { return softnorm::detail::c::last_error; }

const char* softnorm_backend() {
  const char* name = nullptr;
  softnorm::detail::c::status_of([&] { name = softnorm::backend(); });
  return name;
}

softnorm_array softnorm_bits(const uint32_t* words, int64_t rows, int64_t cols) {
  softnorm_array flags = softnorm_rows(words, SOFTNORM_U32, rows, cols);
  flags.row_stride = softnorm::detail::words_for(cols);
  flags.codec = &softnorm::detail::c::packed_bits;
  return flags;
}

softnorm_value softnorm_number(double number) {
  return {SOFTNORM_NUMBER, 0, number, nullptr, 0, 0};
}

softnorm_value softnorm_per_row(const void* data, softnorm_dtype type, int64_t count) {
  return {SOFTNORM_PER_ROW, type, 0, data, count, 1};
}

softnorm_value softnorm_per_group(const void* data, softnorm_dtype type, int64_t count) {
  return {SOFTNORM_PER_GROUP, type, 0, data, count, 1};
}

softnorm_value softnorm_repeating(const void* data, softnorm_dtype type, int64_t count) {
  return {SOFTNORM_REPEATING, type, 0, data, count, 1};
}

// Packed bits have one group, which serves all as it is, and no operand is an 8-bit view.
softnorm_array softnorm_repeating_array(softnorm_array entries) {
  if (entries.codec == nullptr) entries.codec = &softnorm::detail::c::repeating_entries;
  return entries;
}

softnorm_range softnorm_causal() { return {SOFTNORM_CAUSAL, {}, {}}; }
softnorm_range softnorm_causal_at(softnorm_value offset) { return {SOFTNORM_CAUSAL, {}, offset}; }
softnorm_range softnorm_window(softnorm_value size) { return {SOFTNORM_CAUSAL, size, {}}; }

softnorm_range softnorm_window_at(softnorm_value size, softnorm_value offset) {
  return {SOFTNORM_CAUSAL, size, offset};
}

softnorm_range softnorm_lengths(softnorm_value count) {
  return {SOFTNORM_BETWEEN, softnorm_number(0), count};
}

softnorm_range softnorm_between(softnorm_value begin, softnorm_value end) {
  return {SOFTNORM_BETWEEN, begin, end};
}

softnorm_executor softnorm_pool(int64_t workers, softnorm_parallel_for run, void* pool) {
  return {SOFTNORM_POOL, workers, 0, run, pool};
}

softnorm_executor softnorm_team_member(int64_t ith, int64_t nth) {
  return {SOFTNORM_TEAM, nth, ith, nullptr, nullptr};
}

softnorm_states softnorm_float_states(softnorm_float_state* states, int64_t count) {
  return {states, count, SOFTNORM_F32};
}

softnorm_states softnorm_double_states(softnorm_double_state* states, int64_t count) {
  return {states, count, SOFTNORM_F64};
}
