// Inclusive prefix sums in one launch: each workgroup waits for the total of those before it.
#include <cooperative_groups.h>
#include <cooperative_groups/scan.h>

namespace cg = cooperative_groups;

// `ticket` and `ready` start as zeros. `ready` and `totals` have an element for each workgroup.
__global__ void scan(const unsigned *x, unsigned *out, unsigned *ticket, unsigned *ready, unsigned *totals, unsigned n) {
    __shared__ unsigned place, earlier, warp_totals[32];
    auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    // By ticket, not by `blockIdx`, so that nobody waits for a workgroup that has not started.
    if (threadIdx.x == 0) place = atomicAdd(ticket, 1);
    __syncthreads();

    unsigned i = place * blockDim.x + threadIdx.x, sum = cg::inclusive_scan(warp, i < n ? x[i] : 0u);
    if (warp.thread_rank() == 31) warp_totals[warp.meta_group_rank()] = sum;
    __syncthreads();
    for (unsigned before = 0; before < warp.meta_group_rank(); before++) sum += warp_totals[before];

    if (threadIdx.x == blockDim.x - 1) {
        earlier = 0;
        if (place > 0) {
            while (atomicAdd(&ready[place - 1], 0) == 0) {}
            __threadfence();
            earlier = totals[place - 1];
        }
        totals[place] = earlier + sum;
        __threadfence();
        atomicExch(&ready[place], 1);
    }
    __syncthreads();
    if (i < n) out[i] = earlier + sum;
}
