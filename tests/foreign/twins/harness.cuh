#pragma once

#define KERNEL(name) extern "C" __global__ void name(const int *in, int *out)
#define TID ((int)threadIdx.x)
#define LANE (TID % 32)
#define GID ((int)(blockIdx.x * blockDim.x + threadIdx.x))
#define ALL 0xffffffffu

__device__ inline int warp_sum(int v) {
    for (int by = 16; by > 0; by /= 2) v += __shfl_xor_sync(ALL, v, by);
    return v;
}
