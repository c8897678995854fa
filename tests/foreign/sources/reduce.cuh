#pragma once

#ifndef OFFSET
#define OFFSET 0
#endif

template <int BLOCK> __device__ float block_sum(float value) {
    __shared__ float partial[BLOCK / 32];
    for (int step = 16; step > 0; step /= 2) value += __shfl_xor_sync(~0u, value, step);
    if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = value;
    __syncthreads();
    float sum = 0;
    for (int warp = 0; warp < BLOCK / 32; warp++) sum += partial[warp];
    return sum;
}

template <int BLOCK> __global__ void sum_of_indices(float* out) {
    float sum = block_sum<BLOCK>(threadIdx.x);
    if (threadIdx.x == 0) *out = sum;
}
