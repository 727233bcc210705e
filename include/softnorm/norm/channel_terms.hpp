// The numbers that a channel norm applies to each channel, in lanes and in tables.
#pragma once

#include <softnorm/moments/moments.hpp>
#include <softnorm/tile/row_terms.hpp>

SOFTNORM_BEGIN_DETAIL

// What a channel norm's last pass takes: the terms of a channel's group, and then its own.
template <class T>
using channel_terms = row_terms<T, 6>;

// to[i] = from[i / run] for i below `count`. It reads and writes whole registers.
template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN void spread(const T* from, index run, index count, T* to) {
  if (run == 1) {
    for (index at = 0; at < count; at += vec<T>::size) vec<T>::load(from + at).store(to + at);
    return;
  }
  for (index begin = 0; begin < count; begin += run) {
    const vec<T> value = load_unaligned<T>(from++);
    index at = begin;
    do {
      value.store(to + at);
    } while ((at += vec<T>::size) < begin + run);
  }
}

// The same from the first `count` lanes of a register.
template <class T>
SOFTNORM_INLINE void spread_lanes(const vec<T>& lanes, index count, index run, T* to) {
  run == 1 ? lanes.store(to) : spread(reinterpret_cast<const T*>(&lanes), run, count * run, to);
}

// Terms in memory, for up to `Width` columns, channels or groups.
template <class T, int Count, index Width = stripe_width<T>>
struct term_table {
  static constexpr index width = Width;
  alignas(64) T of[Count][Width + vec<T>::size];

  // As an argument of a pass, in which each column has its own. Those of a row start `pitch`
  // after those of the row before.
  struct by_column {
    const term_table& table;
    index first = 0;
    index pitch = 0;

    SOFTNORM_INLINE by_column for_row(index row) const { return {table, first + row * pitch}; }

    template <class Step>
    friend SOFTNORM_INLINE row_terms<T, Count> load(const by_column& own, Step step) {
      return own.table.load_from(own.first, step);
    }
  };

  SOFTNORM_INLINE row_terms<T, Count> at(index first) const {
    return load_from(first, one_register{0});
  }

  template <class Step>
  SOFTNORM_INLINE row_terms<T, Count> load_from(index first, Step step) const {
    row_terms<T, Count> terms;
    unroll<Count>([&](index nth) SOFTNORM_LAMBDA {
      terms.of[nth] = row_pointer<T>(const_cast<T*>(of[nth] + first)).load(step);
    });
    return terms;
  }

  // Repeats the first `period` entries, so that they are there `copies` times.
  SOFTNORM_NOINLINE void copy(index period, index copies) {
    for (index done = period; done < period * copies; done *= 2) {
      const auto count = static_cast<std::size_t>(at_most(done, period * copies - done));
      for (T* term : of) std::memcpy(term + done, term, count * sizeof(T));
    }
  }
};

// A standardizer as the first four terms, and its value from them.
template <class T>
SOFTNORM_INLINE row_terms<T, 4> terms_of(const standardizer<T>& s) {
  return {{s.about.scale, -s.about.pivot, s.factor, s.shift}};
}

template <class T>
SOFTNORM_NOINLINE row_terms<T, 4> standardizing_terms(const moments<T>& m, double eps) {
  return terms_of(m.dividing_by(m.root(eps)));
}

template <class V, class Terms>
SOFTNORM_INLINE V standardized(const V& x, const Terms& terms) {
  return fma(fma(x, terms[0], terms[1]), terms[2], terms[3]);
}

SOFTNORM_END
