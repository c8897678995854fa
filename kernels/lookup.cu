__global__ void look_up(cudaTextureObject_t table, const float *x, float *y) {
    y[threadIdx.x] = tex1D<float>(table, x[threadIdx.x]);
}
