#include <cooperative_groups.h>

// Each workgroup reads a number from the next one of its cluster.
__global__ void rotate(int *out) {
    auto cluster = cooperative_groups::this_cluster();
    __shared__ int own;
    own = blockIdx.x;
    cluster.sync();
    out[blockIdx.x] = *cluster.map_shared_rank(&own, (cluster.block_rank() + 1) % cluster.num_blocks());
    cluster.sync();
}

// It may start while `rotate` is still running.
__global__ void negate(int *out) {
    asm volatile("griddepcontrol.wait;" ::: "memory");
    out[blockIdx.x] *= -1;
}
