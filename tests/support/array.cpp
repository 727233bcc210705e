#include "array.hpp"

#include <sys/mman.h>
#include <unistd.h>

namespace test {
namespace {

namespace sn = softnorm;

constexpr char filler = 0x5A;

std::size_t page() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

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

array::array(format type, shape size, layout order, int offset) : type_(type), size_(size) {
  const shape step = strides_of(size, order);
  const int64_t reach =
      (size.groups - 1) * step.groups + (size.rows - 1) * step.rows + (size.cols - 1) * step.cols;
  const int64_t span = size.size() == 0 ? 0 : (std::abs(reach) + 1) * type.bytes;
  bytes_ = (static_cast<std::size_t>(span + std::max(offset, 0)) / page() + 1) * page();
  void* mapping = mmap(nullptr, bytes_ + 2 * page(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::runtime_error("mmap failed");
  pages_ = static_cast<char*>(mapping) + page();
  mprotect(pages_, bytes_, PROT_READ | PROT_WRITE);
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

array::~array() { munmap(pages_ - page(), bytes_ + 2 * page()); }

char* array::address(int64_t number) const {
  const int64_t row = number / size_.cols;
  return tensor_.data + type_.bytes * (row / size_.rows * tensor_.group_stride +
                                       row % size_.rows * tensor_.row_stride +
                                       number % size_.cols * tensor_.col_stride);
}

void array::assign(const reals& values) {
  int64_t number = 0;
  for (const real value : values) {
    char* to = address(number++);
    const auto put = [to](auto element) { std::memcpy(to, &element, sizeof element); };
    if (type_ == f32) put(static_cast<float>(value));
    if (type_ == f64) put(static_cast<double>(value));
    if (type_ == flag) put(static_cast<std::uint8_t>(value));
    if (type_.bytes == 2) put(type_.encode_half(value));
  }
}

reals array::values() const {
  reals all(static_cast<std::size_t>(size_.size()));
  int64_t number = 0;
  for (real& value : all) {
    const auto get = [from = address(number++)](auto element) {
      std::memcpy(&element, from, sizeof element);
      return element;
    };
    value = type_ == f32    ? get(float{})
            : type_ == f64  ? get(double{})
            : type_ == flag ? get(std::uint8_t{})
                            : type_.decode_half(get(std::uint16_t{}));
  }
  return all;
}

bool array::gaps_are_intact() const {
  std::vector<char> copy(pages_, pages_ + bytes_);
  for (int64_t number = 0; number < size_.size(); ++number) {
    std::memset(copy.data() + (address(number) - pages_), filler,
                static_cast<std::size_t>(type_.bytes));
  }
  return copy[0] == filler && std::memcmp(copy.data(), copy.data() + 1, bytes_ - 1) == 0;
}

}  // namespace test
