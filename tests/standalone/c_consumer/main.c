#include <softnorm/softnorm.h>
#include <stdio.h>

int main(void) {
  float values[] = {3, 3};
  const softnorm_array x = softnorm_row(values, SOFTNORM_F32, 2);
  const int refused = softnorm_rms_norm(x, x, -1, NULL) == SOFTNORM_INVALID_ARGUMENT;
  if (softnorm_rms_norm(x, x, 0, NULL) != SOFTNORM_OK ||
      softnorm_softmax(x, x, NULL) != SOFTNORM_OK) {
    puts(softnorm_last_error());
    return 1;
  }
  printf("softmax on %s\n", softnorm_backend());
  return refused && values[0] == 0.5F ? 0 : 1;
}
