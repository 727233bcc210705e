// The norm, the attention weights and the draw of a decoder's step, from C.
#include <softnorm/softnorm.h>
#include <stdio.h>
#include <stdlib.h>

static void check(softnorm_status status) {
  if (status == SOFTNORM_OK) return;
  fprintf(stderr, "%s\n", softnorm_last_error());
  exit(1);
}

int main(void) {
  float hidden[] = {1, -1, 1, -1};
  const float weight[] = {1, 2, 3, 4};
  const softnorm_array h = softnorm_row(hidden, SOFTNORM_F32, 4);
  softnorm_norm_options norm = softnorm_norm_defaults();
  norm.weight = softnorm_row(weight, SOFTNORM_F32, 4);
  check(softnorm_rms_norm(h, h, 1e-6, &norm));
  printf("normalized: %.2f %.2f %.2f %.2f\n", hidden[0], hidden[1], hidden[2], hidden[3]);

  float scores[2][2] = {{5, 9}, {3, 3}};  // queries x keys
  const softnorm_array s = softnorm_rows(scores, SOFTNORM_F32, 2, 2);
  softnorm_score_options attention = softnorm_score_defaults();
  attention.scale = softnorm_number(0.125);
  attention.range = softnorm_causal();
  check(softnorm_softmax(s, s, &attention));
  printf("attention: %.2f %.2f, %.2f %.2f\n", scores[0][0], scores[0][1], scores[1][0],
         scores[1][1]);

  softnorm_rng rng = {42, 0};
  softnorm_sampling_options sampler = softnorm_sampling_defaults();
  sampler.top_p = softnorm_number(0.5);
  int64_t token = -1;
  check(softnorm_sample(h, &rng, &token, &sampler));
  printf("token: %d\n", (int)token);

  sampler.top_p = softnorm_number(1.5);
  if (softnorm_sample(h, &rng, &token, &sampler) != SOFTNORM_OK) puts(softnorm_last_error());
  return 0;
}
