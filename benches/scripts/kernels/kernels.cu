// Kernels as people write them. Every matrix is square and row-major, and `n` is a multiple of 128.
#include <cuda_fp16.h>

// Tiles of 128 by 128, with 8 by 8 sums in each of 256 threads.
extern "C" __global__ void sgemm(const float *a, const float *b, float *out, int n) {
    __shared__ __align__(16) float left[8][128], right[8][128];
    int t = threadIdx.x, row = t / 16 * 8, column = t % 16 * 8;
    a += blockIdx.y * 128 * n, b += blockIdx.x * 128, out += blockIdx.y * 128 * n + blockIdx.x * 128;
    float sums[8][8] = {};
    for (int first = 0; first < n; first += 8) {
        float4 four = *(const float4 *)(a + t / 2 * n + first + t % 2 * 4);
        float parts[] = {four.x, four.y, four.z, four.w};
        for (int k = 0; k < 4; k++) left[t % 2 * 4 + k][t / 2] = parts[k];
        *(float4 *)&right[t / 32][t % 32 * 4] = *(const float4 *)(b + (first + t / 32) * n + t % 32 * 4);
        __syncthreads();
#pragma unroll
        for (int k = 0; k < 8; k++)
            for (int i = 0; i < 8; i++)
                for (int j = 0; j < 8; j++) sums[i][j] += left[k][row + i] * right[k][column + j];
        __syncthreads();
    }
    for (int i = 0; i < 8; i++)
        for (int j = 0; j < 8; j += 4) *(float4 *)(out + (row + i) * n + column + j) = *(float4 *)&sums[i][j];
}

__device__ unsigned at(const void *shared) { return __cvta_generic_to_shared(shared); }

// Tiles of 128 by 128 in two stages of `cp.async`, with 64 by 32 sums in each of 8 warps.
extern "C" __global__ void hgemm(const half *a, const half *b, float *out, int n) {
    __shared__ __align__(16) half left[2][128][40], right[2][32][136];
    int t = threadIdx.x, lane = t % 32, row = t / 128 * 64, column = t / 32 % 4 * 32;
    a += blockIdx.y * 128 * n, b += blockIdx.x * 128, out += blockIdx.y * 128 * n + blockIdx.x * 128;
    auto fetch = [&](int first) {
        for (int stage = first / 32 % 2, i = t; i < 512; i += 256) {
            asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(at(&left[stage][i / 4][i % 4 * 8])),
                         "l"(a + i / 4 * n + first + i % 4 * 8));
            asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(at(&right[stage][i / 16][i % 16 * 8])),
                         "l"(b + (first + i / 16) * n + i % 16 * 8));
        }
    };
    float sums[4][4][4] = {};
    fetch(0);
    for (int first = 0; first < n; first += 32) {
        asm volatile("cp.async.wait_all;");
        __syncthreads();
        if (first + 32 < n) fetch(first + 32);
#pragma unroll
        for (int stage = first / 32 % 2, k = 0; k < 32; k += 16) {
            unsigned x[4][4], y[4][2];
            for (int i = 0; i < 4; i++) {
                asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                             : "=r"(x[i][0]), "=r"(x[i][1]), "=r"(x[i][2]), "=r"(x[i][3])
                             : "r"(at(&left[stage][row + i * 16 + lane % 16][k + lane / 16 * 8])));
                asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
                             : "=r"(y[i][0]), "=r"(y[i][1])
                             : "r"(at(&right[stage][k + lane % 16][column + i * 8])));
            }
            for (int i = 0; i < 4; i++)
                for (int j = 0; j < 4; j++) {
                    float *d = sums[i][j];
                    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
                        "{%0, %1, %2, %3};"
                        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
                        : "r"(x[i][0]), "r"(x[i][1]), "r"(x[i][2]), "r"(x[i][3]), "r"(y[j][0]), "r"(y[j][1]));
                }
        }
    }
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++)
            for (int e = 0; e < 4; e++)
                out[(row + i * 16 + lane / 4 + e / 2 * 8) * n + column + j * 8 + lane % 4 * 2 + e % 2] = sums[i][j][e];
}

template <class Combine> __device__ float over_workgroup(float value, Combine combine) {
    __shared__ float of_warp[8];
    for (int step = 16; step > 0; step /= 2) value = combine(value, __shfl_xor_sync(~0u, value, step));
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = value;
    __syncthreads();
    value = of_warp[0];
    for (int warp = 1; warp < 8; warp++) value = combine(value, of_warp[warp]);
    return value;
}

// A workgroup of 256 threads for each row of `n`.
extern "C" __global__ void softmax(const half *a, const half *, half *out, int n) {
    a += blockIdx.x * n, out += blockIdx.x * n;
    float top = -INFINITY, sum = 0;
    for (int i = threadIdx.x; i < n; i += 256) top = fmaxf(top, a[i]);
    top = over_workgroup(top, [](float x, float y) { return fmaxf(x, y); });
    for (int i = threadIdx.x; i < n; i += 256) sum += expf(float(a[i]) - top);
    sum = over_workgroup(sum, [](float x, float y) { return x + y; });
    for (int i = threadIdx.x; i < n; i += 256) out[i] = expf(float(a[i]) - top) / sum;
}

// 256 bins over [-1, 1), for workgroups of 256 threads.
extern "C" __global__ void histogram(const float *a, const float *, unsigned *out, int n) {
    __shared__ unsigned bins[256];
    bins[threadIdx.x] = 0;
    __syncthreads();
    for (int i = blockIdx.x * 256 + threadIdx.x; i < n; i += gridDim.x * 256) atomicAdd(bins + int(a[i] * 128 + 128), 1);
    __syncthreads();
    atomicAdd(out + threadIdx.x, bins[threadIdx.x]);
}
