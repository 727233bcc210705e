// A row as an operator reads it: values of the compute type, in memory or made block by block.
#pragma once

#include <softnorm/row/staging.hpp>
#include <softnorm/row/threads.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
class source {
 public:
  index size;
  const executor* threads;    // not null if passes over this row should be split
  const T* direct = nullptr;  // the whole row, if it is in memory
  lookahead<T> upcoming{};    // what the pass that writes should prefetch

  source(const source&) = delete;
  source& operator=(const source&) = delete;

  // `count` values from `begin`. Unless the row is direct, count <= block_size<T>.
  SOFTNORM_INLINE const T* fetch(index begin, index count, T* buffer) const {
    SOFTNORM_ASSERT(begin >= 0 && count >= 0 && begin + count <= size);
    SOFTNORM_ASSERT(direct != nullptr || count <= block_size<T>);
    if (direct != nullptr) return direct + begin;
    stage(begin, count, buffer);
    return buffer;
  }

  T value(index position) const {
    T lanes[vec<T>::size];
    return load_unaligned<T>(fetch(position, 1, lanes));
  }

  // Makes the whole row once, in `room`, so that later passes only read it.
  void hold(T* room) {
    if (direct != nullptr) return;
    const index length = size <= task_elements ? task_elements : segment_length(size);
    each_task(threads, divide_up(size, length), [&](index segment) {
      const index end = lesser(size, (segment + 1) * length);
      for (index begin = segment * length; begin < end; begin += block_size<T>) {
        stage(begin, lesser(block_size<T>, end - begin), room + begin);
      }
    });
    direct = room;
  }

 protected:
  source(index length, const executor* split) : size(length), threads(split) {}
  ~source() = default;

  // Writes exactly `count` values.
  virtual void stage(index begin, index count, T* to) const = 0;
};

// Room on the stack for a short row.
template <class T>
struct row_cache {
  alignas(64) T values[cache_size<T>];

  void hold_if_short(source<T>& row) {
    if (row.size <= cache_size<T>) row.hold(values);
  }
};

// A line of the caller's, or an array of ours.
template <class T>
class stored final : public source<T> {
 public:
  stored(const line& values, index length, const executor* split = nullptr)
      : source<T>(length, split), values_(values) {
    this->direct = values.as_array<T>(length);
  }

  stored(T* values, index length)
      : stored(line{reinterpret_cast<char*>(values), 1, element_of<T>}, length) {}

  bool present() const { return values_.type != element::none; }

 private:
  void stage(index begin, index count, T* to) const override {
    read_line(values_.from(begin), count, to);
  }

  line values_;
};

// A row that make(begin, count, to) produces.
template <class T, class Make>
class generated final : public source<T> {
 public:
  generated(index length, const executor* split, Make make)
      : source<T>(length, split), make_(make) {}

 private:
  SOFTNORM_FLATTEN void stage(index begin, index count, T* to) const override {
    make_(begin, count, to);
  }

  Make make_;
};

template <class T, class Make>
generated<T, Make> generate(index size, const executor* threads, Make make) {
  return {size, threads, make};
}

// Room for a block that lives until the end of the expression that asks for it.
template <class T>
struct scratch_block {
  alignas(64) T values[block_size<T>];

  SOFTNORM_INLINE scratch_block() {}  // NOLINT(modernize-use-equals-default): that would zero it
  SOFTNORM_INLINE T* data() { return values; }
};

// The row of f(first[i], more[i]...), computed when it is read. It may be held where its
// inputs are, so they are staged elsewhere.
template <class T, class Function, class... More>
auto derive(Function f, const source<T>& first, const More&... more) {
  return generate<T>(
      first.size, first.threads, [f, &first, &more...](index begin, index count, T* to) {
        reduce_arrays<no_reduction>(count, writer<T>{to}, f,
                                    first.fetch(begin, count, scratch_block<T>().data()),
                                    more.fetch(begin, count, scratch_block<T>().data())...);
      });
}

// The row first, first + 1, ...
template <class T>
auto counting_from(index first, index size, const executor* threads) {
  return generate<T>(size, threads, [first](index begin, index count, T* to) {
    for (index done = 0; done < count; done += vec<T>::size) {
      const vec<T> numbers = vec<T>::ramp() + static_cast<T>(first + begin + done);
      numbers.store_first(to + done, lesser(vec<T>::size, count - done));
    }
  });
}

SOFTNORM_END
