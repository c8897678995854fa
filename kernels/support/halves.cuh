HELPER f32 from_f16(f16 x) { f32 y; asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x)); return y; }
HELPER f32 from_bf16(bf16 x) { return __uint_as_float(u32(x) << 16); }
HELPER f16 to_f16(f32 x) { f16 y; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y) : "f"(x)); return y; }
HELPER bf16 to_bf16(f32 x) { u32 b = __float_as_uint(x); return x != x ? 0x7fff : (b + 0x7fff + (b >> 16 & 1)) >> 16; }

// Rounds to odd: of the two neighbours, the one whose last bit is set. Rounding that to a half is
// the same as rounding once.
HELPER f32 odd(f32 down, f32 up) { return __float_as_uint(down) & 1 ? down : up; }
HELPER f32 odd(f64 x) { return odd(__double2float_rd(x), __double2float_ru(x)); }
HELPER f32 odd(i64 x) { return odd(__ll2float_rd(x), __ll2float_ru(x)); }
HELPER f32 odd(u64 x) { return odd(__ull2float_rd(x), __ull2float_ru(x)); }
HELPER f32 odd_fma(f32 a, f32 b, f32 c) { return odd(__fmaf_rd(a, b, c), __fmaf_ru(a, b, c)); }
