#include <mma.h>

HELPER void mma(f32* sum, u32 sum_stride, const f16* a, u32 a_stride, const f16* b, u32 b_stride) {
    using namespace nvcuda::wmma;
    fragment<matrix_a, 16, 16, 16, half, row_major> left;
    fragment<matrix_b, 16, 16, 16, half, row_major> right;
    fragment<accumulator, 16, 16, 16, f32> total;
    __syncwarp();
    load_matrix_sync(left, (const half*)a, a_stride);
    load_matrix_sync(right, (const half*)b, b_stride);
    load_matrix_sync(total, sum, sum_stride, mem_row_major);
    mma_sync(total, left, right, total);
    store_matrix_sync(sum, total, sum_stride, mem_row_major);
    __syncwarp();
}
