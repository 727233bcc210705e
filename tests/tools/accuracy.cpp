// Prints each operator's largest error on normal data, for scripts/accuracy: its name, then
// for float and double the error in ULP and as a share of its bound.
#include "../support/scenario.hpp"

int main() {
  for (const test::spec& op : test::all_specs()) {
    if (op.is(test::indices_only)) continue;
    std::printf("%s", op.name.c_str());
    for (const test::format type : {test::f32, test::f64}) {
      if (type == test::f64 &&
          (!test::judges_double || std::getenv("SOFTNORM_TEST_ON_BOCHS") != nullptr)) {
        std::printf(",,");  // the long double is too coarse to judge a double
        continue;
      }
      const test::scenario s = test::plain(op, {1, 4, 1003}, type);
      const test::verdict v = test::judge(op, s, test::run(op, s));
      if (!v.fault.empty()) {
        std::fprintf(stderr, "%s\n", v.fault.c_str());
        return 1;
      }
      std::printf(",%Lf,%Lf", v.worst_ulps, v.worst_share);
    }
    std::printf("\n");
  }
}
