// Parameters of every shape. This file is device code alone, so either compiler takes it.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cstdint>

struct Span { int len; float* at; };
struct Base { char tag; double bias; };
enum class Mode : short { Add, Subtract = 7 };
struct Nothing {};
struct Plan : Base {
    static constexpr int ROWS = 2;
    const float* rows[ROWS];
    struct { Span span; bool negate; } out;
    union { int whole; float part; };
    Mode mode;
};
struct Node { int value; const Node* next; };
struct Bits { unsigned low : 3; unsigned word; };
struct alignas(16) Wide { short count; bool on; int* at; float pad; };

__global__ void halve(Span s) {
    if (threadIdx.x < s.len) s.at[threadIdx.x] *= 0.5f;
}

__global__ void combine(const __grid_constant__ Plan plan, Nothing) {
    int i = threadIdx.x;
    if (i >= plan.out.span.len) return;
    float y = plan.mode == Mode::Subtract ? plan.rows[0][i] - plan.rows[1][i] : plan.rows[0][i] + plan.rows[1][i];
    y += plan.bias + plan.tag + plan.whole;
    plan.out.span.at[i] = plan.out.negate ? -y : y;
}

__global__ void batched(const float* const* from, float** to, int n) {
    if (threadIdx.x < n) to[blockIdx.x][threadIdx.x] = 2 * from[blockIdx.x][threadIdx.x];
}

__global__ void drain(Span* spans) {
    Span& span = spans[threadIdx.x];
    span.at[--span.len] = 0;
}

__global__ void total(const Node* head, int* sum) {
    *sum = 0;
    for (; head; head = head->next) *sum += head->value;
}

__global__ void add(const float* a, const float* bias, float* out) {
    out[threadIdx.x] = a[threadIdx.x] + (bias ? bias[threadIdx.x] : 1);
}

__global__ void reverse(const float* a, float* out) {
    out[threadIdx.x] = a[blockDim.x - 1 - threadIdx.x];
}

__device__ int steps;
__global__ void remember(int** slot, int* target) { *slot = target; }
__global__ void follow(int* const* slot, int index) { (*slot)[index] = ++steps; }

__global__ void kinds(const half2* h, __nv_bfloat16 b, const bool* keep, float4 v, const void* raw, uint64_t big, float (*out)[2],
                      bool* flags) {
    out[0][0] = keep[1] ? __half2float(h[0].y) : 0;
    out[0][1] = __bfloat162float(b);
    out[1][0] = v.x + v.w;
    out[1][1] = *(const int*)raw + (big >> 40);
    flags[0] = !keep[0];
    flags[1] = !keep[1];
}

__global__ void bits(Bits b, unsigned* out) { *out = b.low + b.word; }
__global__ void wide(int first, Wide w) { *w.at = w.on ? first + w.count : -1; }

template <class... T> __global__ void pack(int* out, int, T... terms) { *out = (terms + ...); }
