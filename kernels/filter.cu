// A filter with clamped edges. Its window needs `blockDim.x + 2 * RADIUS` floats of dynamic shared memory.
#include <stdint.h>

constexpr int RADIUS = 2;

struct Signal {
    uint16_t len;
    double gain;
};

__constant__ float taps[2 * RADIUS + 1] = {0, 0, 1, 0, 0};
__device__ float offset;

__global__ void filter(const float *x, float *out, Signal signal) {
    extern __shared__ float window[];
    int first = blockIdx.x * blockDim.x;
    for (int i = threadIdx.x; i < blockDim.x + 2 * RADIUS; i += blockDim.x) {
        window[i] = x[min(max(first + i - RADIUS, 0), signal.len - 1)];
    }
    __syncthreads();
    float sum = offset;
    for (int tap = 0; tap <= 2 * RADIUS; tap++) sum += taps[tap] * window[threadIdx.x + tap];
    if (first + threadIdx.x < signal.len) out[first + threadIdx.x] = sum * signal.gain;
}
