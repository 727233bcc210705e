// Sums down the columns of all of a call's rows, in the caller's `work`.
#pragma once

#include <softnorm/call/bind.hpp>
#include <softnorm/tile/row_terms.hpp>
#include <softnorm/training/chunks.hpp>

SOFTNORM_BEGIN_DETAIL

inline row_chunks column_chunks(const tensor& x) { return {x, least_summed_rows}; }

// Whole registers on every backend.
inline index column_pitch(index cols) { return round_up(cols, 16); }

// Two sums for each column of each chunk, and a low part for each if they are of doubles. A channel
// norm keeps two for each channel of each sample. The larger also holds a spectral norm's rows +
// cols. Eight more let them start at a cache line.
inline index work_needed(const tensor& x) {
  if (!is_addressable(x)) fail("work_size", "x has a negative size or overflows");
  const index parts = x.type == element::f64 ? 4 : 2;
  return 8 + at_least(column_chunks(x).count * parts * column_pitch(x.cols), 2 * x.groups * x.rows);
}

inline double* expect_work(checked_call& call, const tensor& work) {
  const index needed = work_needed(call.x());
  if (!work.present())
    fail(call.kernel(), "work must be given: work_size(x) = %lld doubles", printable(needed));
  call.uses("work", work, true, contents::numbers);
  const bool is_dense = work.type == element::f64 && work.groups == 1 && work.rows == 1 &&
                        (work.col_stride == 1 || work.cols <= 1);
  if (!is_dense || work.cols < needed) {
    fail(call.kernel(),
         "work must be a contiguous row of work_size(x) = %lld doubles, but has %lld of %s",
         printable(needed), printable(work.cols), name_of(work.type));
  }
  return reinterpret_cast<double*>(work.data +
                                   (0 - reinterpret_cast<std::uintptr_t>(work.data)) % 64);
}

template <class T>
SOFTNORM_INLINE row_pointer<T> row_in(const tile_memory& rows, index row) {
  return rows.row_as<T>(row);
}

// The factor and the shift that leave every value as it is.
template <class T>
SOFTNORM_INLINE row_terms<T, 2> as_they_are() {
  return {{T{1}, T{-0.0}}};
}

// The sums of dy h and of dy, for each chunk. A tile's rows are added in T, and the tiles in
// doubles.
template <class T>
class column_sums {
 public:
  column_sums(index cols, double* work, bool also_of_dy)
      : work_(work), cols_(cols), pitch_(column_pitch(cols)), of_dy_(also_of_dy) {}

  void clear(interval chunks) const {
    const index count = (2 * chunks.size() - (of_dy_ ? 0 : 1)) * parts * pitch_;
    std::memset(sums_of(chunks.begin, 0), 0, static_cast<std::size_t>(count) * sizeof(double));
  }

  // For a tile in which h = values by[0] + by[1].
  void add(index chunk, const source<T>& values, const row_terms<T, 2>& by,
           const source<T>& dy) const {
    const tile<T>& shape = dy.shape;
    if ((values.needs | dy.needs) != as_is) return add_by_stripes(chunk, values, by, dy);
    add_rows(chunk, values, by, dy, shape.height(), shape.span);
  }

  // `which` is 0 for the sums of dy h, and 1 for those of dy.
  void add_to_first(index chunk, index which, double term) const {
    double* const sum = sums_of(chunk, which);
    is_float<T> ? void(*sum += term) : add_exactly(*sum, sum[pitch_], term);
  }

  // at(row, step) gives h and dy, and may do more with them.
  template <class At>
  SOFTNORM_NOINLINE SOFTNORM_FLATTEN void add_each(index chunk, index height, interval cols,
                                                   const At& given) const {
    // Copies, which no store can alias.
    const column_sums self = *this;
    const At at = given;
    run_loop<T>(cols, [&](auto step) SOFTNORM_LAMBDA {
      decltype(given(0, step).first) products = T{0};
      auto plain = products;
      for (index row = 0; row < height; ++row) {
        const auto [h, dy] = at(row, step);
        products = fma(dy, h, products);
        plain = plain + dy;
      }
      self.absorb(self.sums_of(chunk, 0) + step.at, products);
      if (self.of_dy_) self.absorb(self.sums_of(chunk, 1) + step.at, plain);
    });
  }

  // The total of these chunks. Unless it accumulates, `to` may be an array of T at the start of
  // `work`.
  SOFTNORM_NOINLINE void write(index which, interval chunks, const line& to,
                               bool accumulate) const {
    T* const plain = to.as_array<T>(cols_);
    buffer<T> block;
    for (index begin = 0; begin < cols_; begin += block_size<T>) {
      const auto count = at_most(block_size<T>, cols_ - begin);
      if (plain == nullptr && accumulate) read_line(to.from(begin), count, block.values);
      const row_pointer<T> out(plain != nullptr ? plain + begin : block.values);
      const double* const first = sums_of(chunks.begin, which) + begin;
      run_loop<T, false>({0, count}, [&, apart = 2 * parts * pitch_](auto step) SOFTNORM_LAMBDA {
        compensated_sum<wide<T>> all = load_sum(first + step.at);
        for (index nth = 1; nth < chunks.size(); ++nth)
          all = all + load_sum(first + nth * apart + step.at);
        if (accumulate) add_exactly<wide<T>>(all.high, all.low, out.load(step));
        out.store(step, (is_float<T> ? all.high : value_of_sum(all)).rounded());
      });
      if (plain == nullptr) write_line(block.values, count, to.from(begin));
    }
  }

 private:
  using doubles = typename wide<T>::doubles;
  static constexpr index parts = is_float<T> ? 1 : 2;

  double* sums_of(index chunk, index which) const {
    return work_ + (2 * chunk + which) * parts * pitch_;
  }

  SOFTNORM_INLINE compensated_sum<wide<T>> load_sum(const double* at) const {
    if constexpr (is_float<T>) {
      return {{doubles::load(at), doubles::load(at + doubles::size)}, 0.0};
    } else {
      return {doubles::load(at), doubles::load(at + pitch_)};
    }
  }

  SOFTNORM_INLINE void absorb(double* at, vec<T> terms) const {
    compensated_sum<wide<T>> sum = load_sum(at);
    add_exactly<wide<T>>(sum.high, sum.low, terms);
    sum.high.low.store(at);
    is_float<T> ? sum.high.high.store(at + doubles::size) : sum.low.low.store(at + pitch_);
  }

  SOFTNORM_INLINE void absorb(double* at, const four<vec<T>>& terms) const {
    absorb(at, terms.a);
    absorb(at + vec<T>::size, terms.b);
    absorb(at + 2 * vec<T>::size, terms.c);
    absorb(at + 3 * vec<T>::size, terms.d);
  }

  void add_rows(index chunk, const tile_memory& values, const row_terms<T, 2>& by,
                const tile_memory& dy, index height, interval cols) const {
    add_each(chunk, height, cols, [values, &by, dy](index row, auto step) SOFTNORM_LAMBDA {
      const row_terms<T, 2> own = by.for_row(row);
      return pair_of(fma(row_in<T>(values, row).load(step), own[0], own[1]),
                     row_in<T>(dy, row).load(step));
    });
  }

  SOFTNORM_NOINLINE void add_by_stripes(index chunk, const source<T>& h, const row_terms<T, 2>& by,
                                        const source<T>& dy) const {
    const tile<T>& shape = dy.shape;
    constexpr index room = 2 * block_size<T>;
    const index width = room / shape.height() & -vec<T>::size;
    buffer<T, room> stripes[2];
    for (index begin = 0; begin < shape.width; begin += width) {
      const interval cols{begin, at_most(begin + width, shape.width)};
      const auto in_memory = [&](const source<T>& values, T* stripe) -> tile_memory {
        if (values.is_plain()) return values;
        values.read(shape.part(0, shape.height(), cols), memory_at(stripe, width, 0, begin));
        return memory_at(stripe, width, 0, begin);
      };
      add_rows(chunk, in_memory(h, stripes[0].values), by, in_memory(dy, stripes[1].values),
               shape.height(), cols);
    }
  }

  double* work_;
  index cols_;
  index pitch_;
  bool of_dy_;
};

SOFTNORM_END

SOFTNORM_BEGIN_PUBLIC

/// How many doubles the option `work` needs for x. It is the same on every backend.
inline std::size_t work_size(const input_view& x) {
  return static_cast<std::size_t>(detail::work_needed(x));
}

SOFTNORM_END
