// Workgroups that wait for each other, or should.
#include "harness.cuh"

__device__ int partials[8], total, lock, ready[8];
__device__ unsigned tickets;

// 4 x 32 -> 1: sum(0, 128)
KERNEL(last_block_sums) {
    __shared__ bool is_last;
    int v = warp_sum(in[GID]);
    if (TID == 0) {
        partials[blockIdx.x] = v;  // race
        if (!FAULTY) __threadfence();
        is_last = atomicInc(&tickets, gridDim.x - 1) == gridDim.x - 1;
    }
    __syncthreads();
    if (!is_last) return;
    v = warp_sum(TID < gridDim.x ? partials[TID] : 0);  // race
    if (TID == 0) out[0] = v;
}

__device__ int columns[4][64];

// 4 x 64 -> 64: x(i) + x(i + 64) + x(i + 128) + x(i + 192)
KERNEL(last_block_with_one_fence_for_all_threads) {
    __shared__ bool is_last;
    columns[blockIdx.x][TID] = in[GID];  // race
    if (!FAULTY) __syncthreads();
    if (TID == 0) {
        __threadfence();
        is_last = atomicAdd(&tickets, 1) % 4 == 3;
        __threadfence();
    }
    __syncthreads();
    if (is_last) out[TID] = columns[0][TID] + columns[1][TID] + columns[2][TID] + columns[3][TID];  // race
}

// 3 x 32 -> 1: sum(0, 96)
KERNEL(spin_lock) {
    while (atomicCAS(&lock, 0, 1) != 0) {}
    __threadfence();
    int so_far = total += in[GID];  // race
    if (++tickets == 96) out[0] = so_far;  // race
    if (!FAULTY) __threadfence();
    atomicExch(&lock, 0);
}

// 3 x 32 -> 1: sum(0, 96)
KERNEL(lock_with_a_fence_of_block_scope) {
    int v = warp_sum(in[GID]);
    if (TID > 0) return;
    while (atomicExch(&lock, 1)) __nanosleep(20);
    __threadfence();
    v = total += v;  // race
    if (++tickets == 3) out[0] = v;  // race
    if (FAULTY) __threadfence_block(); else __threadfence();
    atomicExch(&lock, 0);
}

// 1 x 64 -> 1: sum(0, 64)
KERNEL(lock_in_shared_memory) {
    __shared__ int held, sum;
    if (TID == 0) held = sum = 0;
    __syncthreads();
    for (bool done = false; !done;) {
        if (atomicCAS(&held, 0, 1) == 0) {
            __threadfence_block();
            sum += in[TID];
            __threadfence_block();
            atomicExch(&held, 0);
            done = true;
        }
    }
    __syncthreads();
    if (TID == 0) out[0] = sum;
}

// 6 x 32 -> 6: sum(0, 32 * i + 32)
KERNEL(chained_scan) {
    int v = warp_sum(in[GID]), block = blockIdx.x;
    if (TID > 0) return;
    if (block > 0) {
        while (!((volatile int *)ready)[block - 1]) {}
        __threadfence();
        v += partials[block - 1];  // race
    }
    out[block] = partials[block] = v;  // race
    if (!FAULTY) __threadfence();
    ((volatile int *)ready)[block] = 1;
}

__device__ volatile unsigned long long status[8];

// 8 x 32 -> 8: sum(0, 32 * i + 32)
KERNEL(look_back) {
    const unsigned long long own_sum = 1ull << 32, prefix = 2ull << 32;
    int block = __shfl_sync(ALL, TID == 0 ? atomicAdd(&tickets, 1) : 0, 0);
    int v = warp_sum(in[32 * block + TID]);
    if (TID == 0) status[block] = own_sum | v;
    unsigned long long seen = prefix;
    do {
        if (TID < block) seen = status[block - 1 - TID];
    } while (__any_sync(ALL, seen == 0));
    int nearest = __ffs(__ballot_sync(ALL, seen >= prefix)) - 1;
    v += warp_sum(TID <= nearest ? (int)seen : 0);
    if (TID == 0) status[block] = prefix | v, out[block] = v;
}

// 4 x 64 -> 256: x((i + 64) % 256)
KERNEL(barrier_made_of_atomics) {
    columns[blockIdx.x][TID] = in[GID];  // race
    __syncthreads();
    if (!FAULTY && TID == 0) {
        __threadfence();
        atomicAdd(&tickets, 1);
        while (atomicAdd(&tickets, 0) < gridDim.x) {}
        __threadfence();
    }
    __syncthreads();
    out[GID] = columns[(blockIdx.x + 1) % 4][TID];  // race
}

// 4 x 32 -> 1: 100
KERNEL(float_maximum_by_compare_and_swap) {
    float v = in[GID];
    int old = *(volatile int *)&total, assumed;
    do {
        assumed = old;
        old = atomicCAS(&total, assumed, __float_as_int(fmaxf(v, __int_as_float(assumed))));
    } while (old != assumed);
    __threadfence();
    if (atomicAdd(&tickets, 1) == 127) out[0] = __int_as_float(atomicOr(&total, 0));
}

// 4 x 32 -> 1: 100
KERNEL(compare_and_swap_from_a_plain_first_guess) {
    int old = total, assumed;
    do {
        assumed = old;
        old = atomicCAS(&total, assumed, max(in[GID], assumed));
    } while (old != assumed);
    __threadfence();
    if (atomicAdd(&tickets, 1) == 127) out[0] = atomicOr(&total, 0);
}

// 2 x 32 -> 1: sum(0, 64)
KERNEL(atomics_of_block_scope) {
    if (FAULTY) atomicAdd_block(&total, in[GID]); else atomicAdd(&total, in[GID]);  // race
    __threadfence();
    if (atomicAdd(&tickets, 1) == 63) out[0] = atomicAdd(&total, 0);
}

// 2 x 32 -> 64: x(i)
KERNEL(workgroups_overlap) {
    out[GID] = in[GID];  // race
    if (FAULTY && GID == 31) out[32] = 0;  // race
}

// 2 x 32 -> 64: i
KERNEL(slots_claimed_by_a_leader) {
    unsigned active = __activemask();
    int leader = __ffs(active) - 1, first;
    if (LANE == leader) first = atomicAdd(&tickets, __popc(active));
    int slot = __shfl_sync(active, first, leader) + __popc(active & ((1u << LANE) - 1));
    out[slot] = slot;
}

// 4 x 32 -> 1: x(0) + x(32) + x(64) + x(96)
KERNEL(last_block_resets_the_counter) {
    if (TID > 0) return;
    partials[blockIdx.x] = in[GID];
    __threadfence();
    bool is_last = atomicInc(&tickets, gridDim.x) == gridDim.x - 1;  // race
    if (is_last) out[0] = partials[0] + partials[1] + partials[2] + partials[3];
    if (FAULTY ? blockIdx.x == gridDim.x - 1 : is_last) tickets = 0;  // race
}

// 4 x 32 -> 1: x(0) + x(32) + x(64) + x(96)
KERNEL(last_block_reads_an_atomic_sum) {
    if (TID > 0) return;
    atomicAdd(&total, in[GID]);  // race
    if (!FAULTY) __threadfence();
    if (atomicAdd(&tickets, 1) == gridDim.x - 1) out[0] = total;  // race
}

// 4 x 32 -> 128: x(i)
KERNEL(volatile_in_place_of_an_atomic) {
    if (TID == 0 && FAULTY) *(volatile int *)&total += in[GID];  // race
    if (TID == 0 && !FAULTY) atomicAdd(&total, in[GID]);
    out[GID] = in[GID];
}

// 4 x 32 -> 128: x(i)
KERNEL(swap_that_is_not_tried_again) {
    int guess = TID == 0 ? total : 0, seen;  // race when optimized
    while (TID == 0 && (seen = atomicCAS(&total, guess, guess + 1)) != guess && !FAULTY) guess = seen;  // race when optimized
    out[GID] = in[GID];
}

// 2 x 32 -> 64: x(i)
KERNEL(stop_flag_passed_on_through_shared_memory) {
    __shared__ int stop;
    if (TID == 0) stop = *(volatile int *)&total;
    __syncthreads();
    if (!stop && TID == 1) *(volatile int *)&total = blockIdx.x + 1;
    out[GID] = in[GID];
}

// 2 x 32 -> 64: x(i)
KERNEL(snapshot_of_a_counter) {
    atomicAdd(&total, 1);
    if (TID == 0) partials[blockIdx.x] = *(volatile int *)&total;
    out[GID] = in[GID];
}

// 4 x 32 -> 1: x(0) + x(32) + x(64) + x(96)
KERNEL(volatile_in_place_of_a_fence) {
    volatile int *results = partials;
    if (TID > 0) return;
    results[blockIdx.x] = in[GID];  // race
    if (!FAULTY) __threadfence();
    if (atomicAdd(&tickets, 1) == 3) out[0] = results[0] + results[1] + results[2] + results[3];  // race
}

// 4 x 32 -> 1: x(0) + x(32) + x(64) + x(96)
KERNEL(lock_freed_by_a_volatile_store) {
    if (TID > 0) return;
    while (atomicCAS(&lock, 0, 1) != 0) {}
    out[0] = *(volatile int *)&total = *(volatile int *)&total + in[GID];
    __threadfence();
    *(volatile int *)&lock = 0;
}
