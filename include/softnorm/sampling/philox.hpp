// Philox4x32-10 (Salmon et al., 2011), a generator whose every word can be computed on its own.
#pragma once

#include <softnorm/driver/source.hpp>

SOFTNORM_BEGIN_SHARED

/// The random number generator, Philox4x32-10 (Salmon et al., 2011). Make one with `rng(seed)` or
/// `rng(seed, step)`. Each row of a call uses one step, so a batch equals its rows called in turn.
/// Word j of a row, counted from the start of its range, is word j % 4 of the block whose key is
/// `seed` and whose counter has j / 4 in its low half and `step` in its high half. A kernel that is
/// given a draw reads other blocks, so it may have the seed that made the draw.
struct rng {
  std::uint64_t seed;  ///< the key, which no call changes. Any value, and 0 by default
  std::uint64_t step;  ///< the step that the next row will use. Any value, and 0 by default

  template <class = detail::own_copy>
  SOFTNORM_METHOD constexpr explicit rng(any_integer key = 0, any_integer first_step = 0)
      : seed(static_cast<std::uint64_t>(key.value)),
        step(static_cast<std::uint64_t>(first_step.value)) {}
};

SOFTNORM_END_SHARED

SOFTNORM_BEGIN_DETAIL

inline constexpr std::uint64_t low_half = 0xFFFFFFFFU;

SOFTNORM_INLINE std::uint64_t multiply_low_halves(std::uint64_t a, std::uint64_t b) {
  return (a & low_half) * (b & low_half);
}

// The block for each counter in `low`: words 0 and 1, then 2 and 3. `Word` is one 64-bit integer
// or registers of them. Between rounds only the low halves count, so nothing needs shuffling.
template <class Word>
SOFTNORM_INLINE pair<Word> philox(Word low, const rng& r) {
  Word c0 = low;
  Word c1 = low >> 32;
  Word c2 = r.step;
  Word c3 = r.step >> 32U;
  std::uint64_t k0 = r.seed;
  std::uint64_t k1 = r.seed >> 32U;
  unroll<10>([&](index /*round*/) {
    const Word a = multiply_low_halves(c0, Word(0xD2511F53U));
    const Word b = multiply_low_halves(c2, Word(0xCD9E8D57U));
    c0 = (b >> 32) ^ (c1 ^ k0);
    c1 = b;
    c2 = (a >> 32) ^ (c3 ^ k1);
    c3 = a;
    k0 += 0x9E3779B9U;
    k1 += 0xBB67AE85U;
  });
  return {(c0 & low_half) | (c1 << 32), (c2 & low_half) | (c3 << 32)};
}

// The independent runs of words that each step has. A kernel that is given a draw must not read the
// words that made it, or its result would be biased whenever the two share a seed.
enum class stream : std::uint8_t { draws, draft_tests, after_draft, hindsight, code_digits };

// No row has 2^63 words, so the streams never meet.
SOFTNORM_INLINE std::uint64_t first_block_of(stream words) {
  return static_cast<std::uint64_t>(words) << 61U;
}

// Takes a step for each row of a call, and gives each row its own.
class row_steps {
 public:
  row_steps(rng& r, const tensor& x) : first_(r), rows_(x.rows) {
    r.step += static_cast<std::uint64_t>(x.groups * x.rows);
  }

  rng at(place where) const {
    return rng(first_.seed,
               first_.step + static_cast<std::uint64_t>(where.group * rows_ + where.row));
  }

 private:
  rng first_;
  index rows_;
};

// The steps of a call of the score family, once its other checks have passed.
template <class Call>
row_steps steps_for(const Call& call, rng& r) {
  refuse_team(call.kernel(), call.options().executor, "advances an rng");
  return {r, call.x()};
}

// The top 53 bits of words 1 and 0, as a number in [0, 1).
inline double uniform_of(const rng& r, stream from = stream::draws) {
  return static_cast<double>(philox(first_block_of(from), r).first >> 11U) * 0x1p-53;
}

// Room for a block of words, with the few before and after that whole registers bring along.
template <class T>
class random_words {
 public:
  // Words [begin, begin + count) of a row, followed by a register's worth of others.
  SOFTNORM_INLINE const std::int32_t* make(const rng& r, stream from, index begin, index count) {
    using words = typename vec<T>::words;
    constexpr index blocks = words::size;
    // Crossing two registers takes the even lanes first, so those get the lower counters.
    std::uint64_t order[blocks];
    for (index lane = 0; lane < blocks; ++lane)
      order[lane] = static_cast<std::uint64_t>(lane / 2 + lane % 2 * blocks / 2);
    words counters =
        words::load(order) + (first_block_of(from) + static_cast<std::uint64_t>(begin / 4));
    const auto keep = [](words first, words second, std::int32_t* to) SOFTNORM_LAMBDA {
      words::template cross<1>(first, second);
      first.store_bytes(to);
      second.store_bytes(to + 2 * blocks);
      return to;
    };
    constexpr std::uint64_t apart = blocks;
    constexpr index step = 4 * blocks;
    std::int32_t* to = values_;
    const std::int32_t* end = values_ + round_up(count, vec<T>::size) + begin % 4;
    for (; end - to >= 4 * step; to += 4 * step, counters = counters + 4 * apart) {
      const auto block = philox(
          four_of(counters, counters + apart, counters + 2 * apart, counters + 3 * apart), r);
      each(keep, block.first, block.second, four_of(to, to + step, to + 2 * step, to + 3 * step));
    }
    for (; to < end; to += step, counters = counters + apart) {
      const pair<words> block = philox(counters, r);
      keep(block.first, block.second, to);
    }
    return values_ + begin % 4;
  }

 private:
  alignas(64) std::int32_t values_[block_size<T> + 32];
};

SOFTNORM_END
