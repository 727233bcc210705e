// Turns the C interface's arguments into those of C++, and an exception into a status. `name` is
// always that of the parameter or field, for a message.
#pragma once

#include <softnorm/c/attention.h>

#include <softnorm/attention/options.hpp>
#include <softnorm/attention/weighting.hpp>
#include <softnorm/sampling/philox.hpp>
#include <softnorm/softmax/state.hpp>

// An array brings its own, so that a program without 8-bit arrays links none of their code.
struct softnorm_codec {
  softnorm::output_view (*view_of)(const char* kernel, const char* name,
                                   const softnorm_array& array);
};

// Likewise, so that a program links only the row operators of the weightings that it makes.
struct softnorm_weighting_kind {
  softnorm::weighting (*convert)(const char* kernel, const softnorm_weighting& given);
};

namespace softnorm::detail::c {

// For fields that were set by hand, and that the `kind` beside them would leave unread.
[[noreturn]] void fail_to_match(const char* kernel, const char* name, const char* makers);

output_view plain_array(const char* kernel, const char* name, const softnorm_array& array);
output_view array(const char* kernel, const char* name, const softnorm_array& array);
operand_view operand(const char* kernel, const char* name, const softnorm_array& given);
row_value value(const char* kernel, const char* name, const softnorm_value& value);
softnorm::range range(const char* kernel, const char* name, const softnorm_range& columns);
softnorm::executor threads(const char* kernel, const char* name, const softnorm_executor& threads);
states_view states(const char* kernel, const char* name, const softnorm_states& states);
softnorm::batch sequences(const char* kernel, const char* name, const softnorm_batch& given);
softnorm_value in_c(const row_value& constant_or_absent);

inline softnorm::weighting weights(const char* kernel, const char* name,
                                   const softnorm_weighting& given) {
  if (given.kind == nullptr) fail_to_match(kernel, name, "softnorm_weighting_softmax or its like");
  return given.kind->convert(kernel, given);
}

// Runs `work`, and keeps the message of what it throws for `softnorm_last_error`.
softnorm_status status_of(function_ref<void()> work);

// The array that sets the compute type.
template <class T>
computed_in<T> leading(const char* kernel, const char* name, const softnorm_array& given) {
  if ((given.type == SOFTNORM_F64) == is_float<T>)
    fail(kernel, "%s is not computed in %s", name, is_float<T> ? "float" : "double");
  return {array(kernel, name, given)};
}

template <class T>
T& target_of(const char* kernel, const char* name, T* pointer) {
  if (pointer == nullptr) fail(kernel, "%s is a null pointer", name);
  return *pointer;
}

static_assert(sizeof(softnorm_rng) == sizeof(rng));

inline rng& generator(const char* kernel, const char* name, softnorm_rng* given) {
  return reinterpret_cast<rng&>(target_of(kernel, name, given));
}

inline view<rng> generators(softnorm_rng* first, index count) {
  return row(reinterpret_cast<rng*>(first), count);
}

template <class Enum>
Enum choice(const char* kernel, const char* name, std::int32_t given, std::int32_t count) {
  if (given < 0 || given >= count)
    fail(kernel, "%s must be from 0 to %d, but is %d", name, count - 1, given);
  return static_cast<Enum>(given);
}

// A caller that was compiled with an earlier release has fewer fields, and the rest keep their
// defaults. A later release's fields cannot be honoured, so they are refused.
void copy_earlier(const char* kernel, const char* maker, const void* given, std::size_t size,
                  void* to, std::size_t known);

template <class Options>
const Options& completed(const char* kernel, const char* maker, const Options* given, Options& room,
                         void (*set_defaults)(Options*, std::size_t)) {
  if (given->struct_size == sizeof room) return *given;
  set_defaults(&room, sizeof room);
  copy_earlier(kernel, maker, given, given->struct_size, &room, sizeof room);
  return room;
}

// Writes no more than the caller's `size` bytes.
void copy_defaults(const void* defaults, std::size_t known, void* to, std::size_t size);

}  // namespace softnorm::detail::c
