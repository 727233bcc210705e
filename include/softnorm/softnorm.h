// The C interface: every kernel, in C99. Link the dispatch library. docs/c.md is its guide.
#pragma once

#include <softnorm/c/arguments.h>
#include <softnorm/c/kernels.h>
#include <softnorm/c/training.h>

SOFTNORM_BEGIN_C

/// The message of this thread's last call that failed, or "" if none has. It stays until another
/// call of this thread fails.
SOFTNORM_API const char* softnorm_last_error(void);

/// "avx512", "avx2", "sse2" or "neon". NULL if none can be used, and `softnorm_last_error` says
/// why.
SOFTNORM_API const char* softnorm_backend(void);

/// The heads x queries x keys bias that a table of `softnorm_alibi` or its like holds, where query
/// i is at position i + offset. With a KV cache, the offset is keys - queries.
SOFTNORM_API softnorm_status softnorm_by_distance(softnorm_array table, int64_t queries,
                                                  int64_t keys, int64_t offset,
                                                  softnorm_array* bias);

/// How many doubles the option `work` needs for x.
SOFTNORM_API softnorm_status softnorm_work_size(softnorm_array x, size_t* size);

/// Makes `state` that of both parts of a row. The factors, which may be NULL, are for whatever was
/// made from each part's weights. To add a sink, merge the state {logit, 1}.
SOFTNORM_API softnorm_status softnorm_merge_float_state(softnorm_float_state* state,
                                                        softnorm_float_state other, float* factor,
                                                        float* other_factor);
SOFTNORM_API softnorm_status softnorm_merge_double_state(softnorm_double_state* state,
                                                         softnorm_double_state other,
                                                         double* factor, double* other_factor);

/// ln sum e^z over all that a state has seen.
SOFTNORM_API softnorm_status softnorm_float_state_logsumexp(softnorm_float_state state,
                                                            float* result);
SOFTNORM_API softnorm_status softnorm_double_state_logsumexp(softnorm_double_state state,
                                                             double* result);

SOFTNORM_END_C

#include <softnorm/c/by_type.h>
