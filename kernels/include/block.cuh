// Reductions for one-dimensional workgroups of whole warps.
#pragma once

constexpr unsigned WHOLE_WARP = 0xffffffffu;

struct Add {
    template <class T> __device__ T operator()(T a, T b) const { return a + b; }
};

struct Max {
    template <class T> __device__ T operator()(T a, T b) const { return a > b ? a : b; }
};

// Every thread must call this, and every thread gets the result.
template <class T, class Op> __device__ T block_reduce(T value, Op op) {
    __shared__ T partials[32];
    for (int by = 16; by > 0; by /= 2) value = op(value, __shfl_xor_sync(WHOLE_WARP, value, by));
    if (threadIdx.x % 32 == 0) partials[threadIdx.x / 32] = value;
    __syncthreads();
    value = partials[0];
    for (unsigned warp = 1; warp < blockDim.x / 32; warp++) value = op(value, partials[warp]);
    // A second call would otherwise overwrite what a slow warp is still reading.
    __syncthreads();
    return value;
}
