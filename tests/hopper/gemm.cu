// C = A times B transposed, in tiles of 64 by 16, with a producer warpgroup and a consumer warpgroup. The two workgroups
// of a cluster share each tile of B. `OMIT` names one step of the synchronization to leave out.
#include "ptx.cuh"

enum Step {
    nothing, init_fence, first_cluster_barrier, give_up_registers, empty_wait, expected_bytes, full_wait, wgmma_fence,
    wgmma_commit, stage_wait, empty_arrival, tile_wait, store_wait, barrier_after_store_wait, proxy_fence,
    barrier_before_store, store_commit, last_store_wait, last_cluster_barrier,
};
#define STEP(name) if (OMIT != name)

constexpr int STAGES = 3, DEPTH = 64;
struct alignas(1024) Stage { short a[64 * DEPTH], b[16 * DEPTH]; };

struct Ring {
    int stage = 0, parity = 0;
    __device__ void advance() {
        if (++stage == STAGES) stage = 0, parity ^= 1;
    }
};

KERNEL __cluster_dims__(2, 1, 1) __launch_bounds__(384, 1) gemm(MAP(a), MAP(b), MAP(c), int n, int k) {
    __shared__ Stage stages[STAGES];
    __shared__ alignas(128) float tile[64 * 16];
    __shared__ unsigned long long full[STAGES], empty[STAGES];
    if (TID == 0) {
        for (int stage = 0; stage < STAGES; stage++) init(at(full + stage), 1), init(at(empty + stage), 2);
        STEP(init_fence) PTX("fence.mbarrier_init.release.cluster;");
    }
    __syncthreads();
    STEP(first_cluster_barrier) PTX("barrier.cluster.arrive.relaxed; barrier.cluster.wait;");

    Ring ring;
    int row = blockIdx.x * 64;
    if (TID >= 128) {
        STEP(give_up_registers) PTX("setmaxnreg.dec.sync.aligned.u32 40;");
        for (int column = 0; column < n && TID == 128; column += 16) {
            for (int depth = 0; depth < k; depth += DEPTH, ring.advance()) {
                Stage &stage = stages[ring.stage];
                unsigned filled = at(full + ring.stage);
                STEP(empty_wait) wait(at(empty + ring.stage), ring.parity ^ 1);
                expect(filled, OMIT == expected_bytes ? sizeof stage.a : sizeof stage);
                load_tile(at(stage.a), &a, depth, row, filled);
                multicast_tile(at(stage.b + rank() * 8 * DEPTH), &b, depth, column + rank() * 8, filled, 3);
            }
        }
    } else {
        PTX("setmaxnreg.inc.sync.aligned.u32 232;");
        auto hand_back = [&](int stage) { STEP(empty_arrival) if (TID < 2) arrive(in_rank(at(empty + stage), TID)); };
        for (int column = 0; column < n; column += 16) {
            float d[8] = {};
            int previous = -1;
            for (int depth = 0; depth < k; depth += DEPTH, previous = ring.stage, ring.advance()) {
                Stage &stage = stages[ring.stage];
                STEP(full_wait) wait(at(full + ring.stage), ring.parity);
                pin(d);
                STEP(wgmma_fence) PTX("wgmma.fence.sync.aligned;");
                for (int part = 0; part < DEPTH; part += 16) wgmma(d, at(stage.a + part), at(stage.b + part));
                STEP(wgmma_commit) PTX("wgmma.commit_group.sync.aligned;");
                STEP(stage_wait) PTX("wgmma.wait_group.sync.aligned 1;");
                if (previous >= 0) hand_back(previous);
            }
            STEP(tile_wait) PTX("wgmma.wait_group.sync.aligned 0;");
            pin(d);
            hand_back(previous);

            STEP(store_wait) PTX("cp.async.bulk.wait_group.read 0;");
            STEP(barrier_after_store_wait) PTX("bar.sync 1, 128;");
            for (int i = 0; i < 8; i++) {
                tile[(TID / 32 * 16 + TID % 32 / 4 + i / 2 % 2 * 8) * 16 + i / 4 * 8 + TID % 4 * 2 + i % 2] = d[i];
            }
            STEP(proxy_fence) fence_async();
            STEP(barrier_before_store) PTX("bar.sync 1, 128;");
            if (TID == 0) {
                store_tile(&c, column, row, at(tile));
                STEP(store_commit) PTX("cp.async.bulk.commit_group;");
            }
        }
        STEP(last_store_wait) PTX("cp.async.bulk.wait_group.read 0;");
    }
    __syncwarp();
    STEP(last_cluster_barrier) cluster_sync();
}
