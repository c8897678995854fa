// These programs print each call with its answer. The `.txt` beside each is what it printed on an H100.
#pragma once
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>
#include <cuda.h>
#include <cuda_runtime.h>

inline void show(const char* call, cudaError_t error) { printf("%s: %s\n", call, cudaGetErrorName(error)); }
inline void show(const char* call, CUresult result) { printf("%s: %d\n", call, int(result)); }
#define SHOW(...) show(#__VA_ARGS__, __VA_ARGS__)
#define VALUE(...) printf("%s = %lld\n", #__VA_ARGS__, (long long)(__VA_ARGS__))
// For a call that is only a step on the way.
#define MUST(...) do { if (int error = (__VA_ARGS__)) printf("%s failed: %d\n", #__VA_ARGS__, error); } while (0)

inline void show_ints(const char* name, const int* values, int count) {
    printf("%s:", name);
    for (int i = 0; i < count; i++) printf(" %d", values[i]);
    printf("\n");
}

inline void show_device(const char* name, const int* values, int count) {
    std::vector<int> copy(count);
    MUST(cudaMemcpy(copy.data(), values, count * sizeof(int), cudaMemcpyDeviceToHost));
    show_ints(name, copy.data(), count);
}

static __global__ void count_from(int* out, int first) { out[threadIdx.x] = first + threadIdx.x; }
static __global__ void add_to(int* values, int amount) { values[threadIdx.x] += amount; }
