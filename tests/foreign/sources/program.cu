// A whole program, as projects write them: the host's library, launchers and `main`.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cuda_fp16.h>
#include <iostream>
#include <vector>

#include "reduce.cuh"

struct Weights { const float* gain; float eps; };

template <int BLOCK, class T = half> static __global__ void __launch_bounds__(BLOCK) rms(const T* x, T* y, Weights w, int d) {
    x += blockIdx.x * d;
    y += blockIdx.x * d;
    float squares = 0;
    for (int i = threadIdx.x; i < d; i += BLOCK) squares += float(x[i]) * float(x[i]);
    float scale = rsqrtf(block_sum<BLOCK>(squares) / d + w.eps);
    for (int i = threadIdx.x; i < d; i += BLOCK) y[i] = float(x[i]) * scale * w.gain[i];
}

static __global__ void unused(int* out) { *out = std::max(OFFSET, 1); }

namespace {
__global__ void hidden(int* out) { *out = 2; }
}  // namespace

namespace ops {
__global__ void fill(int* out) { *out = 3; }
__global__ void fill(float* out) { *out = 4; }
template <class F> __global__ void apply(int* out, F f) { *out = f(*out); }
}  // namespace ops

void launch(int* out, int by) {
    ops::apply<<<1, 1>>>(out, [=] __device__(int x) { return x + by; });
}

int main() {
    std::vector<int> host(1);
    int* out;
    cudaMalloc(&out, sizeof(int));
    hidden<<<1, 1>>>(out);
    launch(out, 1);
    cudaMemcpy(host.data(), out, sizeof(int), cudaMemcpyDeviceToHost);
    std::cout << host[0] << std::endl;
}
