// The C interface's functions that write no row: states, position biases and the size of `work`.
#include <softnorm/c/library.hpp>
#include <softnorm/softmax/position_bias.hpp>
#include <softnorm/training/column_sums.hpp>

namespace softnorm::detail::c {
namespace {

template <class T, class State>
softnorm_status merge_into(State* state, const State& other, T* factor, T* other_factor) {
  return status_of([&] {
    State& first = target_of("merge", "state", state);
    const merged_states<T> both = merge<T>({first.max, first.sum}, {other.max, other.sum});
    first = {both.state.max, both.state.sum};
    if (factor != nullptr) *factor = both.first_factor;
    if (other_factor != nullptr) *other_factor = both.second_factor;
  });
}

template <class T, class State>
softnorm_status logsumexp_of(const State& state, T* result) {
  return status_of([&] {
    target_of("logsumexp", "result", result) = softmax_state<T>(state.max, state.sum).logsumexp();
  });
}

}  // namespace
}  // namespace softnorm::detail::c

namespace c = softnorm::detail::c;

softnorm_status softnorm_merge_float_state(softnorm_float_state* state, softnorm_float_state other,
                                           float* factor, float* other_factor) {
  return c::merge_into(state, other, factor, other_factor);
}

softnorm_status softnorm_merge_double_state(softnorm_double_state* state,
                                            softnorm_double_state other, double* factor,
                                            double* other_factor) {
  return c::merge_into(state, other, factor, other_factor);
}

softnorm_status softnorm_float_state_logsumexp(softnorm_float_state state, float* result) {
  return c::logsumexp_of(state, result);
}

softnorm_status softnorm_double_state_logsumexp(softnorm_double_state state, double* result) {
  return c::logsumexp_of(state, result);
}

softnorm_status softnorm_by_distance(softnorm_array table, int64_t queries, int64_t keys,
                                     int64_t offset, softnorm_array* bias) {
  return c::status_of([&] {
    constexpr const char* name = "by_distance";
    if (table.codec != nullptr) softnorm::detail::fail(name, "table must be a plain array");
    const softnorm::any_view laid =
        softnorm::by_distance(c::operand(name, "table", table), queries, keys, offset);
    c::target_of(name, "bias", bias) = {laid.data,         table.type,      0,
                                        laid.groups,       laid.rows,       laid.cols,
                                        laid.group_stride, laid.row_stride, laid.col_stride,
                                        nullptr,           nullptr,         0};
  });
}

softnorm_status softnorm_work_size(softnorm_array x, size_t* size) {
  return c::status_of([&] {
    c::target_of("work_size", "size", size) = softnorm::work_size(c::array("work_size", "x", x));
  });
}
