// A workgroup for each row of a row-major matrix.
#include <block.cuh>
#include <math.h>

namespace rows {

template <class T> __global__ void sum(const T *x, T *out, int columns) {
    T own = 0;
    for (int i = threadIdx.x; i < columns; i += blockDim.x) own += x[blockIdx.x * columns + i];
    own = block_reduce(own, Add());
    if (threadIdx.x == 0) out[blockIdx.x] = own;
}

__global__ void softmax(const float *x, float *out, int columns) {
    x += blockIdx.x * columns, out += blockIdx.x * columns;
    float peak = -INFINITY, total = 0;
    for (int i = threadIdx.x; i < columns; i += blockDim.x) peak = fmaxf(peak, x[i]);
    peak = block_reduce(peak, Max());
    for (int i = threadIdx.x; i < columns; i += blockDim.x) total += expf(x[i] - peak);
    total = block_reduce(total, Add());
    for (int i = threadIdx.x; i < columns; i += blockDim.x) out[i] = expf(x[i] - peak) / total;
}

}  // namespace rows
