// Writes Q8_0 blocks with the bytes of ggml's x86 code, which multiplies by 127 / max. They differ
// only where ggml's would read back as infinite or NaN, or its factor overflows.
#pragma once

#include <softnorm/quantized/block_scales.hpp>
#include <softnorm/quantized/codes.hpp>

SOFTNORM_BEGIN_DETAIL

inline constexpr float largest_f16 = 65504;

// The largest `f16` scale at which a code of 127 is a finite `f16`.
inline constexpr float q8_0_scale_for_f16 = 515.5F;

// The codes of two blocks, whose values the factors bring within them.
template <class T>
SOFTNORM_INLINE void encode_two_q8_0(const T* values, pair<T> factors, pair<char*> codes) {
  constexpr index width = vec<T>::size;
  const auto codes_at = [&](index col) SOFTNORM_LAMBDA {
    return nearest_integers(vec<T>::load(values + col) *
                            (col < q8_0_values ? factors.first : factors.second));
  };
  unroll<2 * q8_0_values / (4 * width)>([&](index step) SOFTNORM_LAMBDA {
    const index at = 4 * width * step;
    const auto bytes = pack_bytes(codes_at(at), codes_at(at + width), codes_at(at + 2 * width),
                                  codes_at(at + 3 * width));
    if constexpr (4 * width > q8_0_values) {
      store_halves(codes.first, codes.second, bytes);
    } else {
      bytes.store_bytes((at < q8_0_values ? codes.first : codes.second) + at % q8_0_values);
    }
  });
}

template <class T>
struct q8_0_scales {
  vec<T> factors;
  f16 halves[vec<T>::size];

  // `max_size` is the blocks' largest magnitudes.
  SOFTNORM_INLINE explicit q8_0_scales(vec<T> max_size) : factors(T{127} / max_size) {
    const vec<T> scales = max_size / T{127};
    store_as(f16{}, halves,
             select(max_size <= T{largest_f16}, at_most(scales, T{q8_0_scale_for_f16}), scales));
  }
};

// Bounds on a block's largest magnitude.
inline constexpr float q8_0_most = 127 * largest_f16;    // the most that it can hold
inline constexpr float q8_0_vanishing = 127 * 0x1p-25F;  // up to this, its scale rounds to 0
inline constexpr float q8_0_least = 0x1p-121F;           // from this on, 127 / max is finite

// A register's worth of blocks, which one at a time would spend most of their time on loops and
// tests. False if one of them is unusual.
template <class T>
SOFTNORM_INLINE bool try_q8_0_blocks(const T* values, block_cursor& block) {
  const vec<T> max_size = largest_in_q8_0(values);
  if (any(~((max_size >= T{q8_0_least}) & (max_size <= T{q8_0_most})))) return false;
  const q8_0_scales<T> scales(max_size);
  const auto next_codes = [&](index nth) SOFTNORM_LAMBDA {
    char* const start = block.scale_address();
    store_unaligned(start, scales.halves[nth]);
    block.advance();
    return start + sizeof(f16);
  };
  unroll<vec<T>::size / 2>([&](index step) SOFTNORM_LAMBDA {
    const index nth = 2 * step;
    encode_two_q8_0<T>(values + nth * q8_0_values,
                       {scales.factors.lane(nth), scales.factors.lane(nth + 1)},
                       {next_codes(nth), next_codes(nth + 1)});
  });
  return true;
}

// Up to a register's worth of blocks of any values. `code` clamps, and makes a NaN 0.
template <class T>
SOFTNORM_INLINE void write_q8_0_blocks(const integer_code<T>& code, T* values, index count,
                                       block_cursor& block) {
  const block_reach<T> reach = reach_of(values, count, q8_0_values);
  vec<T> max_size = zero_where(reach.of_live < T{q8_0_least}, reach.of_live);
  // At a scale of 0, -inf would read back as 0. The values beside it read as 0 at any scale.
  max_size = select((max_size <= T{q8_0_vanishing}) & (reach.of_all == infinity<T>), T{q8_0_most},
                    max_size);
  max_size = select(max_size < infinity<T>, at_most(max_size, T{q8_0_most}), max_size);
  const q8_0_scales<T> scales(max_size);
  const vec<T> factors = zero_where(max_size == T{0}, scales.factors);
  for (index nth = 0; nth < count; ++nth, values += q8_0_values, block.advance()) {
    const auto in_steps = [by = factors.lane(nth)](vec<T> v) SOFTNORM_LAMBDA { return v * by; };
    encode_adjacent(code, values, q8_0_values, in_steps, block.codes().data);
    store_unaligned(block.scale_address(), scales.halves[nth]);
  }
}

SOFTNORM_END
