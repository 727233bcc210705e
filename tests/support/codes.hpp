// 8-bit arrays between guard pages, and their codes described without the library's conversions.
#pragma once

#include "scenario.hpp"

namespace test {

enum class code { int8, uint8, e4m3, e5m2 };

// What a byte stands for, before its zero point and scale.
real value_of(code kind, int byte);

// The byte of `value`, which is in units of the scale. A NaN is given as a positive one.
int nearest_byte(code kind, real value, int zero_point = 0);

enum class scaling { one_number, given, computed, q8_0 };

struct coding {
  code kind = code::int8;
  scaling scales = scaling::one_number;
  int64_t blocks = 1;  // in a row
  int zero_point = 0;
  int64_t stated_block = 0;  // 0 if the blocks divide the row evenly, and the scales' shape says so

  std::string describe() const;
};

// Any coding that a row of `cols` can have.
coding any_coding(int64_t cols, chooser& choose);

class coded_array {
 public:
  // Its codes are random, and its scales put the largest code near `reach`.
  coded_array(coding how, shape size, layout order, real reach, chooser& choose);

  sn::quantized_view view() const;

  // Rounded to float.
  reals values() const;

  // Empty if it holds the codes and scales of `values`, and nothing around them was written.
  std::string fault_as_output(const reals& values) const;

 private:
  int64_t block_size() const;
  int64_t block_of(int64_t element) const;
  std::vector<int> bytes() const;
  reals scales() const;

  coding how_;
  shape size_;
  array codes_;
  array scales_;
};

}  // namespace test
