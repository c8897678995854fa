// Devices, their attributes and limits, occupancy, and the last error.
#include "show.h"

__global__ void __launch_bounds__(128) with_shared(int* out) {
    __shared__ int tile[5000];
    tile[threadIdx.x] = out[0];
    __syncthreads();
    out[threadIdx.x] = tile[127 - threadIdx.x];
}

int main() {
    int n = -1, low, high;
    size_t bytes, total;
    unsigned flags;
    SHOW(cudaGetDeviceCount(&n)); VALUE(n);
    SHOW(cudaGetDeviceCount(nullptr));
    SHOW(cudaSetDevice(1)); SHOW(cudaPeekAtLastError()); SHOW(cudaSetDevice(0));
    SHOW(cudaGetLastError()); SHOW(cudaGetLastError());
    SHOW(cudaGetDevice(&n)); VALUE(n);
    SHOW(cudaRuntimeGetVersion(&n)); VALUE(n);
    SHOW(cudaDriverGetVersion(&n)); VALUE(n);
    SHOW(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync)); SHOW(cudaGetDeviceFlags(&flags)); VALUE(flags);
    SHOW(cudaSetDeviceFlags(0x1000));
    for (int code : {0, 1, 2, 9, 100, 400, 700, 710, 801, 900, 12345})
        printf("%s: %s\n", cudaGetErrorName(cudaError_t(code)), cudaGetErrorString(cudaError_t(code)));

    cudaDeviceProp p;
    SHOW(cudaGetDeviceProperties(&p, 1)); SHOW(cudaGetDeviceProperties(&p, 0));
    puts(p.name);
    VALUE(p.major); VALUE(p.minor); VALUE(p.multiProcessorCount); VALUE(p.warpSize); VALUE(p.totalGlobalMem >> 33);
    VALUE(p.sharedMemPerBlock); VALUE(p.sharedMemPerBlockOptin); VALUE(p.sharedMemPerMultiprocessor);
    VALUE(p.regsPerBlock); VALUE(p.maxThreadsPerBlock); VALUE(p.maxThreadsPerMultiProcessor); VALUE(p.l2CacheSize);
    show_ints("maxThreadsDim", p.maxThreadsDim, 3); show_ints("maxGridSize", p.maxGridSize, 3);
    show_ints("maxTexture3D", p.maxTexture3D, 3);
    VALUE(p.totalConstMem); VALUE(p.textureAlignment); VALUE(p.managedMemory); VALUE(p.concurrentManagedAccess);
    VALUE(p.cooperativeLaunch); VALUE(p.clusterLaunch); VALUE(p.memoryPoolsSupported); VALUE(p.canMapHostMemory);
    VALUE(p.reservedSharedMemPerBlock); VALUE(p.maxBlocksPerMultiProcessor); VALUE(p.unifiedAddressing);
    for (int attribute : {1, 8, 10, 13, 16, 20, 36, 37, 39, 75, 76, 81, 82, 95, 97, 106}) {
        MUST(cudaDeviceGetAttribute(&n, cudaDeviceAttr(attribute), 0));
        printf("attribute %d = %d\n", attribute, n);
    }
    SHOW(cudaDeviceGetAttribute(&n, cudaDeviceAttr(9999), 0));
    SHOW(cudaDeviceGetAttribute(&n, cudaDevAttrWarpSize, 3));
    SHOW(cudaDeviceGetStreamPriorityRange(&low, &high)); VALUE(low); VALUE(high);
    SHOW(cudaDeviceCanAccessPeer(&n, 0, 0)); VALUE(n);
    SHOW(cudaDeviceCanAccessPeer(&n, 0, 1));
    SHOW(cudaDeviceEnablePeerAccess(1, 0));
    for (cudaLimit limit : {cudaLimitStackSize, cudaLimitPrintfFifoSize, cudaLimitMallocHeapSize}) {
        MUST(cudaDeviceGetLimit(&bytes, limit)); VALUE(bytes);
    }
    SHOW(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 32 << 20));
    SHOW(cudaDeviceGetLimit(&bytes, cudaLimitMallocHeapSize)); VALUE(bytes);
    SHOW(cudaDeviceGetLimit(&bytes, cudaLimit(99)));
    SHOW(cudaMemGetInfo(&bytes, &total)); VALUE(0 < bytes && bytes <= total); VALUE(total == p.totalGlobalMem);
    cudaFuncCache cache;
    SHOW(cudaDeviceSetCacheConfig(cudaFuncCachePreferShared)); SHOW(cudaDeviceGetCacheConfig(&cache)); VALUE(cache);
    SHOW(cudaDeviceSetCacheConfig(cudaFuncCachePreferNone));

    cudaFuncAttributes a;
    SHOW(cudaFuncGetAttributes(&a, with_shared));
    VALUE(a.sharedSizeBytes); VALUE(a.maxThreadsPerBlock); VALUE(a.ptxVersion); VALUE(a.binaryVersion);
    VALUE(a.maxDynamicSharedSizeBytes); VALUE(a.preferredShmemCarveout); VALUE(a.localSizeBytes);
    SHOW(cudaFuncGetAttributes(&a, (void*)main));
    const char* name;
    SHOW(cudaFuncGetName(&name, with_shared)); puts(name);
    for (int threads : {1, 96, 256, 1024, 1025}) for (int shared : {0, 30000, 50000}) {
        n = -1;
        int error = cudaOccupancyMaxActiveBlocksPerMultiprocessor(&n, add_to, threads, shared);
        printf("%d threads, %d bytes: %d, error %d\n", threads, shared, n, error);
    }
    SHOW(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&n, add_to, 0, 0));
    SHOW(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&n, with_shared, 128, 0)); VALUE(n);
    SHOW(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&n, with_shared, 256, 0)); VALUE(n);
    SHOW(cudaOccupancyMaxPotentialBlockSize(&low, &high, add_to)); VALUE(low); VALUE(high);
    SHOW(cudaOccupancyMaxPotentialBlockSize(&low, &high, with_shared)); VALUE(low); VALUE(high);
    SHOW(cudaFuncSetAttribute(add_to, cudaFuncAttributeMaxDynamicSharedMemorySize, 300000));
    SHOW(cudaFuncSetAttribute(add_to, cudaFuncAttributeMaxDynamicSharedMemorySize, 100000));
    SHOW(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&n, add_to, 64, 100000)); VALUE(n);
    SHOW(cudaFuncSetCacheConfig(add_to, cudaFuncCachePreferL1));

    int* values;
    MUST(cudaMalloc(&values, 16));
    SHOW(cudaDeviceReset());
    SHOW(cudaFree(values));
    MUST(cudaMalloc(&values, 16));
    count_from<<<1, 4>>>(values, 7);
    show_device("after a reset", values, 4);
}
