// Cooperative groups and libcu++.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/pipeline>
#include <cuda/semaphore>
#include "harness.cuh"
namespace cg = cooperative_groups;

__device__ int exchanged[256], flag;

// 4 x 64 -> 256: x((i + 128) % 256)
KERNEL(grid_sync) {
    cg::grid_group grid = cg::this_grid();
    int v = in[GID];
    for (int turn = 0; turn < 2; turn++) {
        exchanged[grid.thread_rank()] = v;  // race
        grid.sync();
        v = exchanged[(GID + 64) % 256];  // race
        if (!FAULTY) grid.sync();
    }
    out[GID] = v;
}

// 1 x 64 -> 64: sum(i / 8 * 8, 8) + sum(i / 32 * 32, i % 32 + 1)
KERNEL(tiles) {
    auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    out[TID] = cg::reduce(cg::tiled_partition<8>(warp), (float)in[TID], cg::plus<float>()) + cg::inclusive_scan(warp, in[TID]);
}

// 1 x 128 -> 128: sum(i / 64 * 64, 64)
KERNEL(tiles_of_several_warps) {
    out[TID] = cg::reduce(cg::tiled_partition<64>(cg::this_thread_block()), in[TID], cg::plus<int>());
}

// 1 x 32 -> 32: x(i ^ 8)
KERNEL(tile_sync) {
    __shared__ int s[32];
    s[TID] = in[TID];  // race
    cg::tiled_partition<FAULTY ? 8 : 16>(cg::this_thread_block()).sync();
    out[TID] = s[TID ^ 8];  // race
}

// 1 x 32 -> 32: 8 + i / 4
KERNEL(labelled_partition) {
    auto alike = cg::labeled_partition(cg::tiled_partition<32>(cg::this_thread_block()), TID % 4);
    out[TID] = cg::reduce(alike, 1, cg::plus<int>()) + alike.thread_rank();
}

// 1 x 64 -> 64: x(63 - i)
KERNEL(collective_copy) {
    __shared__ __align__(16) int s[64];
    auto block = cg::this_thread_block();
    cg::memcpy_async(block, s, in, sizeof s);
    cg::wait(block);
    out[TID] = s[63 - TID];
}

// 2 x 32 -> 1: x(5)
KERNEL(release_and_acquire) {
    cuda::atomic_ref<int, cuda::thread_scope_device> is_ready(flag);
    if (GID == 32) {
        exchanged[0] = in[5];  // race
        is_ready.store(1, FAULTY ? cuda::memory_order_relaxed : cuda::memory_order_release);
    } else if (GID == 0) {
        while (!is_ready.load(cuda::memory_order_acquire)) {}
        out[0] = exchanged[0];  // race
    }
}

// 2 x 32 -> 1: x(5)
KERNEL(wait_and_notify) {
    cuda::atomic_ref<int, cuda::thread_scope_device> is_ready(flag);
    if (GID == 32) {
        exchanged[0] = in[5];  // race
        is_ready.store(1), is_ready.notify_all();
    } else if (GID == 0) {
        is_ready.wait(0, FAULTY ? cuda::memory_order_relaxed : cuda::memory_order_seq_cst);
        out[0] = exchanged[0];  // race
    }
}

__device__ cuda::binary_semaphore<cuda::thread_scope_device> semaphore(1);

// 3 x 32 -> 1: x(0) + x(32) + x(64)
KERNEL(semaphore_as_a_lock) {
    if (TID > 0) return;
    semaphore.acquire();
    int so_far = exchanged[0] += in[GID];
    if (++flag == 3) out[0] = so_far;
    semaphore.release();
}

#pragma nv_diag_suppress static_var_with_dynamic_init
using Barrier = cuda::barrier<cuda::thread_scope_block>;

// 1 x 64 -> 64: x(63 - i) + x(127 - i)
KERNEL(arrive_and_wait) {
    __shared__ Barrier barrier;
    __shared__ int s[64];
    if (TID == 0) init(&barrier, 64);
    __syncthreads();
    int total = 0;
    for (int turn = 0; turn < 2; turn++) {
        s[TID] = in[64 * turn + TID];  // race
        barrier.wait(barrier.arrive());
        total += s[63 - TID];  // race
        if (!FAULTY) barrier.arrive_and_wait();
    }
    out[TID] = total;
}

// 1 x 64 -> 64: x(63 - i)
KERNEL(copy_that_completes_a_barrier) {
    __shared__ Barrier barrier;
    __shared__ int s[64];
    if (TID == 0) init(&barrier, 64);
    __syncthreads();
    cuda::memcpy_async(&s[TID], &in[TID], sizeof(int), barrier);
    barrier.arrive_and_wait();
    out[TID] = s[63 - TID];
}

// 1 x 64 -> 64: x(63 - i) + x(127 - i) + x(191 - i)
KERNEL(pipeline_of_two_stages) {
    __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
    __shared__ int s[2][64];
    auto pipeline = cuda::make_pipeline(cg::this_thread_block(), &state);
    int total = 0;
    for (int used = 0, fetched = 0; used < 3; used++) {
        for (; fetched < 3 && fetched < used + 2; fetched++) {
            pipeline.producer_acquire();
            cuda::memcpy_async(&s[fetched % 2][TID], &in[64 * fetched + TID], sizeof(int), pipeline);
            pipeline.producer_commit();
        }
        pipeline.consumer_wait();
        total += s[used % 2][63 - TID];
        pipeline.consumer_release();
    }
    out[TID] = total;
}
