// A kernel with its launcher, and a program that checks the two. docs/guides/programs.md runs both.
#include <cstdio>
#include <vector>

__global__ void sum_rows(const float* x, float* sums, int rows, int columns) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    float sum = 0;
    for (int column = 0; column < columns; column++) sum += x[row * columns + column];
    sums[row] = sum;
}

void row_sums(const float* x, float* sums, int rows, int columns) {
    sum_rows<<<(rows + 127) / 128, 128>>>(x, sums, rows, columns);
}

int main() {
    const int rows = 200, columns = 3;
    std::vector<float> x(rows * columns), sums(rows);
    for (int i = 0; i < rows * columns; i++) x[i] = i % 7;
    float *device_x, *device_sums;
    cudaMalloc(&device_x, x.size() * sizeof(float));
    cudaMalloc(&device_sums, sums.size() * sizeof(float));
    cudaMemcpy(device_x, x.data(), x.size() * sizeof(float), cudaMemcpyHostToDevice);
    row_sums(device_x, device_sums, rows, columns);
    cudaMemcpy(sums.data(), device_sums, sums.size() * sizeof(float), cudaMemcpyDeviceToHost);
    int wrong = 0;
    for (int row = 0; row < rows; row++) wrong += sums[row] != x[3 * row] + x[3 * row + 1] + x[3 * row + 2];
    printf("%d wrong sums\n", wrong);
    return wrong != 0;
}
