// Brings a block of k or v to the products, from any type, strides and pages.
#pragma once

#include <softnorm/attention/pieces.hpp>
#include <softnorm/driver/staging.hpp>

SOFTNORM_BEGIN_DETAIL

// A row of `cols` values, and zeros up to the end of its last register.
template <class T>
SOFTNORM_INLINE void read_padded(const line& from, index cols, T* to) {
  constexpr index lanes = vec<T>::size;
  if (const T* values = from.as_array<T>(cols); values != nullptr && cols % lanes == 0) {
    for (index col = 0; col < cols; col += lanes) vec<T>::load(values + col).store(to + col);
    return;
  }
  if (cols % lanes != 0) vec<T>(0).store(to + cols / lanes * lanes);
  read_line(from, cols, to);
}

template <class T>
class cache_reader {
  static constexpr index lanes = vec<T>::size;

 public:
  cache_reader(const array_argument& array, const sequence_list& sequences, const piece& part,
               const cache_memory<T>& memory, index tiles_a_block)
      : array_(array),
        sequences_(sequences),
        part_(part),
        memory_(memory),
        loads_(loads_in_registers<T>(array.type) && array.col_stride == 1 &&
               array.cols % lanes == 0),
        row_bytes_(array.col_stride == 1 ? as_stored(array).cols * size_of(array.type) : 0),
        lines_a_tile_(divide_up(part.cuts->block * row_bytes_,
                                cache_line * at_least<index>(tiles_a_block, 1))) {}

  // Call before reading `keys`, which lie within a segment. Those up to `end` will follow.
  SOFTNORM_NOINLINE void locate(interval keys, index end) {
    if (keys.size() == 0) return;
    first_ = keys.begin / part_.cuts->block * part_.cuts->block;
    const interval wanted{keys.begin / lanes * lanes,
                          round_up(keys.end, lanes) + part_.cuts->block};
    const interval found = overlap(wanted, {0, at_most(round_up(end, lanes), part_.of.keys)});
    const index apart = array_.row_stride * size_of(array_.type);
    const char** next = memory_.addresses + (found.begin - first_);
    sequences_.each_run(part_.of, part_.key_heads.begin, found,
                        [&](place at, interval run) SOFTNORM_LAMBDA {
                          const char* row = line_of(array_, at).data;
                          for (index nth = 0; nth < run.size(); ++nth) *next++ = row + nth * apart;
                        });
    for (index key = found.end; key < round_up(keys.end, lanes); ++key, ++next) *next = next[-1];
    end_ = found.end;
  }

  // Call before reading `keys`, which lie within a block.
  SOFTNORM_NOINLINE void enter(interval keys) {
    const index others =
        (part_.key_heads.size() - 1) * magnitude(array_.group_stride) * size_of(array_.type);
    const index next = keys.begin + part_.cuts->block;
    upcoming_ = prefetcher_of(memory_.addresses + (next - first_),
                              at_most(keys.size(), end_ - next), row_bytes_ + others, memory_.runs);
    upcoming_.lines_a_tile = lines_a_tile_;
  }

  // A block as the right factor of `add_values`.
  SOFTNORM_INLINE row_table for_sums(index head, interval keys) {
    return part_.cuts->packs ? copied_rows(head, keys) : rows(head, keys);
  }

  // A block as the right factor of `dot`. If it is packed, that is into `to`, whose rows are at
  // `to_rows`.
  SOFTNORM_INLINE row_table for_dots(index head, interval keys, matrix<T> to,
                                     const char* const* to_rows) {
    return part_.cuts->packs ? transposed(head, keys, to, to_rows) : rows(head, keys);
  }

  // Writes the scaled dot product of each row of a strip with each of `keys`, which are whole
  // registers. The strip's rows have zeros up to the end of their last register.
  SOFTNORM_INLINE void dot(matrix<T> strip, index height, const T* scales, const row_table& block,
                           interval keys, matrix<T> to) const {
    const bool packs = part_.cuts->packs;
    const index depth = packs ? array_.cols : round_up(array_.cols, lanes);
    const strip_product<T> product{strip, block, depth, to, product_use::scaled_copy, scales};
    if (packs) {
      multiply(product, height, keys);
    } else {
      multiply_by_rows(product, height, keys);
    }
  }

 private:
  // The rows of a block's keys, numbered from its start. They are read in place if they can be.
  // The last register of keys is filled with rows that are safe to read.
  row_table rows(index head, interval keys) {
    return loads_ ? in_place(head, keys) : copied_rows(head, keys);
  }

  // The same, as evenly spaced rows of the compute type.
  SOFTNORM_NOINLINE row_table copied_rows(index head, interval keys) {
    const index start = block_of(keys);
    const interval wanted = rounded_out(keys, lanes);
    const interval found = overlap(wanted, {0, part_.of.keys});
    const matrix<T> block = memory_.block;
    if (loads_) {
      with_stored_type<T>(array_.type, [&](auto stored) SOFTNORM_LAMBDA {
        copy<decltype(stored)>(in_place(head, keys).from(found.begin - start), found.size(),
                               array_.cols, block.from(found.begin - start));
      });
    } else {
      sequences_.each_run(part_.of, head, found, [&](place at, interval run) {
        convert(at, run.size(), block.from(run.begin - start));
      });
    }
    for (index key = wanted.begin - start; key < wanted.end - start; ++key) {
      if (key >= found.end - start) fill_array(block[key], round_up(array_.cols, lanes), T{0});
      memory_.block_rows[key] = reinterpret_cast<const char*>(block[key]);
    }
    return {memory_.block_rows, element_of<T>, 0, &upcoming_};
  }

  // The same, as the columns of `to`, whose rows are at `to_rows`.
  SOFTNORM_NOINLINE row_table transposed(index head, interval keys, matrix<T> to,
                                         const char* const* to_rows) {
    const row_table from = rows(head, keys);
    const index start = block_of(keys);
    with_stored_type<T>(from.type, [&](auto stored) SOFTNORM_LAMBDA {
      for (index key = keys.begin / lanes * lanes - start; key < keys.end - start; key += lanes)
        transpose_keys<decltype(stored)>(from.from(key), array_.cols, to.from(0, key));
    });
    return {to_rows, element_of<T>, 0, &upcoming_};
  }

  index block_of(interval keys) const { return keys.begin / part_.cuts->block * part_.cuts->block; }

  row_table in_place(index head, interval keys) {
    return {memory_.addresses + (block_of(keys) - first_), array_.type,
            (head - part_.key_heads.begin) * array_.group_stride * size_of(array_.type),
            &upcoming_};
  }

  template <class Stored>
  static SOFTNORM_NOINLINE SOFTNORM_FLATTEN void copy(row_table from, index count, index cols,
                                                      matrix<T> to) {
    for (index key = 0; key < count; ++key) {
      const char* row = from[key];
      for (index col = 0; col < cols; col += lanes)
        load_stored<T, Stored>(row, col).store(to[key] + col);
    }
  }

  template <class Stored>
  static SOFTNORM_NOINLINE SOFTNORM_FLATTEN void transpose_keys(row_table from, index cols,
                                                                matrix<T> to) {
    for (index col = 0; col < cols; col += lanes) {
      square<T> part;
      unroll<lanes>([&](index i)
                        SOFTNORM_LAMBDA { part.lines[i] = load_stored<T, Stored>(from[i], col); });
      part.transpose();
      unroll<lanes>([&](index i) SOFTNORM_LAMBDA { part.lines[i].store(to[col + i]); });
    }
  }

  SOFTNORM_NOINLINE void convert(place first, index count, matrix<T> to) const {
    const index cols = array_.cols;
    if (!is_quantized(array_.type)) {
      for (index key = 0; key < count; ++key)
        read_padded(line_of(array_, {first.group, first.row + key}), cols, to[key]);
    } else if constexpr (is_float<T>) {
      for (index key = 0; key < count && cols % lanes != 0; ++key)
        vec<T>(0).store(to[key] + cols / lanes * lanes);
      array_.coded.decode(array_, {first.group, first.row, 0, 1, 0, count, 0, cols}, to.data,
                          to.pitch);
    }
  }

  const array_argument& array_;
  const sequence_list& sequences_;
  const piece& part_;
  const cache_memory<T>& memory_;
  bool loads_;       // the products can read its rows as they lie
  index row_bytes_;  // 0 unless they adjoin
  index lines_a_tile_;
  prefetcher upcoming_{};
  index first_ = 0;  // the key whose address comes first
  index end_ = 0;    // of the keys that have one
};

SOFTNORM_END
