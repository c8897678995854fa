// Launches for `exec --record`: some repeat, and some cannot be written as scripts.
struct Weights { int count; const float* gain; float bias; };
__constant__ float offset;

template <class T> __global__ void weigh(const T* x, T* y, Weights w) {
    if (threadIdx.x < w.count) y[threadIdx.x] = x[threadIdx.x] * w.gain[0] + w.bias + offset;
}
extern "C" __global__ void ramp(double* out, short step) { out[threadIdx.x] = threadIdx.x * step; }
__global__ void follow(float** table) { table[0][0] = 1; }

int main(int count, char**) {
    float host[128], *x, *y, **table;
    double* large;
    for (int i = 0; i < 128; i++) host[i] = i * i % 11;
    cudaMalloc(&x, sizeof host);
    cudaMalloc(&y, 64 * sizeof(float));
    cudaMalloc(&large, 1 << 28);
    cudaMalloc(&table, sizeof y);
    cudaMemcpy(x, host, sizeof host, cudaMemcpyHostToDevice);
    cudaMemcpy(table, &y, sizeof y, cudaMemcpyHostToDevice);
    cudaMemcpyToSymbol(offset, host + 3, sizeof(float));
    for (int i = 0; i < 100; i++) weigh<<<1, 64>>>(x, y, {64, x + 100, 0.5f});
    weigh<<<1, 64>>>(y, y, {40, x + 2, 1.5f});
    ramp<<<1, 100>>>(large + 1000, -3);
    follow<<<1, 1>>>(table);
    if (count > 1) weigh<<<1, 128>>>(x, y, {65, x, 0.f});
}
