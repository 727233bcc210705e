// Written by scripts/fit-coefficients. Lowest power first.
#pragma once

#include <softnorm/core/config.hpp>

SOFTNORM_BEGIN_DETAIL

template <class T>
struct coefficients;

template <>
struct coefficients<float> {
  // e^r = 1 + r + r^2 P(r), |r| <= ln(2) / 2
  static constexpr float exp[] = {0x1.fffffep-2F, 0x1.5554bp-3F, 0x1.555714p-5F, 0x1.1227a4p-7F,
                                  0x1.6b766cp-10F};
  // ln((1 + s) / (1 - s)) = 2 s + s^3 P(s^2), |s| <= 3 - 2 sqrt(2)
  static constexpr float log[] = {0x1.55557ap-1F, 0x1.995ed6p-2F, 0x1.31e096p-2F};
  // erf(x) = x + x P(x^2), |x| <= 1
  static constexpr float erf_inner[] = {0x1.06eba8p-3F,  -0x1.81273ep-2F, 0x1.ce2cf8p-4F,
                                        -0x1.b7f90ep-6F, 0x1.5405b2p-8F,  -0x1.a3f7p-11F,
                                        0x1.496a34p-14F};
  // erf(x) = 1 - e^(P(x - 1) - x^2), 1 <= x <= erf_end, where erf rounds to 1
  static constexpr float erf_outer[] = {-0x1.b2ff7ep-1F, -0x1.4726aap-1F, 0x1.414d02p-3F,
                                        -0x1.543bbep-5F, 0x1.47599ep-7F,  -0x1.01180ep-9F,
                                        0x1.1907f8p-12F, -0x1.317cfp-16F};
  static constexpr float erf_end = 4;
};

template <>
struct coefficients<double> {
  // e^r = 1 + r + r^2 P(r), |r| <= ln(2) / 2
  static constexpr double exp[] = {
      0x1.0000000000005p-1,  0x1.555555555553bp-3,  0x1.55555555520fap-5,  0x1.11111111187a4p-7,
      0x1.6c16c17f362bcp-10, 0x1.a01a0178599b4p-13, 0x1.a019a68715874p-16, 0x1.71de7f9a604e8p-19,
      0x1.28a2ad53f6451p-22, 0x1.ae7aa206cb582p-26};
  // ln((1 + s) / (1 - s)) = 2 s + s^3 P(s^2), |s| <= 3 - 2 sqrt(2)
  static constexpr double log[] = {0x1.5555555555592p-1, 0x1.999999997ff2bp-2, 0x1.24924941e0829p-2,
                                   0x1.c71c5214811cdp-3, 0x1.74663d04574f6p-3, 0x1.39a1e2daf37a5p-3,
                                   0x1.2f041b8e6ae61p-3};
  // erf(x) = x + x P(x^2), |x| <= 1
  static constexpr double erf_inner[] = {
      0x1.06eba8214db69p-3,  -0x1.812746b0379e6p-2,  0x1.ce2f21a042b2p-4,   -0x1.b82ce3128499cp-6,
      0x1.565bcd0db02e5p-8,  -0x1.c02db3d8ed26cp-11, 0x1.f9a321a11e107p-14, -0x1.f4d1df394f9c4p-17,
      0x1.b9def19e255c8p-20, -0x1.5f1d36c3d082dp-23, 0x1.f7a4123df352ep-27, -0x1.386ac0f304794p-30,
      0x1.0579ab2dbe84dp-34};
  // erf(x) = 1 - e^(P(x - 1) - x^2), 1 <= x <= erf_end, where erf rounds to 1
  static constexpr double erf_outer[] = {
      -0x1.b2ff7e4f54543p-1,  -0x1.4726c001b07dcp-1,  0x1.4150fb974ed5ep-3,
      -0x1.5477f098acafap-5,  0x1.48c9d36d6df59p-7,   -0x1.033f5abd924d2p-9,
      0x1.f1b11643d2c66p-13,  0x1.b90df1c07b7aep-16,  -0x1.c7f69618a4839p-16,
      0x1.43237765a341p-17,   -0x1.16b40b5ee2d0ap-19, 0x1.4368d71d60c43p-23,
      0x1.a0a353a27a23dp-24,  -0x1.d0d1e17ec008ep-25, 0x1.1d7885bc73c7cp-26,
      -0x1.f0c97eeb720f7p-29, 0x1.3e94d42dceda5p-31,  -0x1.28aead167d4dcp-34,
      0x1.7cc2d8ec58e6p-38,   -0x1.2d58040ba9bcbp-42, 0x1.bb286cd6b6953p-48};
  static constexpr double erf_end = 6;
};

SOFTNORM_END
