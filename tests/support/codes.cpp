#include "codes.hpp"

#include <cstdlib>
#include <functional>
#include <sstream>

namespace test {
namespace {

constexpr int64_t q8_0_bytes = 34;

bool is_integer(code kind) { return kind == code::int8 || kind == code::uint8; }

float largest_code(code kind) {
  return is_integer(kind) ? 127.0F : kind == code::e4m3 ? 448.0F : 57344.0F;
}

shape stored_shape(const coding& how, shape size) {
  if (how.scales != scaling::q8_0) return size;
  return {size.groups, size.rows, how.blocks * q8_0_bytes};
}

template <class Element>
sn::view<Element> view_as(const array& stored) {
  const sn::detail::tensor& t = stored.erased();
  return {reinterpret_cast<Element*>(t.data),
          {t.groups, t.rows, t.cols},
          {t.group_stride, t.row_stride, t.col_stride}};
}

// How a block is written: its stored scale, and what each value is in steps of a code.
struct block_rule {
  real scale;
  std::function<float(float)> in_steps;
};

float largest_live(const reals& block) {
  return static_cast<float>(
      largest_of(each(block, [](real v) { return v == -inf ? 0 : std::abs(v); })));
}

bool has_excluded(const reals& block) { return std::count(block.begin(), block.end(), -inf) > 0; }

block_rule given_rule(float scale) {
  return {scale, [scale](float value) { return scale == 0 ? 0 : value / scale; }};
}

block_rule computed_rule(code kind, const reals& block) {
  const float top = largest_code(kind);
  float scale = largest_live(block) / top;
  if (std::isfinite(scale) && std::isinf(scale * top)) scale = std::nextafter(scale, 0.0F);
  return given_rule(scale == 0 && has_excluded(block) ? 0x1p126F / top : scale);
}

block_rule q8_0_rule(const reals& block) {
  float top = largest_live(block);
  if (f16.round(top / 127) == 0 && has_excluded(block)) top = 127 * 65504;
  if (std::isfinite(top)) top = std::min<float>(top, 127 * 65504);
  // Bochs rounds a tie to f16 away from zero. So small a step moves only a tie.
  static const real on_emulator =
      std::getenv("SOFTNORM_TEST_ON_BOCHS") != nullptr ? 1 + 0x1p-40 : 1;
  real scale = f16.round(top / 127 * on_emulator);
  if (top <= 65504 && std::isinf(f16.round(127 * scale))) scale -= 0.5;
  const float factor = top < 0x1p-121F ? 0 : 127 / top;
  return {scale, [factor](float value) { return value * factor; }};
}

}  // namespace

real value_of(code kind, int byte) {
  if (is_integer(kind)) return kind == code::int8 && byte > 127 ? byte - 256 : byte;
  const int steps = kind == code::e4m3 ? 8 : 4;  // in a binade
  const int least = kind == code::e4m3 ? -9 : -16;
  const int binade = byte % 128 / steps;
  real size = binade == 0 ? byte % steps * two_to(least)
                          : (steps + byte % steps) * two_to(least + binade - 1);
  // NOLINTNEXTLINE(bugprone-narrowing-conversions): it takes a NaN for a value that changed
  if (size > largest_code(kind)) size = kind == code::e5m2 && byte % steps == 0 ? inf : nan;
  return byte > 127 ? -size : size;
}

int nearest_byte(code kind, real value, int zero_point) {
  if (is_integer(kind)) {
    const real lowest = kind == code::int8 ? -128 : 0;
    const real level = (std::isnan(value) ? 0 : std::rint(value)) + zero_point;
    return (static_cast<int>(std::clamp(level, lowest, lowest + 255)) + 256) % 256;
  }
  if (std::isnan(value)) return 127;
  const real size = std::min<real>(std::abs(value), largest_code(kind));
  int below = 0;
  for (int step = 64; step > 0; step /= 2) below += value_of(kind, below + step) <= size ? step : 0;
  const real past_middle = 2 * size - value_of(kind, below) - value_of(kind, below + 1);
  return below + (past_middle > 0 || (past_middle == 0 && below % 2 == 1)) +
         (std::signbit(value) ? 128 : 0);
}

std::string coding::describe() const {
  const char* kinds[] = {"int8", "uint8", "e4m3", "e5m2"};
  const char* ways[] = {"one scale", "given scales", "computed scales", "q8_0"};
  return std::string(kinds[static_cast<int>(kind)]) + " with " + ways[static_cast<int>(scales)] +
         ", " + std::to_string(blocks) + " blocks, stated size " + std::to_string(stated_block) +
         ", zero point " + std::to_string(zero_point);
}

coding any_coding(int64_t cols, chooser& choose) {
  if (cols % 32 == 0 && cols > 0 && choose.one_in(2)) return {code::int8, scaling::q8_0, cols / 32};
  coding how{static_cast<code>(choose.below(4)), static_cast<scaling>(choose.below(3))};
  if (how.scales == scaling::computed && how.kind == code::uint8) how.kind = code::int8;
  if (how.scales != scaling::one_number && cols > 0 && choose.one_in(2)) {
    how.blocks = 1 + choose.below(choose.one_in(2) ? cols : 4);
    while (cols % how.blocks != 0) --how.blocks;
  }
  if (how.scales != scaling::one_number && cols > 0 && choose.one_in(3)) {
    how.stated_block = 1 + choose.below(choose.one_in(2) ? cols + 2 : 40);
    how.blocks = (cols + how.stated_block - 1) / how.stated_block;
  }
  if (how.scales != scaling::computed && is_integer(how.kind) && choose.one_in(2))
    how.zero_point = static_cast<int>(choose.below(256)) - (how.kind == code::int8 ? 128 : 0);
  return how;
}

coded_array::coded_array(coding how, shape size, layout order, real reach, chooser& choose)
    : how_(how),
      size_(size),
      codes_(flag, stored_shape(how, size), how.scales == scaling::q8_0 ? layout::dense : order),
      scales_(f32, {size.groups, size.rows, how.blocks}, order) {
  reals scales(static_cast<std::size_t>(size.groups * size.rows * how.blocks));
  for (real& scale : scales) {
    const auto share = static_cast<real>(how.scales == scaling::one_number ? 7 : choose.below(64));
    scale = reach / largest_code(how.kind) * (1 - share / 100);
  }
  scales_.assign(scales);
  reals stored;
  for (int64_t i = 0; i < size.size(); ++i) {
    if (how.scales == scaling::q8_0 && i % 32 == 0) {
      const int half = f16.encode_half(scales.begin()[i / 32]);
      for (const int byte : {half % 256, half / 256}) stored.push_back(byte);
    }
    const auto byte = static_cast<int>(choose.below(256));
    const bool is_plain = std::isfinite(value_of(how.kind, byte)) || choose.one_in(2 * size.cols);
    stored.push_back(is_plain ? byte : 0);
  }
  codes_.assign(stored);
}

sn::quantized_view coded_array::view() const {
  const sn::detail::tensor& stored = codes_.erased();
  if (how_.scales == scaling::q8_0)
    return sn::q8_0(stored.data, {size_.groups, size_.rows, size_.cols});
  const auto with_scales = [this](auto codes) {
    if (how_.stated_block > 0 && how_.scales == scaling::computed)
      return sn::auto_scaled(codes, view_as<float>(scales_), how_.stated_block);
    if (how_.stated_block > 0)
      return sn::quantized(codes, view_as<const float>(scales_), how_.zero_point,
                           how_.stated_block);
    if (how_.scales == scaling::computed) return sn::auto_scaled(codes, view_as<float>(scales_));
    if (how_.scales == scaling::given)
      return sn::quantized(codes, view_as<const float>(scales_), how_.zero_point);
    return sn::quantized(codes, size_.size() == 0 ? 1 : scales()[0], how_.zero_point);
  };
  if (how_.kind == code::int8) return with_scales(view_as<std::int8_t>(codes_));
  if (how_.kind == code::uint8) return with_scales(view_as<std::uint8_t>(codes_));
  return how_.kind == code::e4m3 ? with_scales(view_as<sn::f8_e4m3>(codes_))
                                 : with_scales(view_as<sn::f8_e5m2>(codes_));
}

int64_t coded_array::block_size() const {
  return how_.stated_block > 0 ? how_.stated_block : size_.cols / how_.blocks;
}

int64_t coded_array::block_of(int64_t element) const {
  return element / size_.cols * how_.blocks + element % size_.cols / block_size();
}

std::vector<int> coded_array::bytes() const {
  std::vector<int> all;
  int64_t at = 0;
  for (const real byte : codes_.values()) {
    if (how_.scales != scaling::q8_0 || at++ % q8_0_bytes >= 2)
      all.push_back(static_cast<int>(byte));
  }
  return all;
}

reals coded_array::scales() const {
  if (how_.scales != scaling::q8_0) return scales_.values();
  const reals stored = codes_.values();
  reals all;
  for (auto block = stored.begin(); block != stored.end(); block += q8_0_bytes)
    all.push_back(f16.decode_half(static_cast<std::uint16_t>(block[0] + 256 * block[1])));
  return all;
}

reals coded_array::values() const {
  const reals factors = scales();
  reals all;
  for (const int byte : bytes()) {
    const real scale = factors.begin()[block_of(static_cast<int64_t>(all.size()))];
    all.push_back(f32.round(scale * (value_of(how_.kind, byte) - how_.zero_point)));
  }
  return all;
}

std::string coded_array::fault_as_output(const reals& values) const {
  if (!codes_.gaps_are_intact() || !scales_.gaps_are_intact()) return "a gap was written";
  const std::vector<int> got = bytes();
  const reals stored = scales();
  std::ostringstream text;
  text.precision(9);
  block_rule rule;
  for (int64_t i = 0; i < size_.size(); ++i) {
    if (const int64_t col = i % size_.cols; col % block_size() == 0) {
      const real own = stored.begin()[block_of(i)];
      const reals block(values.begin() + i,
                        values.begin() + i + std::min(block_size(), size_.cols - col));
      rule = how_.scales == scaling::q8_0       ? q8_0_rule(block)
             : how_.scales == scaling::computed ? computed_rule(how_.kind, block)
                                                : given_rule(static_cast<float>(own));
      if (!same_bits({own}, {rule.scale})) {
        text << "the scale at " << i << " is " << own << ", not " << rule.scale;
        break;
      }
    }
    const auto value = static_cast<float>(values.begin()[i]);
    real steps = rule.in_steps(value);
    if (how_.scales >= scaling::computed && is_integer(how_.kind))
      steps = std::max<real>(steps, -127);
    const int byte = nearest_byte(how_.kind, steps, how_.zero_point);
    if (got.begin()[i] == byte || (byte == 127 && std::isnan(steps) && got.begin()[i] == 255))
      continue;
    text << "element " << i << ", " << value << " over " << rule.scale << ", has the byte "
         << got.begin()[i];
    break;
  }
  return text.str();
}

}  // namespace test
