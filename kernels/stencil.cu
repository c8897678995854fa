// The sum of each element and its two neighbours. `in` points past a border of one element.
__global__ void stencil(const int *in, int *out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = in[i - 1] + in[i] + in[i + 1];
}
