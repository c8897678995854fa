__device__ u32 grid_arrived, grid_round;

HELPER void grid_barrier() {
    __barrier_sync(0);
    if ((threadIdx.x | threadIdx.y | threadIdx.z) == 0) {
        u32 round = *(volatile u32*)&grid_round, last = gridDim.x * gridDim.y * gridDim.z - 1;
        __threadfence();
        if (atomicInc(&grid_arrived, last) == last) {
            __threadfence();
            atomicAdd(&grid_round, 1);
        }
        while (*(volatile u32*)&grid_round == round) {}
        __threadfence();
    }
    __barrier_sync(0);
}
