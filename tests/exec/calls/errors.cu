// Calls and kernels that are wrong, and so are findings too. A fault ruins its process, so each gets one of its own.
#include <cassert>
#include <sys/wait.h>
#include <unistd.h>
#include "show.h"

__device__ int table[4];
__global__ void insist(int n) { assert(n > 0); }
__global__ void give_up() { __trap(); }

template <class Work> void alone(Work work) {
    fflush(stdout);
    if (fork() == 0) {
        int* a;
        MUST(cudaMalloc(&a, 16));
        work(a);
        SHOW(cudaGetLastError()); SHOW(cudaDeviceSynchronize()); SHOW(cudaGetLastError()); SHOW(cudaMalloc(&a, 16));
        exit(0);
    }
    wait(nullptr);
}

int main() {
    int host[8] = {};
    alone([](int*) { count_from<<<1, 1>>>(nullptr, 0); });
    alone([](int* a) { count_from<<<1, 1>>>((int*)((char*)a + 2), 0); });
    alone([](int*) { insist<<<1, 1>>>(0); });
    alone([](int*) { give_up<<<1, 1>>>(); });
    alone([&](int* a) {
        SHOW(cudaMemcpy(a, host, 20, cudaMemcpyHostToDevice)); SHOW(cudaMemcpy(host, a + 1, 16, cudaMemcpyDeviceToHost));
        SHOW(cudaMemset(a, 0, 17)); SHOW(cudaMemcpyToSymbol(table, host, 16, 4));
        SHOW(cudaMemcpy(nullptr, host, 4, cudaMemcpyHostToDevice)); SHOW(cudaMemcpy(nullptr, a, 4, cudaMemcpyDeviceToHost));
        SHOW(cudaMemcpy(host, host + 4, 4, cudaMemcpyHostToDevice)); SHOW(cudaMemset(host, 0, 4));
        SHOW(cudaMemcpy(host, a, 4, cudaMemcpyHostToDevice));
        MUST(cudaFree(a)); SHOW(cudaMemcpy(a, host, 4, cudaMemcpyHostToDevice));
        CUmodule module;
        SHOW(cuModuleLoadData(&module, ".version 8.0 .target sm_80 .entry k() { frobnicate; }"));
    });
    MUST(cudaFree(nullptr));
    fflush(stdout);
    if (fork() == 0) { int* a; SHOW(cudaMalloc(&a, 16)); exit(0); }
    wait(nullptr);
}
