// Standard Gumbel noise.
#pragma once

#include <softnorm/sampling/philox.hpp>
#include <softnorm/scores/score_call.hpp>

SOFTNORM_BEGIN_DETAIL

// -ln(-ln U) for U = (word + 1/2) / 2^32, with the word read as signed. That makes `word + 1/2`
// the distance of U from the nearer of 0 and 1, so both tails keep all 32 bits.
template <class V, class T = scalar_of<V>>
SOFTNORM_INLINE V gumbel_from(const V& word) {
  const V distance = abs(word + T(0.5)) * T(0x1p-32);
  const auto lower = word >= T{0};
  const V uniform = select(lower, distance, T{1} - distance);
  const V lost = zero_where(lower, (T{1} - uniform) - distance);
  return -log_normal(-log_normal(uniform, lost));
}

// All the words come first, so that the long chain of the logarithms overlaps from row to row.
template <class T>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN void make_gumbel_noise(const tile<T>& shape,
                                                          const row_steps& steps, stream from,
                                                          const patch<T>& area,
                                                          const tile_memory& to) {
  random_words<T> block;
  for (index row = area.first_row; row < area.last_row; ++row) {
    const row_pointer<T> out(to, row);
    for (index begin = area.cols[row].begin; begin < area.cols[row].end; begin += block_size<T>) {
      const interval cols{begin, at_most(area.cols[row].end, begin + block_size<T>)};
      const std::int32_t* words =
          block.make(steps.at(shape.at(row)), from, begin - shape.cols[row].begin, cols.size());
      run_loop<T, false>(cols, [&](auto step) {
        out.store(step, vec<T>::load_integers(words + (step.at - begin)));
      });
    }
  }
  // Rows without gaps are one row, so that short ones also get four registers in step.
  const index height = area.last_row - area.first_row;
  const bool as_one = !area.ragged && to.row_bytes == area.span.size() * index{sizeof(T)};
  for (index row = area.first_row; row < (as_one ? area.first_row + 1 : area.last_row); ++row) {
    const row_pointer<T> out(to, row);
    const interval cols = area.cols[row];
    run_loop<T>({cols.begin, cols.begin + (as_one ? height : 1) * cols.size()},
                [&](auto step) SOFTNORM_LAMBDA { out.store(step, gumbel_from(out.load(step))); });
  }
}

template <class T>
auto gumbel_noise_for(tile<T>& shape, const row_steps& steps, stream from = stream::draws) {
  return generate(shape, [&shape, &steps, from](const patch<T>& area, const tile_memory& to) {
    make_gumbel_noise(shape, steps, from, area, to);
  });
}

struct gumbel_noise_kernel {
  static constexpr const char* name = "gumbel_noise";

  template <class T>
  static void run(const output& y, rng& r) {
    const checked_call call(name, "y", y, true);
    const row_steps steps(r, y);
    if (y.cols == 0) return;
    for_each_tile<T>({y, &y}, this_thread, [&](tile<T>& shape) {
      auto noise = gumbel_noise_for(shape, steps);
      write(shape.y, noise);
    });
  }
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// Fills y with standard Gumbel noise, -ln(-ln U). U = (word + 1/2) / 2^32, where each column gets
/// its own 32-bit word from `r`.
/// @use Gumbel noise for your own use
/// @param y The output, groups x rows x cols. It cannot be an 8-bit view.
/// @param r The random number generator, which takes one step for each row.
/// @special U is never 0 or 1, so y is always in (-3.2, 22.9).
/// @error Within 4 epsilon x max(1, |y|).
/// @gradient None: it has no input.
template <class Array>
void gumbel_noise(Array&& y, rng& r) {
  detail::kernel_for<detail::gumbel_noise_kernel>(y)(y, r);
}

SOFTNORM_END

SOFTNORM_EXPORT(gumbel_noise_kernel)
