// An array of any type and layout between two pages that fault when touched.
#pragma once

#include <softnorm/core/tensor.hpp>

#include "format.hpp"

namespace test {

struct shape {
  int64_t groups = 1;
  int64_t rows = 1;
  int64_t cols = 1;

  int64_t size() const { return groups * rows * cols; }
};

// In `across` the rows lie side by side, and in the last two the groups do.
enum class layout { dense, padded, strided, across, reversed, column_major, groups_last };

// Bytes from the page before the array to its start, or `at_end` to touch the page after.
inline constexpr int at_end = -1;

class array {
 public:
  array(format type, shape size, layout order = layout::dense, int offset = at_end);
  array(const array&) = delete;
  array& operator=(const array&) = delete;
  ~array();

  const softnorm::detail::tensor& erased() const { return tensor_; }

  void assign(const reals& values);
  reals values() const;

  // False if a byte between or around the elements was written.
  bool gaps_are_intact() const;

 private:
  template <class Visit>
  void each_address(const Visit& visit) const;

  format type_;
  shape size_;
  layout order_;
  softnorm::detail::tensor tensor_;
  char* pages_;
  std::size_t bytes_;
};

}  // namespace test
