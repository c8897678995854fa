// Narrow floats, the math library, tensor cores and asynchronous copies.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <cuda_pipeline.h>
#include <mma.h>
#include "harness.cuh"
using namespace nvcuda;

// 1 x 32 -> 32: 3 * x(i) + max(x(i), 50) + 4 + i % 8
KERNEL(pairs_of_halves) {
    half2 v = __hfma2(__floats2half2_rn(in[TID], 1), __float2half2_rn(3), h2exp2(__float2half2_rn(0)));
    nv_bfloat162 w = __hmax2(__float2bfloat162_rn(in[TID]), __float2bfloat162_rn(50));
    out[TID] = __half2int_rn(v.x + v.y - __float2half(1)) + (float)w.y + (float)__nv_fp8_e4m3((float)(TID % 8));
}

// 1 x 32 -> 32: x(i ^ 1)
KERNEL(pair_at_an_odd_half) {
    __shared__ __align__(4) half s[66];
    *(half2 *)&s[2 * TID + 2 - FAULTY] = __float2half2_rn(in[TID]);  // misaligned
    __syncthreads();
    out[TID] = __half2int_rn(s[2 * (TID ^ 1) + 2]);
}

// 1 x 32 -> 1: 32 * 3
KERNEL(atomic_sums) {
    __shared__ half narrow[2];
    __shared__ nv_bfloat162 pair;
    __shared__ double wide;
    if (TID == 0) narrow[1] = 0, pair = __float2bfloat162_rn(0), wide = 0;
    __syncthreads();
    atomicAdd(&narrow[1], __float2half(1)), atomicAdd(&pair, __float2bfloat162_rn(1)), atomicAdd(&wide, 1.0);
    __syncthreads();
    if (TID == 0) out[0] = (float)narrow[1] + (float)pair.y + wide;
}

// Each identity takes a routine down its slow path for some input, and gives 1.
// 1 x 64 -> 64: 8
KERNEL(math_library) {
    double v = in[TID] + 1, huge = ldexp(v, 15 * TID), s = sin(huge), c = cos(huge);
    float f = v, sine, cosine;
    sincosf(ldexpf(f, TID / 8), &sine, &cosine);
    double wide = s * s + c * c + pow(v, 2.5) / (v * v * sqrt(v)) + exp(lgamma(v / 9)) / tgamma(v / 9) + erf(v / 40) + erfc(v / 40);
    float narrow = sine * sine + cosine * cosine + expf(logf(f)) / f + cbrtf(f * f * f) / hypotf(f, 0) + fmodf(f * 1024 + 1, 4);
    out[TID] = llrint(wide * 1e11) / 100000000000 + lrintf(narrow * 1000) / 1000;
}

// The products below are of A[r][k] = x(16 r + k) % 4 and B[k][c] = x(256 + 16 k + c) % 4.
template <class T> __device__ void fill(T *a, T *b, const int *in, int pitch) {
    for (int k = TID; k < 256; k += 32) a[k / 16 * pitch + k % 16] = in[k] % 4, b[k] = in[256 + k] % 4;
    __syncwarp();
}

template <class T, class Sum, int PITCH> __device__ void multiply_tiles(const int *in, int *out) {
    __shared__ __align__(32) T a[16 * PITCH], b[256];
    __shared__ __align__(32) Sum c[256];
    fill(a, b, in, PITCH);
    wmma::fragment<wmma::matrix_a, 16, 16, 16, T, wmma::row_major> of_a;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, T, wmma::row_major> of_b;
    wmma::fragment<wmma::accumulator, 16, 16, 16, Sum> sum;
    wmma::fill_fragment(sum, 0);
    wmma::load_matrix_sync(of_a, a, PITCH);
    wmma::load_matrix_sync(of_b, b, 16);
    wmma::mma_sync(sum, of_a, of_b, sum);
    wmma::store_matrix_sync(c, sum, 16, wmma::mem_row_major);
    __syncwarp();
    for (int k = TID; k < 256; k += 32) out[k] = c[k];
}

// 1 x 32 -> 256: product(i / 16, i % 16)
KERNEL(wmma_of_halves) { multiply_tiles<half, half, 24>(in, out); }

// 1 x 32 -> 256: product(i / 16, i % 16)
KERNEL(wmma_of_bfloats) { multiply_tiles<nv_bfloat16, float, 16>(in, out); }

// 1 x 32 -> 256: product(i / 16, i % 16)
KERNEL(wmma_of_bytes) { multiply_tiles<signed char, int, 16>(in, out); }

// 1 x 32 -> 256: x(i)
KERNEL(tile_past_the_end) {
    wmma::fragment<wmma::accumulator, 16, 16, 16, int> tile;
    wmma::load_matrix_sync(tile, in, 16, wmma::mem_row_major);
    wmma::store_matrix_sync(out, tile, FAULTY ? 24 : 16, wmma::mem_row_major);  // out-of-bounds
}

// 1 x 32 -> 128: product(i / 8, i % 8)
KERNEL(mma_with_ldmatrix) {
    const int pitch = FAULTY ? 20 : 24;
    __shared__ __align__(16) half a[16 * pitch], b[256];
    fill(a, b, in, pitch);
    unsigned r[6], of_a = __cvta_generic_to_shared(a + TID % 16 * pitch + TID / 16 * 8), of_b = __cvta_generic_to_shared(b + TID % 16 * 16);
    float d[4] = {};
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];" : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"(of_a));  // misaligned
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0,%1}, [%2];" : "=r"(r[4]), "=r"(r[5]) : "r"(of_b));
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "r"(r[0]), "r"(r[1]), "r"(r[2]), "r"(r[3]), "r"(r[4]), "r"(r[5]));
    for (int k = 0; k < 4; k++) out[k / 2 * 64 + TID * 2 + k % 2] = d[k];
}

// 1 x 32 -> 32: x(i) + x(32 + i)
KERNEL(waits_for_too_few_copies) {
    __shared__ int s[2][32];
    for (int stage = 0; stage < 2; stage++) __pipeline_memcpy_async(&s[stage][TID], in + 32 * stage + TID, 4), __pipeline_commit();
    __pipeline_wait_prior(FAULTY);
    out[TID] = s[0][TID] + s[1][TID];  // race
}

// 1 x 64 -> 64: x(255 - 4 * i)
KERNEL(waits_only_for_its_own_copy) {
    __shared__ __align__(16) int s[256];
    __pipeline_memcpy_async(s + 4 * TID, in + 4 * TID, 16);  // race
    __pipeline_commit();
    if (FAULTY) __syncthreads();
    __pipeline_wait_prior(0);
    if (!FAULTY) __syncthreads();
    out[TID] = s[255 - 4 * TID];  // race
}
