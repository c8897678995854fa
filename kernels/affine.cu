// An ordinary program: a kernel, its launcher and `main`.
#include <iostream>
#include <vector>

struct Weights {
    const float *gain;
    float bias;
};

template <class T> static __global__ void affine(const T *x, T *y, Weights w, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = x[i] * w.gain[i] + w.bias;
}

int main() {
    std::vector<float> host{1, 2, 3};
    size_t bytes = host.size() * sizeof(float);
    float *data;
    cudaMalloc(&data, bytes);
    cudaMemcpy(data, host.data(), bytes, cudaMemcpyHostToDevice);
    affine<<<1, 32>>>(data, data, Weights{data, 0.5f}, host.size());
    cudaMemcpy(host.data(), data, bytes, cudaMemcpyDeviceToHost);
    std::cout << host.back() << std::endl;
}
