// A call of a feature map whose output is two rows joined, each as wide as x.
#pragma once

#include <softnorm/scores/score_call.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
class doubling_call : public score_call<T> {
 public:
  doubling_call(const char* name, const tensor& x, const tensor& y, const score_options& o)
      : score_call<T>(name, x, o),
        first_(this->writes_each_row("y", y, 2 * x.cols)),
        second_(first_) {
    this->refuse("range", is_given(o.range));
    if (!y.present()) fail(name, "y is absent");
    if (!is_empty(y)) second_.data = line_of(y, {}).at(x.cols);
  }

  // Calls work(z, the first half of y, the second) for each tile.
  void for_each_tile(
      function_ref<void(score_tile<T>&, const tile_memory&, const tile_memory&)> work) const {
    if (is_empty(first_)) return;
    score_call<T>::for_each_tile([&](score_tile<T>& z, const tile_memory& /*none*/) {
      z.materialize();
      work(z, z.shape.memory_of(first_), z.shape.memory_of(second_));
    });
  }

 private:
  tensor first_;
  tensor second_;
};

SOFTNORM_END
