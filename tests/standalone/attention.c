// Attention from C, on a causal prompt whose result is known: equal keys give the mean of the
// values.
#include <softnorm/softnorm.h>
#include <stdio.h>

enum { tokens = 100, d = 24 };

int main(void) {
  static float ones[tokens][d];
  static float v[tokens][d];
  static float out[tokens][d];
  for (int token = 0; token < tokens; ++token) {
    for (int col = 0; col < d; ++col) {
      ones[token][col] = 1;
      v[token][col] = (float)(2 * token + col);
    }
  }
  const softnorm_array same = softnorm_rows(ones, SOFTNORM_F32, tokens, d);
  softnorm_attention_options o = softnorm_attention_defaults();
  o.range = softnorm_causal();
  if (softnorm_attention(same, same, softnorm_rows(v, SOFTNORM_F32, tokens, d),
                         softnorm_rows(out, SOFTNORM_F32, tokens, d), &o) != SOFTNORM_OK) {
    puts(softnorm_last_error());
    return 1;
  }
  for (int token = 0; token < tokens; ++token) {
    for (int col = 0; col < d; ++col) {
      const float off = out[token][col] - (float)(token + col);
      if (off > -1e-3F && off < 1e-3F) continue;
      printf("token %d has %g in column %d\n", token, (double)out[token][col], col);
      return 1;
    }
  }
  printf("attention on %s\n", softnorm_backend());
  return 0;
}
