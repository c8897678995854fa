#include <cuda_fp8.h>

#define I (threadIdx.x + blockIdx.x * blockDim.x)

__global__ void two(const float *x, float *y, float *z, float *spare) {
    y[I] = 2 * x[I];
    z[I] = x[I] + 1;
}

__global__ void count(const unsigned *x, unsigned *bins, int n, bool strides) {
    for (int i = I; i < n; i += strides ? gridDim.x * blockDim.x : n) atomicAdd(&bins[x[i]], 1);
}

__global__ void twice(float *y, int every) {
    if (I % every == 0) y[I] *= 2;
}

__global__ void quantize(const float *x, __nv_fp8_e4m3 *small, __nv_fp8_e5m2 *wide) {
    small[I] = __nv_fp8_e4m3(x[I]);
    wide[I] = __nv_fp8_e5m2(x[I]);
}

__global__ void copy(const float *x, float *y, int n, int every) {
    if (I < n && I % every == 0) y[I] = x[I];
}

__global__ void look_up(const float *table, float *y) {
    __shared__ float base;
    if (threadIdx.x == 0) base = table[0];
    __syncthreads();
    if (I < 32) y[I] = table[7 * I] - base;
}
