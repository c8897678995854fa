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

// Hides a value from NVRTC's optimizer, to avoid the faults of CUDA 13.0 that `docs/internals/checking.md` lists.
// An empty `asm` that changes its operand in place would meet one more.
HELPER u32 opaque32(u32 x) { u32 y; asm("mov.b32 %0, %1;" : "=r"(y) : "r"(x)); return y; }
HELPER u64 opaque64(u64 x) { u64 y; asm("mov.b64 %0, %1;" : "=l"(y) : "l"(x)); return y; }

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
