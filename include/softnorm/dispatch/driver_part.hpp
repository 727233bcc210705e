// The code that depends on the compute type alone, and that most of a backend's objects need. With
// SOFTNORM_DRIVER_APART, the object that has SOFTNORM_DRIVER_PART compiles it for all the others.
#pragma once

#include <softnorm/scores/score_tile.hpp>

#ifdef SOFTNORM_DRIVER_APART

#ifdef SOFTNORM_DRIVER_PART
#define SOFTNORM_INSTANCE template
#else
#define SOFTNORM_INSTANCE extern template
#endif

// Only for a function that is never inlined, since the other objects do not see its body.
#define SOFTNORM_ONCE(function) \
  SOFTNORM_INSTANCE decltype(function<SOFTNORM_COMPUTE_TYPE>) function<SOFTNORM_COMPUTE_TYPE>

SOFTNORM_BEGIN_DETAIL

SOFTNORM_ONCE(share_rows);
SOFTNORM_ONCE(run_rows);
SOFTNORM_ONCE(run_one_row);
SOFTNORM_ONCE(drive_tile);
SOFTNORM_ONCE(drive_patch);
SOFTNORM_ONCE(read_tile);
SOFTNORM_ONCE(write_quantized);
SOFTNORM_ONCE(fill_rows);
SOFTNORM_ONCE(read_patch);
SOFTNORM_ONCE(write_patch);
SOFTNORM_ONCE(read_line);
SOFTNORM_ONCE(write_line);
SOFTNORM_ONCE(fill_line);
SOFTNORM_ONCE(read_bits);
SOFTNORM_ONCE(mask_by_bits);
SOFTNORM_ONCE(report_rows);
SOFTNORM_INSTANCE class score_tile<SOFTNORM_COMPUTE_TYPE>;

SOFTNORM_END

// Attention's object compiles the products for its backward pass too.
#if defined(SOFTNORM_TRAINING_PART) || \
    (defined(SOFTNORM_ONLY_NAMED) && defined(SOFTNORM_NAMED_attention_kernel))
#include <softnorm/attention/products.hpp>

#ifndef SOFTNORM_TRAINING_PART
#undef SOFTNORM_INSTANCE
#define SOFTNORM_INSTANCE template
#endif

SOFTNORM_BEGIN_DETAIL

SOFTNORM_ONCE(multiply);
SOFTNORM_ONCE(multiply_by_rows);
SOFTNORM_ONCE(add_sparse_values);

SOFTNORM_END
#endif

#endif
