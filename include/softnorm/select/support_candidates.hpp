// The scores near each row's max, which are all that a sparse map has to solve for.
#pragma once

#include <softnorm/pass/scan.hpp>

SOFTNORM_BEGIN_DETAIL

// Reads the rows themselves until the candidates are few enough to pack on the stack. The tile
// either fits the stack, or has one active row.
template <class T>
class support_candidates {
 public:
  support_candidates(const source<T>& z, vec<T> max)
      : z_(z),
        max_(max),
        pitch_(round_up(z.shape.scratch.row_bytes / index{sizeof(T)}, vec<T>::size)),
        shape_(z.shape.height(), 0) {
    shape_.active = z.shape.active;
    shape_.ragged = true;
  }

  // The rows that are still being solved for.
  row_set rows() const { return shape_.active; }
  bool has_any(const wide_mask<T>& chosen) const { return (chosen.bits() & rows()) != 0; }
  void finish(row_set solved) { shape_.drop(solved); }

  // May forget the scores that are more than `width` below the max.
  SOFTNORM_INLINE void narrow(const wide<T>& width) {
    if (are_many_) repack(width);
  }

  // The fold of f(z, max, arguments...), which must give zeros for any score that was forgotten.
  template <class Reducer, class Function, class... More>
  auto fold(const Function& f, const More&... more) {
    const source<T> pooled(shape_, memory_at(pool_.values, pitch_));
    return detail::fold<Reducer>(f, packed_ ? pooled : z_, max_, more...);
  }

  // How many scores are less than `width` below the max, with their distances' sum and the largest.
  SOFTNORM_INLINE auto within(const wide<T>& width) {
    const auto distance = [](vec<T> v, vec<T> max, vec<T> edge) {
      return pair<vec<T>>{indicator(v - max > edge), zero_unless(v - max > edge, max - v)};
    };
    return fold<both<count<T>, both<sum<T>, maximum<T>>>>(distance, -width.rounded());
  }

 private:
  // Up to one step of the loop, packing costs more than it saves.
  static constexpr index few = 4 * vec<T>::size;

  SOFTNORM_NOINLINE void repack(const wide<T>& width) {
    const vec<T> edge = (wide<T>(max_) - width * (1 + 0x1p-20)).rounded();
    const vec<T> low =
        at_least(edge - at_least(abs(edge) * (2 * epsilon<T>), smallest_normal<T>), -infinity<T>);
    const bool was_packed = packed_;
    packed_ = true;
    shape_.each_row([&](index row) {
      T* own = pool_.values + row * pitch_;
      index& size = shape_.cols[row].end;
      if (was_packed) {
        if (size > few) size = pack(own, size, low.lane(row), infinity<T>, own);
        return;
      }
      size = 0;
      each_block(z_, row, z_.shape.cols[row], [&](index /*begin*/, const T* values, index count) {
        size += pack(values, count, low.lane(row), infinity<T>, own + size);
        return packed_ = size <= scratch_size<T>;
      });
    });
    are_many_ = false;
    shape_.each_row([&](index row) { are_many_ |= shape_.size(row) > few; });
  }

  const source<T>& z_;
  vec<T> max_;
  index pitch_;
  bool packed_ = false;
  bool are_many_ = true;  // in some row
  tile<T> shape_;
  buffer<T, scratch_size<T> + block_size<T>> pool_;
};

// Runs `work` on the whole tile if it fits the stack, and otherwise on each row alone.
template <class T>
void by_fitting_rows(tile<T>& shape, function_ref<void()> work) {
  if (shape.scratch.present()) return work();
  shape.each_row([&](index row) { shape.with_only(row_bit(row), work); });
}

// max(d + width, 0), with all of a double's digits of the width.
template <class T>
struct margin_within {
  vec<T> high;
  vec<T> low;

  SOFTNORM_INLINE explicit margin_within(const wide<T>& width)
      : high(width.rounded()), low((width - high).rounded()) {}
  SOFTNORM_INLINE margin_within(T first, T second) : high(first), low(second) {}

  SOFTNORM_INLINE margin_within for_row(index row) const { return {high.lane(row), low.lane(row)}; }
  SOFTNORM_INLINE vec<T> operator()(vec<T> d) const { return at_least((d + high) + low, 0); }
};

SOFTNORM_END
