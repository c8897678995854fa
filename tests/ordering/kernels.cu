// Each kernel has its fault only if FAULTY is true.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda/barrier>

#define TID ((int)threadIdx.x)
#define GID ((int)(blockIdx.x * blockDim.x + threadIdx.x))

// The first thread to come is taken for the one with the lowest index.
__global__ void first_match(const int *x, int *found) {
    if (x[GID] != 1) return;
    if (FAULTY) {
        if (atomicCAS(found + 1, 0, 1) == 0) *found = GID;
    } else if (atomicMin(found, GID) == 999) {
        found[1] = 1;
    }
}

__global__ void count_by_load_and_store(int *count) {
    if (FAULTY) atomicExch(count, atomicOr(count, 0) + 1); else atomicAdd(count, 1);
}

__global__ void all_wait(unsigned *arrived) {
    if (TID > 0) return;
    atomicAdd(arrived, 1);
    while (atomicAdd(arrived, 0) < gridDim.x) __nanosleep(50);
}

// Waits only for the workgroup before, so any number of them get through.
__global__ void wait_in_a_chain(unsigned *arrived) {
    if (TID > 0) return;
    while (atomicAdd(arrived, 0) < blockIdx.x) {}
    atomicAdd(arrived, 1);
}

__global__ void too_few_arrive(int *y) {
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::barrier<cuda::thread_scope_block> meeting;
    if (TID == 0) init(&meeting, 64 + FAULTY);
    __syncthreads();
    meeting.arrive_and_wait();
    y[TID] = 1;
}

__global__ void wait_for_a_while(volatile int *flag, int *y) {
    long long start = clock64();
    while (!*flag && (FAULTY || clock64() - start < 20000000)) {}
    *y = 1;
}

__global__ void skips_the_grid_barrier(int *y) {
    y[blockIdx.x] = 1;
    if (!FAULTY || blockIdx.x > 0) cooperative_groups::this_grid().sync();
}

__global__ void two_arrays(const int *x, int *y, int n) {
    int first[6], second[8];
    for (int k = 0; k < 8; k++) second[k] = x[k];
    for (int k = 0; k < n; k++) first[k] = x[k + 1];
    y[TID] = first[x[TID] % 6] + second[x[TID] % 8];
}

// The sine has an array of its own, which is a little longer than this one.
__global__ void array_beside_a_sine(const float *x, float *y) {
    float angles[6];
    for (int k = 0; k < 6; k++) angles[k] = x[k] * 1e9f;
    float sum = 0;
#pragma unroll
    for (int k = 0; k < 6; k++) sum += sinf(angles[k]);
    *y = sum > 6 ? 0 : 1;
}

__global__ void row_ends(const unsigned char *x, int *y, int width) {
    int row = blockIdx.x;
    y[row] = x[(FAULTY ? row * width : (long long)row * width) + width - 1];
}

__global__ void left_neighbour(const int *x, int *y) {
    y[TID] = FAULTY || TID > 0 ? x[threadIdx.x - 1] : 0;
}

__global__ void staged(int *y) {
    extern __shared__ int stage[];
    stage[TID] = TID;
    __syncthreads();
    y[TID] = stage[31 - TID];
}

// Threads past the end load an element that they do not store.
__global__ void doubled_in_place(int *y, int n) {
    int value;
    asm volatile("ld.global.u32 %0, [%1];" : "=r"(value) : "l"(y + TID % n));
    if (TID < n) y[TID] = 2 * value;
    if (FAULTY && TID == 700) y[n] = value;
}

// The count of workgroups that are done must not make flags of the reduction's elements.
__global__ void volatile_maximum_beside_a_ticket(const int *x, int *y, unsigned *done) {
    __shared__ volatile int s[64];
    __shared__ bool is_last;
    int best = s[TID] = s[TID + 32] = x[TID];
    __syncwarp();
    for (int by = 16; by > 0; by /= 2) {
        int other = s[TID + by];
        if (!FAULTY) __syncwarp();
        if (other > best) s[TID] = best = other;
        if (!FAULTY) __syncwarp();
    }
    if (TID == 0) is_last = atomicAdd(done, 1) == gridDim.x - 1;
    __syncthreads();
    if (is_last && TID == 0) *y = best;
}

// One lane acquires, and a shuffle tells the others.
__global__ void told_by_a_shuffle(int *data, unsigned *done, int *y) {
    data[GID] = GID;
    if (!FAULTY) __syncwarp();
    unsigned ticket = 0;
    if (TID == 0) {
        __threadfence();
        ticket = atomicAdd(done, 1);
        __threadfence();
    }
    if (__shfl_sync(~0u, ticket, 0) == 1) y[TID] = data[TID] + data[TID + 32];
}

// As in many reductions, each thread's fence comes before the barrier, and only one thread takes the ticket.
__global__ void fence_before_the_barrier(int *data, unsigned *done, int *y) {
    __shared__ bool is_last;
    data[GID] = GID;
    if (!FAULTY || TID == 0) __threadfence();
    if (!FAULTY) __syncthreads();
    if (TID == 0) is_last = atomicAdd(done, 1) == 1;
    __syncthreads();
    __threadfence();
    if (is_last) y[TID] = data[TID] + data[TID + 32];
}

__global__ void shared_bytes_in_all(int *y) {
    __shared__ volatile int s[3];
    s[0] = 0;
    asm("mov.u32 %0, %%total_smem_size;" : "=r"(*y));
}

// A comparison with a constant does not make a flag of a counter.
__global__ void bounded_count(int *count) {
    volatile int *at = count;
    int n = FAULTY ? *at : atomicAdd(count, 1);
    if (FAULTY && n < 1000) *at = n + 1;
}

__global__ void told_through_a_volatile(const int *x, int *y) {
    __shared__ volatile bool is_set;
    if (TID == 0) is_set = false;
    __syncthreads();
    if (TID == 0) is_set = x[0] == 1;
    if (!FAULTY) __syncthreads();
    if (is_set) y[TID] = 1;
}

__global__ void until_nothing_changes(int *y) {
    __shared__ volatile int changed;
    int left = TID % 4;
    do {
        if (!FAULTY) __syncthreads();
        if (TID == 0) changed = 0;
        __syncthreads();
        if (left-- > 0) changed = 1;
        __syncthreads();
    } while (changed);
    y[TID] = left > 0;
}

// The compiler moves the first poll out of the loop.
__global__ void in_turn(const int *place, int *turn, int *y) {
    int mine = place[blockIdx.x];
    while (*(volatile int *)turn != mine) __nanosleep(20);
    __threadfence();
    *y += 1;
    if (!FAULTY) __threadfence();
    *(volatile int *)turn = mine + 1;
}

__global__ void waits_for_too_few(int *data, int *done, int *y) {
    if (blockIdx.x < 2) {
        data[blockIdx.x] = 1;
        __threadfence();
        atomicAdd(done, 1);
        return;
    }
    while (*(volatile int *)done < (FAULTY ? 1 : 2)) {}
    __threadfence();
    *y = data[0] + data[1];
}

__global__ void contended_lock(int *lock, int *y) {
    while (atomicCAS(lock, 0, 1)) {}
    __threadfence();
    *y += 1;
    if (!FAULTY) __threadfence();
    atomicExch(lock, 0);
}

__global__ void two_reductions(int *y) {
    namespace cg = cooperative_groups;
    auto tile = cg::tiled_partition<64>(cg::this_thread_block());
    y[TID] = cg::reduce(tile, (int)TID, cg::plus<int>()) + cg::reduce(tile, (int)TID, cg::greater<int>());
}
