// A row as an operator writes it. A target opens a block for the loop, and closes it afterwards.
#pragma once

#include <softnorm/row/source.hpp>

SOFTNORM_BEGIN_DETAIL

// An output of this many bytes would only push the input out of the cache, so it bypasses it.
inline constexpr index streaming_bytes = index{16} << 20U;

// From this many bytes on, the input is slow enough to fetch that prefetching pays for its
// instructions.
inline constexpr index distant_bytes = index{2} << 20U;

template <class T>
bool is_distant(const tensor& array) {
  return has_plain_rows<T>(array, array.cols) &&
         array.groups * array.rows * array.cols >= distant_bytes / index{sizeof(T)};
}

// The kind of store follows the size of the whole call, and never changes a value.
template <class T>
bool should_stream(const tensor& y, bool in_place) {
  return !in_place && y.cols >= block_size<T> / 2 && has_plain_rows<T>(y, y.cols) &&
         y.groups * y.rows * y.cols >= streaming_bytes / index{sizeof(T)} &&
         reinterpret_cast<std::uintptr_t>(y.data) % sizeof(T) == 0;
}

// How many elements ahead to prefetch x, or 0: by some rows, or a little way along a row that is
// too long to wait in the cache.
template <class T>
index distance_ahead(const tensor& x, index rows) {
  if (!is_distant<T>(x)) return 0;
  return x.cols > 2 * task_elements ? block_size<T>
                                    : rows * (x.rows > 1 ? x.row_stride : x.group_stride);
}

template <class T>
lookahead<T> lookahead_for(const tensor& x, place at, index first_col) {
  const index ahead = distance_ahead<T>(x, 1);
  return lookahead<T>::of(ahead == 0 ? nullptr : plain_row<T>(x, at) + first_col, ahead);
}

template <class T>
struct no_target {
  struct room {};

  static bool is_direct() { return true; }
  static index limit(index /*begin*/, index count) { return count; }
  static no_writer<T> open(index /*begin*/, index /*count*/, room& /*room*/,
                           lookahead<T> /*ahead*/) {
    return {};
  }
  static void close(index /*begin*/, index /*count*/, room& /*room*/) {}
  static void finish() {}
};

template <class T>
class target {
 public:
  using room = scratch_block<T>;

  target(const line& values, index length, bool streaming = false)
      : values_(values),
        direct_(values.as_array<T>(length)),
        size_(length),
        streaming_(streaming) {}

  target(T* values, index length)
      : target(line{reinterpret_cast<char*>(values), 1, element_of<T>}, length) {}

  const line& values() const { return values_; }
  T* direct() const { return direct_; }
  bool streams() const { return streaming_; }

  // For a pass whose results are read again, or reduced: streaming would regroup them.
  target cached() const { return {values_, size_}; }

  void fill(T value) const { fill_line(values_, size_, value); }

  bool is_direct() const { return direct_ != nullptr; }

  // Streaming stores start at a cache line, so the elements before it are a block of their own.
  index limit(index begin, index count) const {
    const index head = streaming_ ? to_cache_line(direct_ + begin) : 0;
    return head == 0 ? count : lesser(head, count);
  }

  SOFTNORM_INLINE writer<T> open(index begin, index /*count*/, room& block,
                                 lookahead<T> ahead) const {
    if (direct_ == nullptr) return {block.data(), ahead};
    return {direct_ + begin, ahead, streaming_ && to_cache_line(direct_ + begin) == 0};
  }

  SOFTNORM_INLINE void close(index begin, index count, room& block) const {
    if (direct_ == nullptr) write_line(block.data(), count, values_.from(begin));
  }

  // Makes streamed values visible to other threads.
  void finish() const {
    if (streaming_) vec<T>::fence();
  }

 private:
  line values_;
  T* direct_;
  index size_;
  bool streaming_;
};

// A target that applies a norm's weight and bias, either of which may be absent.
template <class T>
struct affine_target {
  struct room {
    scratch_block<T> out, weight, bias;
  };

  target<T> out;
  stored<T> weight;
  stored<T> bias;
  T offset;

  bool is_direct() const {
    return out.is_direct() && (!weight.present() || weight.direct != nullptr) &&
           (!bias.present() || bias.direct != nullptr);
  }

  index limit(index begin, index count) const { return out.limit(begin, count); }

  SOFTNORM_INLINE affine_writer<T> open(index begin, index count, room& blocks,
                                        lookahead<T> ahead) const {
    return {out.open(begin, count, blocks.out, ahead),
            weight.present() ? weight.fetch(begin, count, blocks.weight.data()) : nullptr,
            bias.present() ? bias.fetch(begin, count, blocks.bias.data()) : nullptr, offset};
  }

  void close(index begin, index count, room& blocks) const { out.close(begin, count, blocks.out); }
  void finish() const { out.finish(); }
};

SOFTNORM_END
