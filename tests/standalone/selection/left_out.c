// As left_out.cpp, through the C interface.
#include <softnorm/softnorm.h>
#include <stdio.h>
#include <string.h>

static int faults = 0;

static void expect(int holds, const char* what) {
  if (!holds) printf("wrong: %s\n", what);
  faults += !holds;
}

static void expect_refusal(const char* advice, softnorm_status status) {
  expect(status == SOFTNORM_INVALID_ARGUMENT && strstr(softnorm_last_error(), advice), advice);
}

int main(void) {
  int8_t codes[] = {4, 4};
  const softnorm_array coded = softnorm_quantized(softnorm_row(codes, SOFTNORM_I8, 2), 0.25, 0);
  expect(softnorm_softmax(coded, coded, NULL) == SOFTNORM_OK && codes[0] == 2, "8-bit arrays");

  const float inputs[] = {2, 2};
  float outputs[] = {7, 7};
  double doubles[] = {7, 7};
  int64_t token = 7;
  const softnorm_array x = softnorm_row(inputs, SOFTNORM_F32, 2);
  const softnorm_array y = softnorm_row(outputs, SOFTNORM_F32, 2);
  const softnorm_array wide = softnorm_row(doubles, SOFTNORM_F64, 2);
  expect_refusal("add sparsemax to SOFTNORM_KERNELS", softnorm_sparsemax(x, y, NULL));
  expect_refusal("add sparsemax to SOFTNORM_KERNELS",
                 softnorm_attention_weighted(x, x, x, y, softnorm_weighting_sparsemax(), NULL));
  expect_refusal("add sample to SOFTNORM_KERNELS", softnorm_sample_at(x, 0.5, &token, NULL));
  expect_refusal("add log_softmax_backward to SOFTNORM_KERNELS",
                 softnorm_log_softmax_backward(x, x, y, NULL));
  expect_refusal("set SOFTNORM_DOUBLE=ON", softnorm_softmax(wide, wide, NULL));
  expect(outputs[0] == 7 && doubles[0] == 7 && token == 7, "a refused call wrote something");
  return faults;
}
