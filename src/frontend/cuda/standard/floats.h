// What <math.h> and <float.h> give a kernel, beyond the functions that NVRTC has built in.
#pragma once
#if __has_include(<cuda/std/cfloat>)
#include <cuda/std/cfloat>
#else
#define FLT_RADIX 2
#define FLT_MANT_DIG 24
#define FLT_EPSILON 1.1920928955078125e-7f
#define FLT_MIN 1.17549435082228750797e-38f
#define FLT_MAX 3.40282346638528859812e38f
#define DBL_MANT_DIG 53
#define DBL_EPSILON 2.22044604925031308085e-16
#define DBL_MIN 2.22507385850720138309e-308
#define DBL_MAX 1.79769313486231570815e308
#endif
// The first is a constant expression, but NVRTC 11 lacks it.
#if __CUDACC_VER_MAJOR__ >= 12
#define VYRE_FLOAT(bits) __builtin_bit_cast(float, bits)
#else
#define VYRE_FLOAT(bits) __int_as_float(bits)
#endif
#ifndef INFINITY
#define INFINITY VYRE_FLOAT(0x7f800000)
#endif
#ifndef NAN
#define NAN VYRE_FLOAT(0x7fc00000)
#endif
#ifndef HUGE_VALF
#define HUGE_VALF VYRE_FLOAT(0x7f800000)
#endif
#ifndef M_PI
#define M_PI 3.14159265358979323846
#endif
#define M_E 2.7182818284590452354
#define M_LOG2E 1.4426950408889634074
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440
