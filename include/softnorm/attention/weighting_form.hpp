// What a weighting is to the kernel: a row operator or the user's function, with its type erased.
#pragma once

#include <softnorm/call/bind.hpp>
#include <softnorm/core/options.hpp>

SOFTNORM_BEGIN_SHARED

/// Tells a custom weighting whose scores it has. Row r of group g is the query `query + r` of the
/// head `head + g`, with queries counted within their sequence.
struct attention_place {
  std::int64_t sequence;
  std::int64_t head;
  std::int64_t query;
  std::int64_t queries;  ///< how many the sequence has
};

namespace detail {

// The weightings that need no whole row of scores, so that keys can pass by a block at a time.
enum class streams_as : std::uint8_t {
  nothing,
  softmax,
  sigmoid,
  // The rest depend on the number of live keys.
  ssmax,
  sigmoid_attention,
  relu_attention,
  reluformer
};

struct weighting_form {
  using row_operator = void (*)(const output_view& z, const row_value& first,
                                const row_value& second, const score_options& o);
  using callback = void (*)(const void* stored, const tensor& z, const attention_place& at);

  const char* name;
  row_value first;  // the row operator's parameters
  row_value second;
  row_operator weigh[2];  // in float and in double
  callback call_back[2];
  alignas(double) unsigned char stored[128];  // the user's function, or its address
  streams_as stream;
  bool has_denominator;  // then it takes a sink, and has a logsumexp
  bool is_softmax;       // by any algorithm, so that its derivative is streamed
};

}  // namespace detail
SOFTNORM_END_SHARED

SOFTNORM_BEGIN_DETAIL

// Converts to whichever of the two a row operator takes.
struct number_or_row_value {
  const row_value& value;

  SOFTNORM_INLINE operator const row_value&() const { return value; }
  SOFTNORM_INLINE operator number() const { return value.detail_constant; }
};

template <class Kernel, class T>
void weigh_in_place(const output& z, [[maybe_unused]] const row_value& first,
                    [[maybe_unused]] const row_value& second, const score_options& o) {
  using parameter = number_or_row_value;
  const auto kernel = entry_point<Kernel, T>();
  if constexpr (std::is_invocable_v<decltype(kernel), output, output, score_options>) {
    kernel(z, z, o);
  } else if constexpr (std::is_invocable_v<decltype(kernel), output, output, parameter,
                                           score_options>) {
    kernel(z, z, parameter{first}, o);
  } else {
    kernel(z, z, parameter{first}, parameter{second}, o);
  }
}

inline weighting_form form_named(const char* name, streams_as stream = streams_as::nothing) {
  return {name, absent, absent, {}, {}, {}, stream, false, false};
}

// `Dependent` keeps a file from compiling the operators of the weightings that it does not use.
template <class Kernel, class Dependent>
weighting_form form_of(const row_value& first = absent, const row_value& second = absent) {
  weighting_form form = form_named(Kernel::name);
  form.first = first;
  form.second = second;
  form.weigh[0] = &weigh_in_place<Kernel, float>;
  form.weigh[1] = &weigh_in_place<Kernel, double>;
  return form;
}

inline weighting_form streamed_as(streams_as stream, weighting_form form) {
  form.stream = stream;
  return form;
}

inline weighting_form with_denominator(weighting_form form) {
  form.has_denominator = true;
  return form;
}

inline weighting_form as_softmax(weighting_form form) {
  form.is_softmax = true;
  return with_denominator(form);
}

template <class Function, class T>
inline constexpr bool weighs = std::is_invocable_v<Function&, view<T>&, attention_place&>;

// `Stored` is the function, or a pointer to it.
template <class Stored, class T>
void call_stored(const void* stored, const tensor& z, const attention_place& place) {
  view<T> scores(reinterpret_cast<T*>(z.data), {z.groups, z.rows, z.cols},
                 {z.group_stride, z.row_stride, 1});
  attention_place at = place;
  if constexpr (std::is_pointer_v<Stored>) {
    (*load_unaligned<Stored>(stored))(scores, at);
  } else {
    (*static_cast<const Stored*>(stored))(scores, at);
  }
}

template <class Stored>
weighting_form form_that_calls(const Stored& f) {
  using function =
      std::conditional_t<std::is_pointer_v<Stored>, std::remove_pointer_t<Stored>, const Stored>;
  static_assert(weighs<function, float> || weighs<function, double>,
                "a custom weighting is called as f(sn::view<float> z, sn::attention_place at)");
  weighting_form form = form_named("custom");
  // NOLINTNEXTLINE(bugprone-sizeof-expression): a function that is referred to is a pointer
  std::memcpy(form.stored, static_cast<const void*>(&f), sizeof(Stored));
  if constexpr (weighs<function, float>) form.call_back[0] = &call_stored<Stored, float>;
  if constexpr (weighs<function, double>) form.call_back[1] = &call_stored<Stored, double>;
  return form;
}

// True if a copy of its bytes in the weighting does all that the function itself would.
template <class Function>
inline constexpr bool is_storable = std::is_trivially_copyable_v<Function> &&
                                    alignof(Function) <= alignof(double) &&
                                    sizeof(Function) <= sizeof(weighting_form::stored) &&
                                    (weighs<const Function, float> ||
                                     weighs<const Function, double>);

SOFTNORM_END
