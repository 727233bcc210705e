// What each release's file checks its values with.
#pragma once

#include <vector>

namespace released {

using numbers = std::vector<double>;

// Returns a value only so that a file can call it before main.
bool add(const char* release, void (*check)());

void expect(const char* what, bool holds);

// To five digits, which any backend gives. A zero must be exact.
void expect_near(const char* what, const numbers& got, const numbers& want);

}  // namespace released
