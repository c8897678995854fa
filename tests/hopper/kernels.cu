// Each kernel has a fault when `FAULT` is not 0. Some have several, by its value.
#include "ptx.cuh"

#define ONE_BARRIER(count) \
    __shared__ unsigned long long object; \
    unsigned barrier = at(&object); \
    if (TID == 0) init(barrier, count); \
    fence_async(); \
    __syncthreads()

// The sum of `x` in tiles of 128, through a ring of two stages.
KERNEL ring(const int *x, int *out, int tiles) {
    __shared__ alignas(128) int stages[2][128];
    __shared__ unsigned long long full[2];
    if (TID < 2) init(at(full + TID), 1);
    __syncthreads();
    auto fetch = [&](int tile) {
        if (TID > 0 || tile >= tiles + (FAULT == 5)) return;
        expect(at(full + tile % 2), FAULT == 3 ? 528 : 512);
        load(at(stages[tile % 2]), x + tile % tiles * 128, FAULT == 6 ? 504 + tiles : 512, at(full + tile % 2));
    };
    fetch(0), fetch(1);
    int sum = 0;
    for (int tile = 0; tile < tiles; tile++) {
        if (FAULT == 1) sum += stages[tile % 2][TID];
        wait(at(full + tile % 2), FAULT == 2 ? 0 : tile / 2 % 2);
        if (FAULT != 1) sum += stages[tile % 2][TID];
        if (FAULT != 4) __syncthreads();
        fetch(tile + 2);
    }
    out[TID] = sum;
}

// On a GPU, a wait for the second phase also ends while the first is not complete.
KERNEL load_twice(const int *x, int *out) {
    __shared__ alignas(16) int tiles[2][128];
    ONE_BARRIER(1);
    if (TID == 0) expect(barrier, 512), load(at(tiles[0]), x, 512, barrier);
    if (FAULT == 0 || TID == 0) wait(barrier, 0);
    if (FAULT == 0) __syncthreads();
    if (TID == 0) expect(barrier, 512), load(at(tiles[1]), x + 128, 512, barrier);
    wait(barrier, 1);
    out[TID] = tiles[1][TID];
}

// Writes global memory, and then copies from it.
KERNEL through_global(int *middle, int *out) {
    __shared__ alignas(16) int tile[128];
    ONE_BARRIER(1);
    middle[TID] = TID;
    if (FAULT == 0) fence_async();
    if (FAULT == 1) PTX("fence.proxy.async.shared::cta;");
    __syncthreads();
    if (TID == 0) expect(barrier, 512), load(at(tile), middle, 512, barrier);
    wait(barrier, 0);
    out[TID] = tile[TID];
}

KERNEL read_what_was_stored(int *middle, int *out) {
    __shared__ alignas(16) int tile[128];
    if (FAULT != 2 || TID != 77) tile[TID] = TID;
    fence_async();
    __syncthreads();
    if (TID == 0) {
        store(middle + (FAULT == 3 ? 4 : FAULT == 4 ? 1 : 0), at(tile), 512);
        if (FAULT == 1) PTX("cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;"); else finish_stores();
    }
    __syncthreads();
    out[TID] = middle[TID];
}

#if FAULT == 1
KERNEL copy_tile(CUtensorMap from, MAP(to), int x, int y) {
#else
KERNEL copy_tile(MAP(from), MAP(to), int x, int y) {
#endif
    __shared__ alignas(128) int tile[136];
    ONE_BARRIER(1);
    unsigned start = at(tile + (FAULT == 2 ? 4 : 0));
    expect(barrier, 512), load_tile(start, &from, x, 0, barrier);
    wait(barrier, 0);
    store_tile(&to, 0, y, start);
    finish_stores();
}

// Points a map in global memory at `x`.
KERNEL change_map(CUtensorMap *map, const int *x, int *out) {
    __shared__ alignas(128) int tile[128];
    ONE_BARRIER(1);
    if (TID == 0) {
        asm volatile("tensormap.replace.tile.global_address.global.b1024.b64 [%0], %1;" :: "l"(map), "l"(x) : "memory");
        if (FAULT != 1) PTX("fence.proxy.tensormap::generic.release.gpu;");
        if (FAULT != 2) asm volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" :: "l"(map) : "memory");
        expect(barrier, 512), load_tile(at(tile), map, 0, 0, barrier);
    }
    wait(barrier, 0);
    out[TID] = tile[TID];
}

// Each of the two rounds adds 16 ones to each element.
KERNEL multiply_ones(float *out) {
    __shared__ alignas(1024) unsigned b[16 * 32];
    for (int i = TID; i < 16 * 32; i += blockDim.x) if (FAULT != 5 || i != 3) b[i] = 0x3c003c00;
    if (FAULT != 1) fence_async();
    __syncthreads();
    if (FAULT == 3 && TID >= 96) return;
    float d[8] = {};
#pragma unroll 1
    for (int round = 0; round < 2; round++) {
        unsigned a = ((volatile unsigned *)b)[TID % 2];
        pin(d);
        PTX("wgmma.fence.sync.aligned;");
        asm volatile(WGMMA "{%8, %8, %8, %8}, %9, 1, 1, 1, 0;" : ACCUMULATORS : "r"(a), "l"(descriptor(at(b) + (FAULT == 4 ? TID * 16 : 0))) : "memory");
        PTX("wgmma.commit_group.sync.aligned;");
        if (FAULT != 2) PTX("wgmma.wait_group.sync.aligned 0;");
    }
    PTX("wgmma.wait_group.sync.aligned 0;");
    pin(d);
    out[TID] = d[0];
}

// Once a product is complete, all of its warps have read their part of `stage`. What they wrote still needs a barrier.
KERNEL reuse_after_product(float *out) {
    __shared__ alignas(1024) unsigned b[16 * 32];
    __shared__ volatile unsigned stage[128], note[128];
    for (int i = TID; i < 16 * 32; i += 128) b[i] = stage[TID] = 0x3c003c00;
    fence_async();
    __syncthreads();
    float d[8] = {};
    unsigned a = ((unsigned *)stage)[TID];
    ((unsigned *)note)[TID] = TID;
    pin(d);
    PTX("wgmma.fence.sync.aligned;");
    asm volatile(WGMMA "{%8, %8, %8, %8}, %9, 1, 1, 1, 0;" : ACCUMULATORS : "r"(a), "l"(descriptor(at(b))) : "memory");
    PTX("wgmma.commit_group.sync.aligned;");
    if (FAULT == 1) stage[TID ^ 64] = 0;
    PTX("wgmma.wait_group.sync.aligned 0;");
    pin(d);
    stage[TID ^ 64] = 1;
    out[TID] = d[0] + (FAULT == 2 ? note[TID ^ 64] : 0);
}

KERNEL multiply_sparse(unsigned metadata, int *out) {
    int rest[3];
    asm("mma.sp::ordered_metadata.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %4}, {%4, %4}, {%5, %5, %5, %5}, %6, 0;"
        : "=r"(out[TID]), "=r"(rest[0]), "=r"(rest[1]), "=r"(rest[2]) : "r"(0x01010101), "r"(0), "r"(metadata));
}

// Each workgroup reads its neighbour's shared memory.
KERNEL read_neighbour(int *out) {
    __shared__ int own[64];
    own[TID] = blockIdx.x * 64 + TID;
    if (FAULT == 1) __syncthreads(); else if (FAULT == 5) PTX("barrier.cluster.arrive.relaxed; barrier.cluster.wait;"); else cluster_sync();
    unsigned theirs = in_rank(at(own + TID), FAULT == 3 ? rank() + 1 : rank() ^ 1);
    int value;
    if (FAULT == 4) asm volatile("ld.shared.s32 %0, [%1];" : "=r"(value) : "r"(theirs) : "memory");
    else asm volatile("ld.shared::cluster.s32 %0, [%1];" : "=r"(value) : "r"(theirs) : "memory");
    out[blockIdx.x * 64 + TID] = value;
    if (FAULT == 6) PTX("barrier.cluster.arrive;");
    if (FAULT == 7 && rank() == 0) PTX("barrier.cluster.wait;");
    if (FAULT != 2) cluster_sync();
}

// The first of two workgroups writes to the second: plainly, and then asynchronously.
KERNEL write_neighbour(int *out) {
    __shared__ int plain[64], sent[64];
    ONE_BARRIER(65);
    if (FAULT != 1) cluster_sync();
    unsigned theirs = in_rank(barrier, 1);
    if (rank() == 0) {
        *(int *)__cluster_map_shared_rank(plain + TID, 1) = TID;
        if (FAULT == 1) return;
        if (FAULT == 2) arrive(theirs);
        else asm volatile("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];" :: "r"(theirs) : "memory");
        asm volatile("st.async.weak.shared::cluster." TRACKED ".b32 [%0], %1, [%2];"
                     :: "r"(in_rank(at(sent + TID), 1)), "r"(TID), "r"(FAULT == 3 ? barrier : theirs) : "memory");
    } else if (FAULT != 1) {
        if (TID == 0) expect(barrier, FAULT == 4 ? 0 : 256);
        wait(barrier, 0);
        PTX("fence.acq_rel.cluster;");
        out[TID] = plain[TID] + sent[TID];
    }
    cluster_sync();
}

KERNEL produce(const int *x, int *middle) {
    if (FAULT == 2) PTX("griddepcontrol.launch_dependents;");
    middle[TID] = x[TID] + 1;
    if (FAULT != 3) __syncthreads();
    PTX("griddepcontrol.launch_dependents;");
}

// If it waits first, its dependent cannot overlap the launch before it.
KERNEL relay() {
    if (TID < 32) PTX("griddepcontrol.wait;");
    if (FAULT != 1) __syncthreads();
    if (TID >= 32) PTX("griddepcontrol.launch_dependents;");
}

// It may read `x` before its wait, and write it too unless `produce` is still to read it.
KERNEL consume(int *x, const volatile int *middle, int *out) {
    int early = x[TID] + (FAULT == 1 ? middle[TID] : 0);
    x[TID] = 0;
    PTX("griddepcontrol.wait;");
    out[TID] = early + middle[TID];
}

KERNEL load_once(const int *x, int *out) {
    __shared__ long long full;
    __shared__ alignas(FAULT == 2 ? 8 : 16) int tile[128];
    if (TID == 0) {
        init(at(&full), FAULT == 3 ? 0 : FAULT == 4 ? (1 << 20) + 1 : 1);
        expect(at(&full), sizeof tile);
        load(at(tile), x, sizeof tile, at(&full));
    }
    __syncthreads();
    // Once one thread has waited, a single test is enough for those that come after it.
    if (FAULT != 1 && TID == 0) wait(at(&full), 0);
    __syncthreads();
    if (is_over(at(&full), 0) || FAULT == 1) out[TID] = tile[TID];
}

KERNEL allocate(int **blocks, int count) {
    int *block = blocks[TID] = (int *)malloc(count * sizeof(int));
    for (int i = FAULT == 1; i < count + (FAULT == 2); i++) block[i] = TID + i;
}

KERNEL sum_and_free(int **blocks, int count, int *out) {
    volatile int *block = blocks[TID];
    if (FAULT == 3) free(blocks[TID]);
    int sum = FAULT == 5 ? ((volatile int *)blocks[TID ^ 1])[0] : 0;
    for (int i = 0; i < count; i++) sum += block[i];
    out[TID] = sum;
    if (FAULT != 3) free(blocks[TID] + (FAULT == 4));
}

__device__ __noinline__ int sum_on_stack(int count) {
    volatile int *values = (int *)alloca(count * sizeof(int));
    for (int i = FAULT == 1; i < count + (FAULT == 2); i++) values[i] = TID + i;
    int sum = 0;
    for (int i = 0; i < count; i++) sum += values[i];
    return sum;
}

// The stack holds only what one call takes.
KERNEL call_often(int count, int *out) {
    for (int call = 0; call < 300; call++) ((volatile int *)out)[TID] = sum_on_stack(count + (call < 299) * 4);
}

KERNEL fetch(unsigned long long image, int *out) {
    int rest[3];
    asm("tex.1d.v4.s32.s32 {%0, %1, %2, %3}, [%4, {%5}];" : "=r"(out[TID]), "=r"(rest[0]), "=r"(rest[1]), "=r"(rest[2]) : "l"(image), "r"(TID));
}

KERNEL fill_surface(unsigned long long image) {
    asm volatile("sust.b.1d.b32.trap [%0, {%1}], {%2};" :: "l"(image), "r"(4 * (FAULT == 1 ? TID + 1 : FAULT == 2 ? TID / 2 : TID)), "r"(TID));
}
