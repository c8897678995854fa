#include <cuda.h>

// Doubles a matrix in tiles of 16 by 32, which come and go by TMA.
__global__ void double_tiles(const __grid_constant__ CUtensorMap x, const __grid_constant__ CUtensorMap y) {
    __shared__ alignas(128) float tile[16 * 32];
    __shared__ unsigned long long filled;
    unsigned at = __cvta_generic_to_shared(tile), barrier = __cvta_generic_to_shared(&filled);
    int column = 32 * blockIdx.x, row = 16 * blockIdx.y;
    if (threadIdx.x == 0) {
        asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;"
                     "mbarrier.arrive.expect_tx.shared.b64 _, [%0], 2048;"
                     "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%1], [%2, {%3, %4}], [%0];"
                     :: "r"(barrier), "r"(at), "l"(&x), "r"(column), "r"(row) : "memory");
    }
    __syncthreads();
    asm volatile("{ .reg .pred p; WAIT: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra WAIT; }" :: "r"(barrier) : "memory");
    tile[threadIdx.x] *= 2;
#ifndef NO_FENCE
    asm volatile("fence.proxy.async;" ::: "memory");
#endif
    __syncthreads();
    if (threadIdx.x == 0) {
        asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
                     "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;"
                     :: "l"(&y), "r"(column), "r"(row), "r"(at) : "memory");
    }
}
