// A tile's rows as a pass reads them: in memory, or made on demand.
#pragma once

#include <softnorm/driver/parallel.hpp>
#include <softnorm/driver/quantized.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
class source : public tile_memory {
 public:
  tile<T>& shape;

  // Rows in memory: one of the caller's arrays, which may be absent, or a buffer of ours.
  SOFTNORM_INLINE source(tile<T>& rows, const tile_memory& memory)
      : tile_memory(memory), shape(rows) {}
  SOFTNORM_INLINE source(tile<T>& rows, const tensor& array)
      : tile_memory(rows.memory_of(array)), shape(rows) {}

  // Puts the patch's values in `to`, whose rows are arrays of T.
  void read(const patch<T>& area, const tile_memory& to) const {
    present() ? read_tile(*this, shape, area, to) : make_(*maker_, area, to);
  }

  // Makes all the values once, so that later passes only read them. It does nothing if they are
  // arrays of T already, or if the buffer is absent.
  SOFTNORM_INLINE void materialize(const tile_memory& buffer) {
    if (!is_plain() && buffer.present()) read_all(buffer);
  }
  SOFTNORM_INLINE void materialize() { materialize(shape.scratch); }

  // The values of one row from `cols`, which are at most a block unless they are in place.
  SOFTNORM_INLINE const T* fetch(index row, interval cols, T* block) const {
    if (is_plain()) return row_as<T>(row) + cols.begin;
    SOFTNORM_ASSERT(cols.size() <= block_size<T>);
    read(shape.part(row, row + 1, cols), memory_at(block, 0, 0, cols.begin));
    return block;
  }

  SOFTNORM_INLINE T value(index row, index col) const {
    return is_plain() ? load_unaligned<T>(row_as<T>(row) + col) : made_value(row, col);
  }

 protected:
  // A function pointer and not a virtual function, so that no vtable is shared between backends.
  using maker = void (*)(const source&, const patch<T>&, const tile_memory&);

  static SOFTNORM_INLINE tile_memory unmade() { return {nullptr, 0, 1, element::none, staged}; }

  SOFTNORM_INLINE source(tile<T>& rows, maker make) : source(rows, unmade(), make) {}
  SOFTNORM_INLINE source(tile<T>& rows, const tile_memory& memory, maker make)
      : tile_memory(memory), shape(rows), maker_(this), make_(make) {}

  SOFTNORM_INLINE void lies_in(const tile_memory& memory) {
    static_cast<tile_memory&>(*this) = memory;
  }
  SOFTNORM_INLINE void must_be_made() { lies_in(unmade()); }

 private:
  SOFTNORM_NOINLINE T made_value(index row, index col) const {
    if (is_number(type)) return static_cast<T>(this->row(row).get(col));
    T one[1];
    return *fetch(row, {col, col + 1}, one);
  }

  SOFTNORM_NOINLINE void read_all(const tile_memory& buffer) {
    if (shape.threads == nullptr) {
      read(shape, buffer);
    } else {
      const segments cut(shape.span);
      each_task(shape.threads, cut.count,
                [&](index nth) { read(shape.part(0, 1, cut[nth]), buffer); });
    }
    lies_in(buffer);
  }

  const source* maker_ = nullptr;  // which this may be a copy of
  maker make_ = nullptr;
};

// A source whose narrow elements are bytes, and not halves.
template <class T>
struct flag_source : source<T> {
  SOFTNORM_INLINE flag_source(tile<T>& rows, const tensor& array) : source<T>(rows, array) {}
};

// Rows that make(patch, to) produces.
template <class T, class Make>
class generated : public source<T> {
 public:
  SOFTNORM_INLINE generated(tile<T>& rows, const Make& make) : source<T>(rows, &run), make_(make) {}
  generated(const generated&) = delete;

 private:
  static void run(const source<T>& self, const patch<T>& area, const tile_memory& to) {
    static_cast<const generated&>(self).make_(area, to);
  }

  Make make_;
};

template <class T, class Make>
SOFTNORM_INLINE generated<T, Make> generate(tile<T>& shape, const Make& make) {
  return {shape, make};
}

// `values`, but for one column of each active row, which has that row's `replacement`.
template <class T>
auto with_one_replaced(const source<T>& values, const index* columns, const vec<T>& replacement) {
  return generate(values.shape,
                  [&values, columns, replacement](const patch<T>& area, const tile_memory& to) {
                    values.read(area, to);
                    for (index row = area.first_row; row < area.last_row; ++row) {
                      const interval cols = area.cols[row];
                      if (cols.size() > 0 && columns[row] >= cols.begin && columns[row] < cols.end)
                        store_unaligned(to.row_as<T>(row) + columns[row], replacement.lane(row));
                    }
                  });
}

// Room on the stack that is not zeroed.
template <class T, index Size = block_size<T>>
struct buffer {
  alignas(64) T values[Size];

  SOFTNORM_INLINE buffer() {}  // NOLINT(modernize-use-equals-default): that would zero it

  // As a tile's rows, or absent if they do not fit.
  SOFTNORM_INLINE tile_memory for_rows(const patch<T>& area) {
    const index pitch = round_up(area.span.size(), vec<T>::size);
    return pitch * area.last_row <= Size ? memory_at(values, pitch, 0, area.span.begin)
                                         : tile_memory{};
  }
};

template <class T>
using scratch_buffer = buffer<T, scratch_size<T>>;

// Rows shorter than a register lie in the scratch without gaps, so that a map can take them as one.
template <class T>
SOFTNORM_INLINE index scratch_pitch(index cols) {
  return cols < vec<T>::size ? cols : round_up(cols, vec<T>::size);
}

SOFTNORM_END
