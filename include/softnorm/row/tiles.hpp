// Short rows of scores, several at a time. Each step runs over the whole tile before the next, so
// the waits of one row (a reduction, a division) overlap with the work of the others.
#pragma once

#include <softnorm/row/exponentials.hpp>

SOFTNORM_BEGIN_DETAIL

// True if a call's scores are at most a scale and a bias away from x.
template <class T>
bool suits_tiles(const score_call<T>& call) {
  const score_options& o = call.options();
  const index cols = call.x().cols;
  return cols > 0 && cols <= cache_size<T> && o.softcap == 0 && !o.keep.present() &&
         (!o.bias.present() || has_plain_rows<T>(o.bias, cols));
}

// The rows of a tile whose top is moderate: there a score of -inf has the weight 0 whether it is
// excluded or overflowed, and nothing else needs care.
template <class T>
class tile {
 public:
  static constexpr index most_rows = 16;

  struct row {
    place at;
    interval cols;
    const T* z;
    T* room;  // on the stack
    T* y;     // where the results go: the output if that is an array of T, and the room if not
    lookahead<T> upcoming;
  };

  index count = 0;
  row rows[most_rows];
  T tops[most_rows] = {};  // sink included
  T sinks[most_rows];

  explicit tile(const score_call<T>& call)
      : call_(call),
        pitch_(round_up(call.x().cols, 64 / sizeof(T))),
        height_(clamp<index>(cache_size<T> / 2 / pitch_, 1, most_rows)),
        streams_(call.streams()) {
    SOFTNORM_ASSERT(suits_tiles(call));
  }

  bool streams() const { return streams_; }

  // Calls work() with each tile of the rows [first, last) open, and careful() for the rows left
  // out.
  template <class Work>
  SOFTNORM_INLINE void each(index first, index last, const Work& work,
                            typename score_call<T>::row_work careful) {
    each_run_of_rows(first, last, call_.x().rows, height_, [&](place at, index height) {
      open(at, height, careful);
      work();
      close();
    });
    if (streams_) vec<T>::fence();
  }

  // Writes f(values) as a row's results.
  template <class Function>
  SOFTNORM_INLINE void write(const row& r, const Function& f, const T* values) const {
    map_array(r.cols.size(), streams_ ? to_cache_line(r.y) : 0, writer<T>{r.y, {}, streams_}, f,
              values);
  }

 private:
  SOFTNORM_NOINLINE SOFTNORM_FLATTEN void open(place first, index height,
                                               typename score_call<T>::row_work careful) {
    const score_options& o = call_.options();
    const index cols = call_.x().cols;
    const bool plain_x = has_plain_rows<T>(call_.x(), cols);
    const bool plain_y = has_plain_rows<T>(call_.y(), cols);
    const bool ranged = is_given(o.range);
    const bool bare = plain_x && equals(o.scale, 1) && !o.bias.present();
    const bool sunk = is_given(o.sink);
    const index ahead = distance_ahead<T>(call_.x(), height_);
    const strided<const T> x(plain_x ? call_.x() : no_array, first);
    const strided<T> y(plain_y ? call_.y() : no_array, first);

    index kept = 0;
    for (index i = 0; i < height; ++i) {
      row& r = rows[kept];
      r.at = {first.group, first.row + i};
      r.cols = ranged ? call_.columns(r.at) : interval{0, cols};
      r.z = plain_x ? x[i] + r.cols.begin : nullptr;
      r.room = cache_.values + kept * pitch_;
      r.y = plain_y ? y[i] + r.cols.begin : r.room;
      r.upcoming = lookahead<T>::of(r.z, ahead);
      // What lies outside the range is filled last, and its lines can arrive meanwhile.
      if (ranged && ahead != 0 && plain_y) {
        prefetch_bytes<T>(y[i], 0, r.cols.begin * index{sizeof(T)});
        prefetch_bytes<T>(y[i], r.cols.end * index{sizeof(T)}, cols * index{sizeof(T)});
      }
      const T top =
          bare ? reduce_arrays<greatest<T>>(r.cols.size(), no_writer<T>{}, unchanged, r.z).result()
               : stage(r);
      sinks[kept] = sunk ? static_cast<T>(value_at(o.sink, r.at, call_.x().rows)) : -infinity<T>;
      tops[kept] = greater(top, sinks[kept]);
      if (top > -moderate<T> && tops[kept] < moderate<T>) {
        ++kept;
      } else {
        tops[kept] = 0;  // it may share a register with the tops that are kept
        call_.one_row(r.at, nullptr, careful);
      }
    }
    count = kept;
  }

  // Makes a row's scores in its room, and returns their top.
  SOFTNORM_INLINE T stage(row& r) const {
    const score_options& o = call_.options();
    const index size = r.cols.size();
    const T* x = r.z != nullptr
                     ? r.z
                     : borrow_line(line_of(call_.x(), r.at).from(r.cols.begin), size, r.room);
    const vec<T> scale = static_cast<T>(value_at(o.scale, r.at, call_.x().rows));
    r.z = r.room;
    if (!o.bias.present()) {
      return reduce_arrays<greatest<T>>(
                 size, writer<T>{r.room}, [=](vec<T> v) { return v * scale; }, x)
          .result();
    }
    const vec<T> factor = static_cast<T>(value_at(o.bias_scale, r.at, call_.x().rows));
    const T* bias = plain_row<T>(o.bias, r.at) + r.cols.begin;
    if (o.bias.row_stride != 0) {
      r.upcoming.also =
          lookahead<T>::of(bias, height_ * o.bias.row_stride).address - r.upcoming.address;
    }
    const auto scores = [=](vec<T> v, vec<T> b) { return v * scale + b * factor; };
    return reduce_arrays<greatest<T>>(size, writer<T>{r.room}, scores, x, bias).result();
  }

  SOFTNORM_NOINLINE void close() const {
    const bool plain_y = has_plain_rows<T>(call_.y(), call_.y().cols);
    if (plain_y && !is_given(call_.options().range)) return;
    for (const row* r = rows; r != rows + count; ++r) {
      if (!plain_y)
        write_line(r->room, r->cols.size(), line_of(call_.y(), r->at).from(r->cols.begin));
      call_.fill_outside(r->at, r->cols);
    }
  }

  static constexpr tensor no_array{};

  const score_call<T>& call_;
  index pitch_;
  index height_;
  bool streams_;
  row_cache<T> cache_;
};

SOFTNORM_END
