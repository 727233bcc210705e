#include "array.hpp"

#include <map>

#include "pages.hpp"

namespace test {
namespace {

namespace sn = softnorm;

constexpr char filler = 0x5A;

// Mapping pages takes longer than most calls, so short runs of them are used again.
std::vector<char*>& idle_pages(std::size_t bytes) {
  static std::map<std::size_t, std::vector<char*>> all;
  return all[bytes];
}

char* take_pages(std::size_t bytes) {
  std::vector<char*>& idle = idle_pages(bytes);
  if (!idle.empty()) {
    char* pages = idle.back();
    idle.pop_back();
    return pages;
  }
  char* pages = reserve_pages(bytes + 2 * page_size()) + page_size();
  open_pages(pages, bytes);
  return pages;
}

shape strides_of(shape size, layout order) {
  switch (order) {
    case layout::padded:
      return {size.rows * (size.cols + 3) + 5, size.cols + 3, 1};
    case layout::strided:
      return {3 * size.rows * size.cols, 3 * size.cols, 3};
    case layout::across:
      return {size.rows * size.cols, 1, size.rows};
    case layout::reversed:
      return {-size.rows * size.cols, -size.cols, -1};
    case layout::column_major:
      return {1, size.groups, size.groups * size.rows};
    case layout::groups_last:
      return {1, size.groups * size.cols, size.groups};
    default:
      return {size.rows * size.cols, size.cols, 1};
  }
}

template <class T>
sn::detail::tensor erase(void* data, shape size, shape step) {
  return sn::detail::tensor(sn::view(static_cast<T*>(data), {size.groups, size.rows, size.cols},
                                     {step.groups, step.rows, step.cols}));
}

}  // namespace

array::array(format type, shape size, layout order, int offset)
    : type_(type), size_(size), order_(order) {
  const shape step = strides_of(size, order);
  const int64_t reach =
      (size.groups - 1) * step.groups + (size.rows - 1) * step.rows + (size.cols - 1) * step.cols;
  const int64_t span = size.size() == 0 ? 0 : (std::abs(reach) + 1) * type.bytes;
  bytes_ = (static_cast<std::size_t>(span + std::max(offset, 0)) / page_size() + 1) * page_size();
  pages_ = take_pages(bytes_);
  std::memset(pages_, filler, bytes_);

  char* data = offset == at_end ? pages_ + bytes_ - span : pages_ + offset;
  if (reach < 0 && span > 0) data += span - type.bytes;
  const auto make = type == f32    ? erase<float>
                    : type == f64  ? erase<double>
                    : type == f16  ? erase<sn::f16>
                    : type == bf16 ? erase<sn::bf16>
                                   : erase<std::uint8_t>;
  tensor_ = make(data, size, step);
}

array::~array() {
  if (bytes_ <= std::size_t{1} << 18U) {
    idle_pages(bytes_).push_back(pages_);
  } else {
    release_pages(pages_ - page_size(), bytes_ + 2 * page_size());
  }
}

template <class Visit>
void array::each_address(const Visit& visit) const {
  for (int64_t group = 0; group < size_.groups; ++group) {
    for (int64_t row = 0; row < size_.rows; ++row) {
      const int64_t first = group * tensor_.group_stride + row * tensor_.row_stride;
      for (int64_t col = 0; col < size_.cols; ++col)
        visit(tensor_.data + type_.bytes * (first + col * tensor_.col_stride));
    }
  }
}

void array::assign(const reals& values) {
  if (static_cast<int64_t>(values.size()) != size_.size())
    throw std::logic_error("the values do not fill the array");
  const real* next = values.data();
  const auto put_each = [&](auto encode) {
    each_address([&](char* to) {
      const auto element = encode(*next++);
      std::memcpy(to, &element, sizeof element);
    });
  };
  if (type_ == f32) put_each([](real v) { return static_cast<float>(v); });
  if (type_ == f64) put_each([](real v) { return static_cast<double>(v); });
  if (type_ == flag) put_each([](real v) { return static_cast<std::uint8_t>(v); });
  if (type_.bytes == 2) put_each([this](real v) { return type_.encode_half(v); });
}

reals array::values() const {
  reals all(static_cast<std::size_t>(size_.size()));
  real* next = all.data();
  const auto get_each = [&](auto element, auto decode) {
    each_address([&](const char* from) {
      std::memcpy(&element, from, sizeof element);
      *next++ = decode(element);
    });
  };
  const auto same = [](real v) { return v; };
  if (type_ == f32) get_each(float{}, same);
  if (type_ == f64) get_each(double{}, same);
  if (type_ == flag) get_each(std::uint8_t{}, same);
  if (type_.bytes == 2)
    get_each(std::uint16_t{}, [this](std::uint16_t bits) { return type_.decode_half(bits); });
  return all;
}

bool array::gaps_are_intact() const {
  std::vector<char> copy(pages_, pages_ + bytes_);
  const auto bytes = static_cast<std::size_t>(type_.bytes);
  if (order_ == layout::dense || order_ == layout::across) {
    std::fill_n(copy.begin() + (tensor_.data - pages_), size_.size() * type_.bytes, filler);
  } else {
    each_address([&](const char* at) { std::memset(copy.data() + (at - pages_), filler, bytes); });
  }
  return copy[0] == filler && std::memcmp(copy.data(), copy.data() + 1, bytes_ - 1) == 0;
}

}  // namespace test
