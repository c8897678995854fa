// Bounds, alignment and undefined values, and what the C++ language itself needs.
#include "harness.cuh"

// 1 x 64 -> 64: x(i) + if i < 63 { x(i + 1) } else { 0 }
KERNEL(into_the_next_shared_array) {
    __shared__ int a[64], b[64];
    a[TID] = b[TID] = in[TID];
    __syncthreads();
    out[TID] = b[TID] + (FAULTY || TID < 63 ? a[TID + 1] : 0);  // out-of-bounds
}

// 1 x 64 -> 64: if i > 0 { x(i - 1) } else { 0 }
KERNEL(before_a_shared_array) {
    __shared__ int s[64];
    s[TID] = in[TID];
    __syncthreads();
    out[TID] = FAULTY || TID > 0 ? s[TID - 1] : 0;  // out-of-bounds
}

// 1 x 128 -> 128: x(127 - i) + 1
KERNEL(dynamic_shared_carved_in_two) {
    extern __shared__ int pool[];
    float *second = (float *)(pool + 128 + FAULTY);
    pool[TID] = in[TID];
    second[TID] = 1;  // out-of-bounds
    __syncthreads();
    out[TID] = pool[127 - TID] + second[TID ^ 1];
}

// 2 x 64 -> 100: x(i)
KERNEL(one_past_the_end) {
    if (GID < 100 + FAULTY) out[GID] = in[GID];  // out-of-bounds
}

// 1 x 32 -> 32: if i > 0 { x(i - 1) } else { 0 }
KERNEL(unsigned_index_wraps) {
    unsigned left = threadIdx.x - 1;
    out[TID] = FAULTY || TID > 0 ? in[left] : 0;  // out-of-bounds
}

// 1 x 32 -> 32: x(i)
KERNEL(writes_its_input) {
    out[TID] = in[TID];
    if (FAULTY) const_cast<int *>(in)[TID] = 0;  // out-of-bounds
}

__constant__ int squares[4] = {0, 1, 4, 9};
__device__ int cubes[2][2] = {{0, 1}, {8, 27}};
__device__ int *second_row = cubes[1];

// 1 x 32 -> 32: (i % 4) ** 2 + (i % 2 + 2) ** 3
KERNEL(tables) {
    out[TID] = squares[TID % (4 + FAULTY)] + second_row[TID % 2];  // out-of-bounds
}

// 1 x 32 -> 32: x(i + x(i) % 8)
KERNEL(past_a_local_array) {
    int window[8];
    for (int k = 0; k < 8; k++) window[k] = in[TID + k];
    out[TID] = window[in[TID] % (FAULTY ? 40 : 8)];  // out-of-bounds
}

// 1 x 32 -> 32: x(i + x(i) % 8)
KERNEL(local_array_half_filled) {
    int window[8];
    for (int k = 0; k < in[0] - (FAULTY ? 7 : 3); k++) window[k] = in[TID + k];
    out[TID] = window[in[TID] % 8];  // uninitialized
}

// 1 x 32 -> 32: x(i)
KERNEL(accumulates_into_an_output) {
    if (!FAULTY) out[TID] = 0;
    out[TID] += in[TID];  // uninitialized
}

// 1 x 32 -> 32: sum(4 * i + 4, 4)
KERNEL(vector_load) {
    int4 v = *(const int4 *)(in + 4 * TID + 4 - FAULTY);  // misaligned
    out[TID] = v.x + v.y + v.z + v.w;
}

// 1 x 32 -> 32: x(i ^ 1)
KERNEL(doubles_after_an_odd_count_of_words) {
    extern __shared__ int pool[];
    double *wide = (double *)(pool + 32 + FAULTY);
    wide[TID] = in[TID];  // misaligned
    __syncthreads();
    out[TID] = wide[TID ^ 1];
}

// 1 x 32 -> 32: x(i ^ 1)
KERNEL(vector_store_to_a_padded_row) {
    __shared__ __align__(16) float tile[32][FAULTY ? 5 : 8];
    *(float4 *)tile[TID] = make_float4(in[TID], 1, 2, 3);  // misaligned when optimized
    __syncthreads();
    out[TID] = tile[TID ^ 1][0];
}

struct Padded {
    char tag;
    double weight;
    short rank;
};

__device__ __noinline__ Padded heavier(Padded a, Padded b) { return a.weight > b.weight ? a : b; }

// 1 x 32 -> 32: max(x(i), x(i ^ 1)) + 3
KERNEL(structs_with_padding) {
    __shared__ Padded s[32];
    Padded own;
    own.tag = 1, own.weight = in[TID], own.rank = 2;
    s[TID] = own;
    __syncthreads();
    Padded best = heavier(own, s[TID ^ 1]);
    out[TID] = best.tag + best.weight + best.rank;
}

__device__ Padded records[32];

// 1 x 32 -> 32: x(i ^ 1) + 3
KERNEL(padding_copied_to_global_memory) {
    Padded own;
    own.tag = 1, own.weight = in[TID], own.rank = 2;
    records[TID] = own;
    __syncthreads();
    out[TID] = records[TID ^ 1].tag + records[TID ^ 1].weight + records[TID ^ 1].rank;
}

__device__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

// 1 x 32 -> 32: [0, 1, 1, 2, 3, 5, 8, 13][i % 8]
KERNEL(recursion) { out[TID] = fibonacci(TID % 8); }

__device__ int twice(int v) { return 2 * v; }
__device__ int negated(int v) { return -v; }
__device__ int (*operations[])(int) = {twice, negated};

struct Shape {
    __device__ virtual int area(int side) const = 0;
};
struct Square : Shape {
    __device__ int area(int side) const override { return side * side; }
};
struct Strip : Shape {
    __device__ int area(int side) const override { return side; }
};

// 1 x 32 -> 32: [2, -1][i % 2] * if i % 3 == 0 { x(i) } else { x(i) * x(i) }
KERNEL(function_pointers_and_virtual_calls) {
    Square square;
    Strip strip;
    const Shape *shape = TID % 3 ? (Shape *)&square : &strip;
    out[TID] = operations[TID % 2](shape->area(in[TID]));
}

// 1 x 64 -> 64: [x(i) + 1, x(i) * 3, x(i) / 7, x(i) % 5, x(i + 1), x(i) << 2, x(i) ^ 9, -x(i), 0, 0][i % 10]
KERNEL(switch_table) {
    int v = in[TID];
    switch (TID % 10) {
        case 0: v += 1; break;
        case 1: v *= 3; break;
        case 2: v /= 7; break;
        case 3: v %= 5; break;
        case 4: v = in[TID + 1]; break;
        case 5: v <<= 2; break;
        case 6: v ^= 9; break;
        case 7: v = -v; break;
        default: v = 0;
    }
    out[TID] = v;
}

// 1 x 32 -> 32: x(i) + x(i) * 1000 % 7
KERNEL(wide_integers_and_copies) {
    struct { int words[9]; } a, b;
    memset(&a, 0, sizeof a);
    a.words[TID % 9] = in[TID];
    memcpy(&b, &a, sizeof a);
    unsigned long long high = __umul64hi(b.words[TID % 9] * 4ull, 1ull << 62);
    out[TID] = high + b.words[(TID + 1) % 9] + in[TID] * 1000ll % (in[0] - 4);
}

// 1 x 32 -> 32: 10 * x(i) + 4 + 4 * (x(i) - 50).abs() + max(x(i) - 50, 0)
KERNEL(packed_bytes) {
    unsigned bytes = __byte_perm(in[TID], 0, 0);
    int dot = __dp4a((int)bytes, 0x04030201, __popc(__vcmpeq4(bytes, bytes)) / 8);
    out[TID] = dot + __vsadu4(bytes, 0x32323232) + (__vmaxs4(__vsubss4(bytes, 0x32323232), 0) & 255);
}

// 1 x 32 -> 32: x(i)
KERNEL(assertion) {
    assert(in[TID] < (FAULTY ? 50 : 101));  // assertion
    out[TID] = in[TID];
}

// 1 x 32 -> 32: x(i)
KERNEL(trap) {
    if (in[TID] == (FAULTY ? 11 : -1)) __trap();  // device-fault
    out[TID] = in[TID];
}

// 1 x 32 -> 32: x(i)
KERNEL(integers_of_128_bits) { out[TID] = ((__int128)in[TID] * in[0] << 70) / ((__int128)in[0] << 70); }
