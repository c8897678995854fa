// Launches a small kernel as often as its argument says. Each launch changes its data, so none can be left out.
#include <cstdlib>

__global__ void increment(int* values) { values[threadIdx.x] += 1; }

int main(int, char** arguments) {
    int count = atoi(arguments[1]), *values, result;
    cudaMalloc(&values, 256 * sizeof(int));
    cudaMemset(values, 0, 256 * sizeof(int));
    for (int i = 0; i < count; i++) increment<<<1, 256>>>(values);
    cudaMemcpy(&result, values + 255, sizeof(int), cudaMemcpyDeviceToHost);
    return result != count;
}
