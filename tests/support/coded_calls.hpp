// Calls of any operator on 8-bit views, each of which returns its fault or nothing.
#pragma once

#include "codes.hpp"
#include "scenario.hpp"

namespace test {

bool takes_codes_as_x(const spec& op);
bool takes_codes_as_y(const spec& op);

// `op` with a view in the place of x, of y, or of both.
spec on_views(spec op, const coded_array* x, const coded_array* y);

// Any scenario in float. Now and then its rows suit Q8_0, or are longer than the stack holds.
scenario any_in_float(const spec& op, chooser& choose);

// These also describe what they chose.
using coded_call = std::string(const spec& op, scenario& s, chooser& choose,
                               std::string& description, const watcher& watch);
coded_call read_as_codes;   // against the oracle
coded_call write_as_codes;  // against the call in float
coded_call overwrite_codes;

}  // namespace test
