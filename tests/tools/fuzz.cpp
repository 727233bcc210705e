// libFuzzer's bytes choose a call, whose outcome must satisfy its oracle: an operator on any arrays
// or on 8-bit views, a backward pass or a loss, attention's backward pass, or any kernel through C.
#include "../c/any_call.hpp"
#include "../support/coded_calls.hpp"
#include "../training/attention_step.hpp"
#include "../training/step.hpp"

namespace test {
namespace {

template <class T>
const T& one_of(const std::vector<T>& all, chooser& choose) {
  return all[static_cast<std::size_t>(choose.below(static_cast<int64_t>(all.size())))];
}

std::string described(const std::string& fault, const std::string& call) {
  return fault.empty() ? fault : fault + "; " + call;
}

std::string fault_of_an_operator(chooser& choose) {
  const spec& op = one_of(all_specs(), choose);
  const scenario s = arbitrary(op, choose, choose.one_in(16) ? 18000 : 1200);
  return judge(op, s, run(op, s)).fault;
}

std::string fault_on_codes(chooser& choose) {
  const spec& op = one_of(all_specs(), choose);
  if (!takes_codes_as_x(op)) return "";
  scenario s = any_in_float(op, choose);
  coded_call* const calls[] = {read_as_codes, write_as_codes, overwrite_codes};
  std::string call;
  const std::string fault =
      calls[takes_codes_as_y(op) ? choose.below(3) : 0](op, s, choose, call, nullptr);
  return described(fault, op.name + "; " + call);
}

std::string fault_in_training(chooser& choose) {
  const training::spec& op = one_of(training::all_specs(), choose);
  const shape size{1 + choose.below(2), 1 + choose.below(20),
                   1 + choose.below(choose.one_in(16) ? 600 : 70)};
  const training::step s =
      any_step(op, size, choose.among<format>({f32, f32, f64, f16, bf16}), choose);
  return described(fault_of(op, s, run(op, s)), op.name + "; " + s.describe());
}

std::string fault_in_attention(chooser& choose) {
  const attention::method& how = one_of(attention::all_methods(), choose);
  return described(attention::fault_of_any_step(how, choose, 400'000), how.name);
}

std::string fault_through_c(chooser& choose) {
  const c::kernel& kernel = one_of(c::all_kernels(), choose);
  return described(c::call_somehow(kernel, choose).fault, kernel.name);
}

}  // namespace
}  // namespace test

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const char* wanted = std::getenv("SOFTNORM_BACKEND");
  const char* found = softnorm_backend();
  if (wanted == nullptr || (found != nullptr && std::strcmp(wanted, found) == 0)) return 0;
  std::fprintf(stderr, "skipped: this CPU has no %s\n", wanted);
  std::exit(0);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t count) {
  std::uint64_t seed = 0;
  if (count < sizeof seed) return 0;
  std::memcpy(&seed, bytes, sizeof seed);
  test::chooser choose(seed, bytes + sizeof seed, count - sizeof seed);
  const std::string fault =
      choose.among({test::fault_of_an_operator, test::fault_on_codes, test::fault_in_training,
                    test::fault_in_attention, test::fault_through_c})(choose);
  if (fault.empty()) return 0;
  std::fprintf(stderr, "%s\n", fault.c_str());
  std::abort();
}
