// The C interface's batches of sequences.
#include <softnorm/c/library.hpp>

namespace softnorm::detail::c {

static_assert(SOFTNORM_PACKED == static_cast<int>(batch_kind::packed) &&
              SOFTNORM_PAGED_BY_HEAD == static_cast<int>(batch_kind::paged_by_head));

softnorm::batch sequences(const char* kernel, const char* name, const softnorm_batch& given) {
  if (given.kind < SOFTNORM_ONE_SEQUENCE || given.kind > SOFTNORM_PAGED_BY_HEAD ||
      (given.kind == SOFTNORM_ONE_SEQUENCE && given.query_starts.type != 0) ||
      (given.kind < SOFTNORM_PAGED && given.table.type != 0))
    fail_to_match(kernel, name, "softnorm_packed, softnorm_paged or softnorm_paged_by_head");
  return batch_of(
      static_cast<batch_kind>(given.kind), operand(kernel, "query_starts", given.query_starts),
      operand(kernel, given.kind == SOFTNORM_PACKED ? "key_starts" : "key_counts", given.keys),
      operand(kernel, "table", given.table), given.size);
}

}  // namespace softnorm::detail::c

softnorm_batch softnorm_packed(softnorm_array query_starts, softnorm_array key_starts) {
  return {SOFTNORM_PACKED, query_starts, key_starts, {}, 0};
}

softnorm_batch softnorm_paged(softnorm_array query_starts, softnorm_array key_counts,
                              softnorm_array table, int64_t page_size) {
  return {SOFTNORM_PAGED, query_starts, key_counts, table, page_size};
}

softnorm_batch softnorm_paged_by_head(softnorm_array query_starts, softnorm_array key_counts,
                                      softnorm_array table, int64_t key_heads) {
  return {SOFTNORM_PAGED_BY_HEAD, query_starts, key_counts, table, key_heads};
}
