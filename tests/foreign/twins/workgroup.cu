// Barriers, warps and shared memory.
#include "harness.cuh"

// 4 x 128 -> 4: sum(128 * i, 128)
KERNEL(tree_sum) {
    __shared__ int s[128];
    s[TID] = in[GID];
    __syncthreads();
    for (int by = 64; by > 0; by /= 2) {
        if (TID < by) s[TID] += s[TID + by];  // race
        if (!FAULTY || by > 32) __syncthreads();
    }
    if (TID == 0) out[blockIdx.x] = s[0];
}

// 2 x 64 -> 2: sum(64 * i, 64)
KERNEL(volatile_warp_tail) {
    __shared__ volatile int s[64];
    s[TID] = in[GID];
    __syncthreads();
    if (TID >= 32) return;
    for (int by = 32; by > 0; by /= 2) {
        int v = s[TID] + s[TID + by];  // race
        if (!FAULTY) __syncwarp();
        s[TID] = v;  // race
        if (!FAULTY) __syncwarp();
    }
    if (TID == 0) out[blockIdx.x] = s[0];
}

// 1 x 32 -> 1: sum(0, 32)
KERNEL(one_syncwarp_for_a_read_and_a_write) {
    __shared__ int s[64];
    s[TID] = in[TID], s[TID + 32] = 0;
    __syncwarp();
    for (int by = 16; by > 0; by /= 2) {
        if (FAULTY || TID < by) s[TID] += s[TID + by];  // race
        __syncwarp();
    }
    if (TID == 0) out[0] = s[0];
}

// 1 x 64 -> 64: x(63 - i)
KERNEL(syncwarp_across_warps) {
    __shared__ int s[64];
    s[TID] = in[TID];  // race
    if (FAULTY) __syncwarp(); else __syncthreads();
    out[TID] = s[63 - TID];  // race
}

// 1 x 32 -> 32: x(i ^ 16)
KERNEL(syncwarp_of_each_half) {
    __shared__ int s[32];
    s[TID] = in[TID];  // race
    __syncwarp(!FAULTY ? ALL : TID < 16 ? 0xffffu : 0xffff0000u);
    out[TID] = s[TID ^ 16];  // race
}

// 1 x 128 -> 128: sum(0, i + 1)
KERNEL(scan_in_place) {
    __shared__ int s[128];
    s[TID] = in[TID];
    __syncthreads();
    for (int by = 1; by < 128; by *= 2) {
        int v = TID >= by ? s[TID - by] : 0;  // race
        if (!FAULTY) __syncthreads();
        s[TID] += v;  // race
        __syncthreads();
    }
    out[TID] = s[TID];
}

// 1 x 64 -> 64: x(63 - i) + x(127 - i) + x(191 - i)
KERNEL(tile_refilled_too_soon) {
    __shared__ int s[64];
    int total = 0;
    for (int tile = 0; tile < 3; tile++) {
        s[TID] = in[tile * 64 + TID];  // race
        __syncthreads();
        total += s[63 - TID];  // race
        if (!FAULTY) __syncthreads();
    }
    out[TID] = total;
}

// 1 x 64 -> 64: 7
KERNEL(everyone_stores_one_value) {
    __shared__ int flag;
    flag = FAULTY ? 7 + (in[TID] == 11) : 7;  // race
    __syncthreads();
    out[TID] = flag;
}

// 1 x 64 -> 64: x(i ^ 1) + x(i ^ 2)
KERNEL(bytes_of_one_word) {
    __shared__ __align__(4) unsigned char s[64];
    s[TID] = in[TID];  // race
    if (!FAULTY) __syncthreads();
    unsigned word = ((unsigned *)s)[TID / 4];  // race
    out[TID] = (word >> (TID % 4 ^ 1) * 8 & 255) + (word >> (TID % 4 ^ 2) * 8 & 255);
}

// 2 x 64 -> 100: x(i ^ 1)
KERNEL(early_return) {
    __shared__ int s[64];
    if (GID >= 100) return;
    s[TID] = in[GID];
    __syncthreads();
    out[GID] = s[TID ^ 1];
}

// 2 x 64 -> 2: sum(64 * i, 64 - 28 * i)
KERNEL(early_return_leaves_a_hole) {
    __shared__ int s[64];
    if (FAULTY && GID >= 100) return;
    s[TID] = GID < 100 ? in[GID] : 0;
    __syncthreads();
    if (TID > 0) return;
    int total = 0;
    for (int k = 0; k < 64; k++) total += s[k];  // uninitialized
    out[blockIdx.x] = total;
}

// 1 x 64 -> 64: if i < 40 { x(i ^ 1) } else { 0 }
KERNEL(barrier_under_a_condition) {
    __shared__ int s[64];
    int v = 0;
    s[TID] = in[TID];
    if (!FAULTY) __syncthreads();
    if (TID < 40) {
        if (FAULTY) __syncthreads();  // barrier-divergence
        v = s[TID ^ 1];
    }
    out[TID] = v;
}

// 1 x 64 -> 64: x(i) + if i < 36 { x(i + 64) } else { 0 }
KERNEL(barrier_in_a_ragged_loop) {
    __shared__ int s[64];
    int total = 0;
    for (int k = TID; k < (FAULTY ? 89 : 117) + in[0]; k += 64) {
        s[TID] = k < 100 ? in[k] : 0;
        __syncthreads();  // barrier-divergence
        total += s[TID];
    }
    out[TID] = total;
}

__device__ __noinline__ int swapped(int *s, int v) {
    s[TID] = v;
    __syncthreads();
    v = s[TID ^ 32];
    __syncthreads();
    return v;
}

// 1 x 64 -> 64: x(i) + 1
KERNEL(barrier_in_a_function) {
    __shared__ int s[64];
    out[TID] = swapped(s, swapped(s, in[TID]) + 1);
}

// 1 x 96 -> 96: 1048
KERNEL(barriers_that_count) {
    int count = __syncthreads_count(TID % 2), all = __syncthreads_and(TID < 95), any = __syncthreads_or(TID == 95);
    out[TID] = count + 100 * !!all + 1000 * !!any;
}

// 1 x 64 -> 32: x(i) + x(32 + i) + x(64 + i)
KERNEL(producer_and_consumer_warps) {
    __shared__ int s[32];
    int total = 0;
    for (int k = 0; k < 3; k++) {
        if (TID < 32) {
            s[LANE] = in[32 * k + LANE];  // race
            asm volatile("bar.arrive 1, 64;" ::: "memory");
            if (!FAULTY) asm volatile("bar.sync 2, 64;" ::: "memory");
        } else {
            asm volatile("bar.sync 1, 64;" ::: "memory");
            total += s[LANE];  // race
            if (!FAULTY) asm volatile("bar.arrive 2, 64;" ::: "memory");
        }
    }
    if (TID >= 32) out[LANE] = total;
}

// 1 x 32 -> 1: sum(0, 20)
KERNEL(shuffle_from_absent_lanes) {
    unsigned mask = __ballot_sync(ALL, TID < 20);
    if (TID >= 20) return;
    int v = in[TID];
    for (int by = 16; by > 0; by /= 2) {
        int other = __shfl_down_sync(mask, v, by);  // uninitialized
        if (FAULTY || TID + by < 20) v += other;
    }
    if (TID == 0) out[0] = v;
}

// 1 x 32 -> 32: if i < 16 { x(i ^ 1) } else { x(i) }
KERNEL(mask_names_lanes_that_wait_elsewhere) {
    int v = in[TID];
    if (TID < 16) v = __shfl_xor_sync(FAULTY ? ALL : 0xffff, v, 1);  // barrier-divergence
    __syncthreads();
    out[TID] = v;
}

// 1 x 32 -> 32: x(i / 16 * 16)
KERNEL(mask_leaves_the_caller_out) {
    out[TID] = __shfl_sync(FAULTY ? 0xffff : ALL, in[TID], 0, 16);  // barrier-divergence
}

// 1 x 32 -> 32: x(i ^ 1) * (1 + (i ^ 1) % 2)
KERNEL(shuffle_in_both_branches) {
    if (TID % 2) out[TID] = __shfl_xor_sync(ALL, 2 * in[TID], 1);
    else out[TID] = __shfl_xor_sync(ALL, in[TID], 1);
}

// 1 x 64 -> 64: sum(i / 32 * 32, i % 32 + 1) + 8
KERNEL(warp_scan_of_wide_values) {
    long long v = (long long)in[TID] << 32;
    for (int by = 1; by < 32; by *= 2) {
        long long other = __shfl_up_sync(ALL, v, by);
        if (LANE >= by) v += other;
    }
    out[TID] = (v >> 32) + __popc(__match_any_sync(ALL, TID % 4)) + __reduce_min_sync(ALL, LANE);
}

// 3 x 96 -> 3: sum(96 * i, 96)
KERNEL(more_slots_than_warps) {
    __shared__ int partial[32];
    int v = warp_sum(in[GID]);
    if (LANE == 0) partial[TID / 32] = v;
    __syncthreads();
    if (TID >= 32) return;
    v = warp_sum(FAULTY || TID < blockDim.x / 32 ? partial[TID] : 0);  // uninitialized
    if (TID == 0) out[blockIdx.x] = v;
}

// 1 x 128 -> 4: 32
KERNEL(histogram_not_cleared) {
    __shared__ int bins[4];
    if (!FAULTY && TID < 4) bins[TID] = 0;
    __syncthreads();
    atomicAdd(&bins[TID % 4], 1);  // uninitialized
    __syncthreads();
    if (TID < 4) out[TID] = bins[TID];
}

// 1 x 128 -> 4: 32
KERNEL(histogram_read_too_soon) {
    __shared__ int bins[4];
    if (TID < 4) bins[TID] = 0;
    __syncthreads();
    atomicAdd(&bins[TID % 4], 1);  // race
    if (!FAULTY) __syncthreads();
    if (TID < 4) out[TID] = bins[TID];  // race
}

// 1 x 64 -> 1: sum(0, 64)
KERNEL(barrier_among_the_threads_that_add) {
    __shared__ int s[64];
    s[TID] = in[TID];
    __syncthreads();
    for (int half = 32; half > 0; half /= 2) {
        if (TID < half) {
            s[TID] += s[TID + half];
            if (FAULTY) __syncthreads();  // barrier-divergence
        }
        if (!FAULTY) __syncthreads();
    }
    if (TID == 0) out[0] = s[0];
}

// 1 x 64 -> 1: sum(0, 64)
KERNEL(threads_return_once_they_have_added) {
    __shared__ int s[64];
    s[TID] = in[TID];
    for (int half = blockDim.x / 2; half > 0; half /= 2) {
        __syncthreads();
        if (TID >= half) return;
        s[TID] += s[TID + half];
    }
    out[0] = s[0];
}

// 1 x 64 -> 1: x(1) + x(65)
KERNEL(ragged_loop_before_one_thread_stores) {
    __shared__ int s[64];
    int total = 0;
    for (int k = TID; k < (FAULTY ? 89 : 117) + in[0]; k += 64) {
        s[TID] = in[k];
        __syncthreads();  // barrier-divergence
        total += s[1];
        __syncthreads();
    }
    if (TID == 0) out[0] = total;
}

// 1 x 64 -> 64: x(i ^ 32)
KERNEL(volatile_in_place_of_a_barrier) {
    __shared__ volatile int s[64];
    s[TID] = in[TID];  // race
    if (!FAULTY) __syncthreads();
    out[TID] = s[TID ^ 32];  // race
}

// 1 x 64 -> 32: x(i)
KERNEL(volatile_flag_between_warps) {
    __shared__ volatile int is_ready, data[32];
    if (TID == 0) is_ready = 0;
    __syncthreads();
    if (TID == 32) {
        for (int k = 0; k < 32; k++) data[k] = in[k];  // race
        if (!FAULTY) __threadfence_block();
        is_ready = 1;
    } else if (TID < 32) {
        while (!is_ready) {}
        out[TID] = data[TID];  // race
    }
}
