// Hopper's instructions as functions. An address in shared memory is a number.
#pragma once

#define KERNEL extern "C" __global__ void
#define TID ((int)threadIdx.x)
#define PTX(text) asm volatile(text ::: "memory")
#define MAP(name) const __grid_constant__ CUtensorMap name

struct alignas(64) CUtensorMap { unsigned long long opaque[16]; };

__device__ inline unsigned at(const void *shared) { return (unsigned)__cvta_generic_to_shared(shared); }

__device__ inline unsigned rank() {
    unsigned own;
    asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(own));
    return own;
}

__device__ inline unsigned in_rank(unsigned address, unsigned rank) {
    asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
    return address;
}

__device__ inline void cluster_sync() { PTX("barrier.cluster.arrive; barrier.cluster.wait;"); }
__device__ inline void fence_async() { PTX("fence.proxy.async;"); }

__device__ inline void init(unsigned barrier, int count) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" :: "r"(barrier), "r"(count) : "memory");
}

__device__ inline void expect(unsigned barrier, int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" :: "r"(barrier), "r"(bytes) : "memory");
}

__device__ inline void arrive(unsigned barrier) {
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" :: "r"(barrier) : "memory");
}

__device__ inline bool is_over(unsigned barrier, int parity) {
    unsigned over;
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                 : "=r"(over) : "r"(barrier), "r"(parity) : "memory");
    return over;
}

__device__ inline void wait(unsigned barrier, int parity) { while (!is_over(barrier, parity)) {} }

#define TRACKED "mbarrier::complete_tx::bytes"

__device__ inline void load(unsigned to, const void *from, int bytes, unsigned barrier) {
    asm volatile("cp.async.bulk.shared::cluster.global." TRACKED " [%0], [%1], %2, [%3];"
                 :: "r"(to), "l"(from), "r"(bytes), "r"(barrier) : "memory");
}

__device__ inline void store(void *to, unsigned from, int bytes) {
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" :: "l"(to), "r"(from), "r"(bytes) : "memory");
}

__device__ inline void load_tile(unsigned to, const CUtensorMap *map, int x, int y, unsigned barrier) {
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global." TRACKED " [%0], [%1, {%2, %3}], [%4];"
                 :: "r"(to), "l"(map), "r"(x), "r"(y), "r"(barrier) : "memory");
}

__device__ inline void multicast_tile(unsigned to, const CUtensorMap *map, int x, int y, unsigned barrier, short ranks) {
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global." TRACKED ".multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;"
                 :: "r"(to), "l"(map), "r"(x), "r"(y), "r"(barrier), "h"(ranks) : "memory");
}

__device__ inline void store_tile(const CUtensorMap *map, int x, int y, unsigned from) {
    asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
                 :: "l"(map), "r"(x), "r"(y), "r"(from) : "memory");
}

__device__ inline void finish_stores() { PTX("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"); }

// Of a matrix whose rows are 128 swizzled bytes along K.
__device__ inline unsigned long long descriptor(unsigned address) { return 0x4000004000010000ull | (address & 0x3ffff) >> 4; }

// Keeps the compiler from moving a use of the accumulators across the instructions around it.
__device__ inline void pin(float (&d)[8]) {
    for (float &value : d) asm volatile("" : "+f"(value) :: "memory");
}

#define ACCUMULATORS "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]), "+f"(d[4]), "+f"(d[5]), "+f"(d[6]), "+f"(d[7])
#define WGMMA "wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16 {%0, %1, %2, %3, %4, %5, %6, %7}, "

__device__ inline void wgmma(float (&d)[8], unsigned a, unsigned b) {
    asm volatile(WGMMA "%8, %9, 1, 1, 1, 0, 0;" : ACCUMULATORS : "l"(descriptor(a)), "l"(descriptor(b)) : "memory");
}
