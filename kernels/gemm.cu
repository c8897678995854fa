// c = a × b, all row-major: `a` is m by k, and `b` is k by n.
#include <cuda_fp16.h>
#include <mma.h>

#ifndef TILE
#define TILE 16
#endif

// A workgroup of TILE by TILE threads for each square of `c`.
__global__ void tiled(const float *a, const float *b, float *c, int m, int n, int k) {
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    float sum = 0;
    for (int first = 0; first < k; first += TILE) {
        left[y][x] = row < m && first + x < k ? a[row * k + first + x] : 0;
        right[y][x] = first + y < k && column < n ? b[(first + y) * n + column] : 0;
        __syncthreads();
        for (int l = 0; l < TILE; l++) sum = fmaf(left[y][l], right[l][x], sum);
        __syncthreads();
    }
    if (row < m && column < n) c[row * n + column] = sum;
}

// A warp for each square of 16. Every size is a multiple of 16.
__global__ void tensor_core(const half *a, const half *b, float *c, int n, int k) {
    using namespace nvcuda::wmma;
    fragment<matrix_a, 16, 16, 16, half, row_major> left;
    fragment<matrix_b, 16, 16, 16, half, row_major> right;
    fragment<accumulator, 16, 16, 16, float> sums;
    int row = 16 * blockIdx.y, column = 16 * blockIdx.x;
    fill_fragment(sums, 0.0f);
    for (int first = 0; first < k; first += 16) {
        load_matrix_sync(left, a + row * k + first, k);
        load_matrix_sync(right, b + first * n + column, n);
        mma_sync(sums, left, right, sums);
    }
    store_matrix_sync(c + row * n + column, sums, n, mem_row_major);
}
