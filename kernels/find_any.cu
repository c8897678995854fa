// Gives the place of any element that equals the key.
__global__ void find_any(const int *x, int key, int *at) {
    if (x[threadIdx.x] == key) *at = threadIdx.x;
}
