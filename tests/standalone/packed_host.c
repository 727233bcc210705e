// A C host that includes the header under its own packing, and keeps that packing afterwards.
#pragma pack(2)
#include <softnorm/softnorm.h>

struct own_record {
  char first;
  int32_t second;
};

int main(void) {
  float values[] = {0, 0, 9};
  softnorm_score_options options = softnorm_score_defaults();
  options.range = softnorm_lengths(softnorm_number(2));
  const softnorm_array x = softnorm_row(values, SOFTNORM_F32, 3);
  const int ran = softnorm_softmax(x, x, &options) == SOFTNORM_OK;
  return ran && values[0] == 0.5F && values[2] == 0 && sizeof(struct own_record) == 6 ? 0 : 1;
}
