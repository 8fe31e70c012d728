// The AES S-box as a Boolean circuit, on any type that has ^ and &. Plane i holds bit i of many bytes.
//
// The gates are the 113 of Boyar and Peralta's circuit as improved by Calik. Its four negations, which add
// the constant 0x63, are left out: the round keys carry that constant instead.
#pragma once

#include <cstdint>

namespace gcmcrypt::kernels::software {

inline constexpr uint8_t kSboxConstant = 0x63;

// Computes S(x) ^ kSboxConstant.
template <class Plane>
[[gnu::always_inline]] inline void substitute(Plane (&x)[8]) {
  // Linear: the nine sums that Karatsuba's method needs of each half of the byte, seen in a tower field.
  const Plane x65 = x[6] ^ x[5];
  const Plane b6 = x[7] ^ x[4], b7 = x[4] ^ x[2], b8 = x[7] ^ x[2], b3 = x[7] ^ x[1], b0 = b3 ^ b7;
  const Plane a2 = x[0], a4 = x65 ^ a2;
  const Plane b2 = a4 ^ x[4], b5 = a4 ^ x[7], b4 = a4 ^ x[1], b1 = b4 ^ b8;
  const Plane x3b0 = x[3] ^ b0, a0 = x3b0 ^ x[2], square0 = x3b0 ^ x[6];
  const Plane a1 = a0 ^ a2, a8 = a0 ^ x65, a6 = square0 ^ b6, a5 = a2 ^ a6, a7 = a8 ^ a6, a3 = x65 ^ a6;

  // Their norm n, in GF(16).
  const Plane p0 = a0 & b0, p3 = a3 & b3, p6 = a6 & b6;
  const Plane p67 = (a7 & b7) ^ p6, p68 = (a8 & b8) ^ p6;
  const Plane n0 = (a1 & b1) ^ p0 ^ square0 ^ p67;
  const Plane n1 = (a2 & b2) ^ p0 ^ p68 ^ (a8 ^ b8);
  const Plane n2 = (a4 & b4) ^ p3 ^ p67 ^ (a3 ^ b3);
  const Plane n3 = (a5 & b5) ^ p3 ^ p68 ^ (a3 ^ x[7]);

  // The nine sums of its inverse.
  const Plane n01 = n0 ^ n1, n02 = n0 & n2, u = n3 ^ n02;
  const Plane i5 = (n01 & u) ^ n1;
  const Plane i2 = ((n1 ^ n02) & (n2 ^ n3)) ^ n3;
  const Plane v = n3 & (u ^ i2);
  const Plane i1 = v ^ n2 ^ i2, i4 = n01 ^ (i5 & (u ^ v));
  const Plane i8 = i4 ^ i1, i6 = i5 ^ i2, i3 = i5 ^ i4, i0 = i2 ^ i1, i7 = i6 ^ i8;

  // Both halves times that inverse, and the linear map back, which includes the S-box's own matrix.
  const Plane ia0 = i0 & a0, ia3 = i3 & a3, ib3 = i3 & b3, ib6 = i6 & b6;
  const Plane s1 = ib6 ^ (i7 & b7), s2 = (i1 & b1) ^ s1, s3 = (i0 & b0) ^ s2;
  const Plane s4 = ia0 ^ (i2 & a2), s5 = ia3 ^ (i4 & a4), s6 = (i7 & a7) ^ s5;
  const Plane s7 = s6 ^ (i8 & a8) ^ ib3 ^ s4, s8 = s4 ^ ia3 ^ (i5 & a5), s9 = (i6 & a6) ^ s6;
  const Plane s10 = (i5 & b5) ^ s7, s11 = (i4 & b4) ^ s1 ^ s8;
  x[4] = s3 ^ s5 ^ (i1 & a1) ^ ia0;
  x[0] = ib3 ^ s11;
  x[1] = s7 ^ s11;
  x[2] = s2 ^ (i2 & b2) ^ s10;
  x[3] = s8 ^ x[4];
  x[5] = s10 ^ ib6 ^ s9 ^ (i8 & b8);
  x[6] = x[4] ^ s9;
  x[7] = s3 ^ s9;
}

template <class Plane>
[[gnu::always_inline]] inline void undo_sbox_matrix(Plane (&x)[8]) {
  Plane y[8];
#pragma GCC unroll 8
  for (int i = 0; i < 8; ++i) y[i] = x[(i + 2) % 8] ^ x[(i + 5) % 8] ^ x[(i + 7) % 8];
#pragma GCC unroll 8
  for (int i = 0; i < 8; ++i) x[i] = y[i];
}

// The inverse of `substitute`. That is M(1/x) for the S-box's matrix M, so the same circuit serves.
template <class Plane>
[[gnu::always_inline]] inline void unsubstitute(Plane (&x)[8]) {
  undo_sbox_matrix(x);
  substitute(x);
  undo_sbox_matrix(x);
}

}  // namespace gcmcrypt::kernels::software
