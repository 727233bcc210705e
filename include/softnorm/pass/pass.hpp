// A pass runs its loop at once on rows that are plain, and has the driver bring it any others.
#pragma once

#include <softnorm/pass/loop.hpp>

SOFTNORM_BEGIN_DETAIL

// What a pass does with its function's results.
enum class results { reduced, stored_and_reduced, stored_then_summed };

template <class T, class Reducer, results Results, class Function, class... Arguments>
class pass {
  static constexpr bool writes = Results != results::reduced;
  static constexpr bool sums_after = Results == results::stored_then_summed;
  static constexpr loop_form form = loop_form_of<Function>;
  using own_loop = loop<T, std::conditional_t<sums_after, no_reduction, Reducer>, writes, Function,
                        Arguments...>;
  using sum_loop = loop<T, sum<T>, false, identity, source<T>>;

 public:
  // On all of a tile. It returns a lane for each row.
  static SOFTNORM_INLINE auto run(tile<T>& shape, const tile_memory& out, const Function& f,
                                  const Arguments&... arguments) {
    if constexpr (!is_float<T> || form != loop_form::hot) {
      return call_loop(shape, out, f, arguments...);
    } else {
      // Only this branch needs addresses, and takes those of copies, so the rest stays in
      // registers.
      if (SOFTNORM_UNLIKELY(!is_plain(shape, out, arguments...) || shape.upcoming.rows != 0))
        return call_loop_apart(shape, tile_memory(out), Function(f), Arguments(arguments)...);
      partial_results<Reducer, T> partials(shape.height());
      if constexpr (sums_after) {
        no_reduction::partial none[vec<T>::size];
        own_loop::run_inlined(shape, none, out, f, arguments...);
        sum_loop::run_inlined(shape, partials.rows, {}, unchanged, {shape, out});
      } else {
        own_loop::run_inlined(shape, partials.rows, out, f, arguments...);
      }
      return partials.finish(shape.height());
    }
  }

  // On a patch of it, for a source that is being made. `partials` goes on from what it holds.
  static SOFTNORM_INLINE void run_on(const tile<T>& shape, const patch<T>& area, void* partials,
                                     const tile_memory& out, const Function& f,
                                     const Arguments&... arguments) {
    const void* const given[] = {&f, &out, &arguments...};
    reaches(out, arguments...) ? loop_for(out, arguments...)(area, given, partials)
                               : drive_patch(compiled, shape, area, given, partials);
  }

 private:
  static constexpr bool converts = is_float<T> && form >= loop_form::converting;

  static SOFTNORM_INLINE auto loop_for(const tile_memory& out, const Arguments&... arguments) {
    return converts && needs(out, arguments...) != as_is ? compiled.converting : compiled.plain;
  }

  // True if the loop needs no block for any array.
  static SOFTNORM_INLINE bool reaches(const tile_memory& out, const Arguments&... arguments) {
    return needs(out, arguments...) <= (converts ? converted : as_is) &&
           (!sums_after || out.is_plain());
  }

  static SOFTNORM_INLINE auto call_loop(tile<T>& shape, const tile_memory& out, const Function& f,
                                        const Arguments&... arguments) {
    const void* const given[] = {&f, &out, &arguments...};
    partial_results<Reducer, T> partials(shape.height());
    if (SOFTNORM_UNLIKELY(!reaches(out, arguments...) || is_long(shape))) {
      drive_tile(compiled, shape, given, partials.rows);
    } else {
      loop_for(out, arguments...)(shape, given, partials.rows);
      if constexpr (sums_after) sum_output(compiled, shape, given, partials.rows);
    }
    if (own_loop::prefetches && shape.threads == nullptr) shape.upcoming.rows = 0;
    return partials.finish(shape.height());
  }

  static SOFTNORM_NOINLINE auto call_loop_apart(tile<T>& shape, const tile_memory& out,
                                                const Function& f, const Arguments&... arguments) {
    return call_loop(shape, out, f, arguments...);
  }

  static SOFTNORM_INLINE bool is_long(const tile<T>& shape) {
    return shape.span.size() > (sums_after ? tile_size<T> : task_elements);
  }

  static SOFTNORM_INLINE bool is_plain(const tile<T>& shape, const tile_memory& out,
                                       const Arguments&... arguments) {
    return needs(out, arguments...) == as_is && !is_long(shape);
  }

  template <class Argument>
  static SOFTNORM_INLINE unsigned needs_of([[maybe_unused]] const Argument& argument) {
    if constexpr (is_source<Argument>) return argument.needs;
    return as_is;
  }

  static SOFTNORM_INLINE unsigned needs(const tile_memory& out, const Arguments&... arguments) {
    return ((writes ? out.needs : 0U) | ... | needs_of(arguments));
  }

  static constexpr compiled_pass<T> describe() {
    compiled_pass<T> all{};
    all.plain = &own_loop::template run<(converts && form == loop_form::converting)>;
    if constexpr (converts) all.converting = &own_loop::template run<true>;
    if constexpr (sums_after) all.sum_after = &sum_loop::template run<false>;
    all.in_segments = &drive_segments<Reducer, T>;

    all.count = inputs_at;
    all.arrays = writes ? 1U << output_at : 0U;
    ((all.arrays |= unsigned{is_source<Arguments>} << all.count++), ...);
    return all;
  }

  static constexpr compiled_pass<T> compiled = describe();
  static_assert(inputs_at + sizeof...(Arguments) <= most_pass_arguments);
};

template <class T, class Reducer, results Results, class Function, class... Values>
using pass_for = pass<T, Reducer, Results, Function, argument_for<T, Values>...>;

SOFTNORM_END
