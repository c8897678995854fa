// Compile with --fmad=false. Halves are held as their bits, so that no header is needed.
typedef unsigned char u8;
typedef signed char i8;
typedef unsigned short u16, f16, bf16;
typedef short i16;
typedef unsigned int u32;
typedef int i32;
typedef unsigned long long u64;
typedef long long i64;
typedef float f32;
typedef double f64;

#define HELPER static __device__ __forceinline__

template <class To, class From> HELPER To bitcast(From x) { To y; memcpy(&y, &x, sizeof y); return y; }
HELPER f32 flush(f32 x) { return fabsf(x) < 1.17549435e-38f ? copysignf(0.0f, x) : x; }

// Keeps NVRTC from narrowing to `neg.s16`: the assembler of CUDA 13.0 takes its result for -32768 to be +32768.
HELPER u32 in_32_bits(u32 x) { asm("" : "+r"(x)); return x; }

// C++ leaves signed overflow and these divisions undefined.
template <class T> HELPER T quotient(T a, T b) {
    return b == 0 ? ~T(0) : T(-1) < 0 && b == T(-1) ? T(0 - u64(a)) : T(a / b);
}
template <class T> HELPER T rest(T a, T b) { return b == 0 ? ~T(0) : T(-1) < 0 && b == T(-1) ? T(0) : T(a % b); }
template <class T, class Wide> HELPER T clamped(Wide x, T low, T high) {
    return x < Wide(low) ? low : x > Wide(high) ? high : T(x);
}
template <class T> HELPER T lesser(T a, T b) { return a != a || b < a || (a == b && signbit(b)) ? b : a; }
template <class T> HELPER T greater(T a, T b) { return a != a || b > a || (a == b && signbit(a)) ? b : a; }
