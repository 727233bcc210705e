// libFuzzer's bytes choose an operator and a scenario, and the outcome must satisfy the oracle.
#include "../support/scenario.hpp"

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const char* wanted = std::getenv("SOFTNORM_BACKEND");
  if (wanted == nullptr || std::strcmp(wanted, softnorm::backend()) == 0) return 0;
  std::fprintf(stderr, "skipped: this CPU has no %s\n", wanted);
  std::exit(0);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t count) {
  std::uint64_t seed = 0;
  if (count < sizeof seed) return 0;
  std::memcpy(&seed, bytes, sizeof seed);
  test::chooser choose(seed, bytes + sizeof seed, count - sizeof seed);
  const auto& specs = test::all_specs();
  const test::spec& op =
      specs[static_cast<std::size_t>(choose.below(static_cast<std::int64_t>(specs.size())))];
  const test::scenario s = test::arbitrary(op, choose, choose.one_in(16) ? 18000 : 1200);
  const std::string fault = test::judge(op, s, test::run(op, s)).fault;
  if (fault.empty()) return 0;
  std::fprintf(stderr, "%s\n", fault.c_str());
  std::abort();
}
