// Attention's two products, for a strip of queries. Each result is one chain of multiply-adds in
// the order of its terms, whatever the strip's height, so a query's bits are its own.
#pragma once

#include <softnorm/attention/intervals.hpp>
#include <softnorm/attention/prefetcher.hpp>
#include <softnorm/driver/transpose.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
struct matrix {
  T* data;
  index pitch;

  SOFTNORM_INLINE T* operator[](index row) const { return data + row * pitch; }
  SOFTNORM_INLINE matrix from(index row, index col = 0) const {
    return {(*this)[row] + col, pitch};
  }
};

// A matrix by the address of each row, so that its rows may lie in any pages. They hold whole
// registers of the compute type, or of halves.
struct row_table {
  const char* const* rows;
  element type;
  index offset;  // in bytes, from each address to the row
  prefetcher* upcoming;

  SOFTNORM_INLINE const char* operator[](index row) const { return rows[row] + offset; }
  SOFTNORM_INLINE row_table from(index row) const { return {rows + row, type, offset, upcoming}; }
};

template <class T, class Stored>
SOFTNORM_INLINE vec<T> load_stored(const char* row, index col) {
  const char* from = row + col * index{sizeof(Stored)};
  if constexpr (std::is_same_v<Stored, T>) {
    return vec<T>::load(reinterpret_cast<const T*>(from));
  } else {
    vec<T> values;
    load_as(Stored{}, from, values);
    return values;
  }
}

template <class T>
SOFTNORM_INLINE bool loads_in_registers(element type) {
  return type == element_of<T> || type == element::bf16 ||
         (type == element::f16 && vec<T>::converts_f16);
}

// Calls use(a value of the type), for one that `loads_in_registers`.
template <class T, class Use>
SOFTNORM_INLINE auto with_stored_type([[maybe_unused]] element type, const Use& use) {
  if constexpr (is_float<T>) {
    if constexpr (vec<T>::converts_f16) {
      if (type == element::f16) return use(f16{});
    }
    if (type == element::bf16) return use(bf16{});
  }
  return use(T{});
}

template <index Count>
using constant = std::integral_constant<index, Count>;

// Calls use(height as a constant), for a height from 1 to 4.
template <class Use>
SOFTNORM_INLINE auto with_short_height(index height, const Use& use) {
  SOFTNORM_ASSERT(height >= 1 && height <= in_place_cuts.strip);
  if (height == 1) return use(constant<1>{});
  if (height == 2) return use(constant<2>{});
  return height == 3 ? use(constant<3>{}) : use(constant<4>{});
}

// Calls visit(rows) for strips that cover `height` rows, each of a height that has a product.
template <class Visit>
SOFTNORM_INLINE void each_strip(index height, const key_cuts& cuts, const Visit& visit) {
  for (index first = 0, count = 0; first < height; first += count) {
    const index left = height - first;
    // A strip of one or two rows spends its time on loads.
    count = left == 5 ? 3 : left == 7 || left == 8 ? 4 : at_most(left, cuts.strip);
    visit(interval{first, first + count});
  }
}

// Sums of `Height` rows by `Width` registers. With 16 registers that is up to 6 x 2 or 3 x 4, and
// with 32 up to 6 x 4, which leaves the rest for the factors.
template <class T, index Height, index Width>
struct register_tile {
  vec<T> sums[Height][Width];

  SOFTNORM_INLINE register_tile() {
    each([](vec<T>& sum, index, index) SOFTNORM_LAMBDA { sum = T{0}; });
  }

  template <class Visit>
  SOFTNORM_INLINE void each(const Visit& visit) {
    unroll<Height * Width>([&](index nth) SOFTNORM_LAMBDA {
      visit(sums[nth / Width][nth % Width], nth / Width, nth % Width);
    });
  }

  // sums[i][j] += left(i) right(j). The fewer factors wait in registers while the others pass.
  template <class Left, class Right>
  SOFTNORM_INLINE void add_products(const Left& left, const Right& right) {
    constexpr bool holds_left = Height < Width;
    constexpr auto held_count = at_most(Height, Width);
    vec<T> held[held_count];
    unroll<held_count>([&](index i) SOFTNORM_LAMBDA { held[i] = holds_left ? left(i) : right(i); });
    unroll<Height + Width - held_count>([&](index j) SOFTNORM_LAMBDA {
      const vec<T> passing = in_register(holds_left ? right(j) : left(j));
      unroll<held_count>([&](index i) SOFTNORM_LAMBDA {
        vec<T>& sum = holds_left ? sums[i][j] : sums[j][i];
        sum = fma(held[i], passing, sum);
      });
    });
  }

  SOFTNORM_INLINE bool has_nan() {
    vec<T> rows[Height];
    each([&](vec<T> sum, index i, index j)
             SOFTNORM_LAMBDA { rows[i] = j == 0 ? sum : rows[i] + sum; });
    unroll<Height - 1>([&](index i) SOFTNORM_LAMBDA { rows[0] = rows[0] + rows[i + 1]; });
    return any(either_nan(rows[0], rows[0]));
  }
};

template <class T, index Height>
inline constexpr index widest_tile = Height <= 3 || vec<T>::registers >= 32 ? 4 : 2;

// What becomes of c, given the product a b.
enum class product_use { scaled_copy, sum, sum_unless_nan };

template <class T>
struct strip_product {
  matrix<T> a;
  row_table b;
  index depth;
  matrix<T> c;
  product_use use;
  const T* scales;  // for each row of a `scaled_copy`
};

// Returns the first column that it has not done, which is the end unless it met a NaN. With
// `Transposes`, the strip is some columns of a.
template <class T, class Stored, index Height, bool Transposes = false,
          index Width = widest_tile<T, Height>>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN index multiply_tiles(const strip_product<T>& p, interval cols) {
  constexpr index lanes = vec<T>::size;
  const matrix<T> a = p.a;
  const matrix<T> c = p.c;
  const row_table b = p.b;
  const index depth = p.depth;
  index col = cols.begin;
  for (; col + Width * lanes <= cols.end; col += Width * lanes) {
    register_tile<T, Height, Width> tile;
    const index skipped = col * index{sizeof(Stored)};
    const auto take = [&](index step, const char* row) SOFTNORM_LAMBDA {
      tile.add_products(
          [&](index i) SOFTNORM_LAMBDA { return vec<T>(Transposes ? a[step][i] : a[i][step]); },
          [&](index j) SOFTNORM_LAMBDA { return load_stored<T, Stored>(row, j * lanes); });
    };
    if constexpr (Height == packed_cuts.strip) {
      b.upcoming->advance_for_tile<T>();
      // Only a packed block meets so tall a strip, and its rows are evenly spaced.
      const index apart = depth > 1 ? b[1] - b[0] : 0;
      const char* row = depth > 0 ? b[0] + skipped : nullptr;
      SOFTNORM_UNROLLED
      for (index step = 0; step < depth; ++step, row += apart) take(step, row);
    } else {
      prefetcher ahead = *b.upcoming;
      for (index step = 0; step < depth; ++step) {
        ahead.advance<T, Width * lanes * sizeof(Stored)>();
        take(step, b[step] + skipped);
      }
      *b.upcoming = ahead;
    }
    if (p.use == product_use::scaled_copy) {
      const T* scales = p.scales;
      tile.each([&](vec<T> sum, index i, index j)
                    SOFTNORM_LAMBDA { (sum * scales[i]).store(c[i] + col + j * lanes); });
      continue;
    }
    if (SOFTNORM_UNLIKELY(tile.has_nan()) && p.use == product_use::sum_unless_nan) return col;
    tile.each([&](vec<T> sum, index i, index j) SOFTNORM_LAMBDA {
      T* to = c[i] + col + j * lanes;
      (vec<T>::load(to) + sum).store(to);
    });
  }
  if constexpr (Width > 1) {
    if (col < cols.end)
      return multiply_tiles<T, Stored, Height, Transposes, Width / 2>(p, {col, cols.end});
  }
  return col;
}

// `cols` are whole registers.
template <class T>
SOFTNORM_NOINLINE index multiply(const strip_product<T>& p, index height, interval cols) {
  if (height == packed_cuts.strip) return multiply_tiles<T, T, packed_cuts.strip>(p, cols);
  return with_stored_type<T>(p.b.type, [&](auto stored) SOFTNORM_LAMBDA {
    return with_short_height(height, [&](auto rows) SOFTNORM_LAMBDA {
      return multiply_tiles<T, decltype(stored), decltype(rows)::value>(p, cols);
    });
  });
}

// sums += weights v, for one query, without reading a row of v whose weight is 0. That changes no
// bit of a finite result. `keys` lie between two multiples of `most_terms`.
template <class T>
SOFTNORM_NOINLINE void add_sparse_values(const T* weights, row_table v, interval keys,
                                         interval cols, T* sums) {
  constexpr index lanes = vec<T>::size;
  T kept[most_terms + lanes];
  T numbers[most_terms + lanes];
  index count = 0;
  for (index key = keys.begin / lanes * lanes; key < keys.end; key += lanes) {
    const vec<T> some = vec<T>::load(weights + key);
    const mask<T> counts = ~(some == T{0});
    compress(numbers + count, vec<T>::ramp() + static_cast<T>(key), counts);
    count += compress(kept + count, some, counts);
  }
  if (count == 0) return;
  const char* rows[most_terms];
  for (index nth = 0; nth < count; ++nth) rows[nth] = v[static_cast<index>(numbers[nth])];
  multiply<T>(
      {{kept, 0}, {rows, v.type, 0, v.upcoming}, count, {sums, 0}, product_use::sum, nullptr}, 1,
      cols);
}

// sums += weights v. The weights are 0 from the ends of `keys` to those of their registers. An
// excluded key's row of v may hold a NaN or an infinity, which its weight of 0 would turn to NaN.
template <class T>
SOFTNORM_INLINE void add_values(matrix<T> weights, index height, row_table v, interval keys,
                                interval cols, matrix<T> sums) {
  each_cut(keys, most_terms, [&](interval some) SOFTNORM_LAMBDA {
    const index done = multiply<T>({weights.from(0, some.begin), v.from(some.begin), some.size(),
                                    sums, product_use::sum_unless_nan, nullptr},
                                   height, cols);
    for (index row = 0; SOFTNORM_UNLIKELY(done < cols.end) && row < height; ++row)
      add_sparse_values(weights[row], v, some, {done, cols.end}, sums[row]);
  });
}

// Lane i is the sum of the lanes of line i.
template <class T, index Run = vec<T>::size / 2>
SOFTNORM_INLINE vec<T> sum_each_line(square<T>& part) {
  unroll<Run>([&](index i) SOFTNORM_LAMBDA {
    vec<T>::template cross<Run>(part.lines[i], part.lines[i + Run]);
    part.lines[i] = part.lines[i] + part.lines[i + Run];
  });
  if constexpr (Run > 1) return sum_each_line<T, Run / 2>(part);
  return part.lines[0];
}

template <class T, class Stored, index Height>
SOFTNORM_NOINLINE SOFTNORM_FLATTEN void dot_tiles(const strip_product<T>& p, interval keys) {
  constexpr index lanes = vec<T>::size;
  constexpr auto width = at_most(widest_tile<T, Height>, lanes);
  const matrix<T> q = p.a;
  prefetcher ahead = *p.b.upcoming;
  const index depth = p.depth;
  for (index first = keys.begin; first < keys.end; first += lanes) {
    square<T> parts[Height];
    for (index key = 0; key < lanes; key += width) {
      const row_table k = p.b.from(first + key);

      register_tile<T, Height, width> tile;
      for (index col = 0; col < depth; col += lanes) {
        ahead.advance<T, width * lanes * sizeof(Stored)>();
        tile.add_products([&](index i) SOFTNORM_LAMBDA { return vec<T>::load(q[i] + col); },
                          [&](index j)
                              SOFTNORM_LAMBDA { return load_stored<T, Stored>(k[j], col); });
      }
      tile.each([&](vec<T> sum, index i, index j)
                    SOFTNORM_LAMBDA { parts[i].lines[key + j] = sum; });
    }
    for (index i = 0; i < Height; ++i) {
      square<T> own;
      unroll<lanes>([&](index j) SOFTNORM_LAMBDA { own.lines[j] = parts[i].lines[j]; });
      (sum_each_line(own) * p.scales[i]).store(p.c[i] + first);
    }
  }
  *p.b.upcoming = ahead;
}

// The `scaled_copy` of a times the transpose of b, whose rows are then read as they lie. The depth
// and `keys` are whole registers.
template <class T>
SOFTNORM_NOINLINE void multiply_by_rows(const strip_product<T>& p, index height, interval keys) {
  with_stored_type<T>(p.b.type, [&](auto stored) SOFTNORM_LAMBDA {
    with_short_height(height, [&](auto rows) SOFTNORM_LAMBDA {
      dot_tiles<T, decltype(stored), decltype(rows)::value>(p, keys);
    });
  });
}

SOFTNORM_END
