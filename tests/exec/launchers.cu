// Launchers, right and wrong.
#include <cstdio>
#include <cstdlib>
#include <cuda_fp16.h>

extern "C" int elsewhere();

namespace ops {
struct Shape { int rows, columns; };
struct Scaling { const float* gain; float bias; bool negates; };
enum class Rounding { Down, Up };

template <class T> __global__ void scale(const T* x, T* y, int count, Scaling how) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) y[i] = (how.negates ? -1 : 1) * float(x[i]) * *how.gain + how.bias;
}

template <class T> cudaError_t scaled(const T* x, T* y, const Shape& shape, Scaling how, Rounding rounding, cudaStream_t stream) {
    int count = shape.rows * shape.columns;
    scale<<<(count + (rounding == Rounding::Up ? 63 : 0)) / 64, 64, 0, stream>>>(x, y, count, how);
    return cudaGetLastError();
}
}

__global__ void squares(const int* x, int* y) { y[threadIdx.x] = x[threadIdx.x] * x[threadIdx.x]; }
__global__ void total(const int* x, int* sum) { atomicAdd(sum, x[threadIdx.x]); }
__global__ void tickets(int* next, int* out) { out[blockIdx.x] = atomicAdd(next, 1); }

// It has a workspace and streams of its own.
static void sum_of_squares(const int* x, int* sum, int count, bool waits) {
    int* workspace;
    cudaStream_t first, second;
    cudaMalloc(&workspace, count * sizeof(int));
    cudaStreamCreate(&first);
    cudaStreamCreate(&second);
    cudaMemsetAsync(sum, 0, sizeof(int), second);
    squares<<<1, count, 0, first>>>(x, workspace);
    if (waits) cudaStreamSynchronize(first);
    total<<<1, count, 0, second>>>(workspace, sum);
    printf("summed %d\n", count);
    cudaFree(workspace);
}

void square(const int* x, int* y, int threads) { squares<<<1, threads>>>(x, y); }
void hand_out(int* next, int* out) { tickets<<<4, 1>>>(next, out); }
void clear_input(const int* x, int* y) { cudaMemset((void*)x, 0, 4); cudaMemset(y, 0, 4); }

void misbehave(int* y, int how) {
    if (how == 1) printf("%d", *y);
    if (how == 2) for (volatile bool spins = true; spins;) {}
    if (how == 3) exit(0);
    if (how == 4) elsewhere();
    if (how == 5) throw 5;
    cudaMemset(y, 0, sizeof(int));
}

void twice(int*) {}
void twice(float*) {}

int main() { return 1; }
