// Faults that only a whole program can have, each with an innocent twin. The arguments are a case, and 1 for the guilty one.
// A comment names each line that a finding must point at.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <cooperative_groups.h>

__constant__ int scale;
__global__ void fill(int* out, int value) { out[blockIdx.x * blockDim.x + threadIdx.x] = value; }  // fill
__global__ void copy(int* out, const int* in) { out[threadIdx.x] = in[threadIdx.x]; }  // copy
__global__ void scaled(int* out) { out[threadIdx.x] = scale; }  // scaled
__global__ void count(int* total) { atomicAdd(total, 1); }  // count
__global__ void through(int** table) { table[0][threadIdx.x] = 1; }  // through
__global__ void meet() { cooperative_groups::this_grid().sync(); }  // meet
__global__ void signal(volatile int* flag) { *flag = 1; }  // signal
struct Padded { int id; double weight; };
__global__ void set_members(Padded* out) { out[threadIdx.x].id = 1, out[threadIdx.x].weight = 2; }
__global__ void copy_structs(Padded* out, const Padded* in) { out[threadIdx.x] = in[threadIdx.x]; }
__global__ void add_one(int* out, const int* in) { out[threadIdx.x] = in[threadIdx.x] + 1; }  // add one
__global__ void await(volatile int* flag) { while (!*flag) {} }  // await
__global__ void early(int* out, const int* in, bool waits_first) {
    if (waits_first) cudaGridDependencySynchronize();
    int value = *(volatile int*)in;  // early
    cudaGridDependencySynchronize();
    *out = value;
}
__global__ void first_wins(int* turn, int* out) {
    if (atomicAdd(turn, 1) == 0) out[blockIdx.x * 32] = 1;  // first wins
}

template <class Kernel, class... Arguments> void dependent(cudaStream_t stream, bool overlaps, Kernel kernel, Arguments... arguments) {
    cudaLaunchAttribute attribute = {cudaLaunchAttributeProgrammaticStreamSerialization};
    attribute.val.programmaticStreamSerializationAllowed = overlaps;
    cudaLaunchConfig_t config = {1, 1, 0, stream, &attribute, 1};
    cudaLaunchKernelEx(&config, kernel, arguments...);
}

int main(int, char** words) {
    std::string name = words[1];
    bool guilty = atoi(words[2]);
    int host[64] = {}, *a, *b, *pinned, *managed, *large;
    cudaMalloc(&a, 128);  // allocate a
    cudaMalloc(&b, 128);
    cudaMallocHost(&pinned, 128);
    cudaMallocManaged(&managed, 128);
    cudaStream_t one, two, apart;
    cudaStreamCreate(&one);
    cudaStreamCreate(&two);
    cudaStreamCreateWithFlags(&apart, cudaStreamNonBlocking);
    cudaEvent_t event;
    cudaEventCreate(&event);
    auto order = [&](cudaStream_t first, cudaStream_t second) { cudaEventRecord(event, first); cudaStreamWaitEvent(second, event); };
    fill<<<1, 32>>>(b, 0);
    cudaDeviceSynchronize();

    if (name == "overrun") fill<<<1, 32 + guilty>>>(a, 1);  // launch overrun
    if (name == "overrun-managed") fill<<<1, 32 + guilty>>>(managed, 1);
    if (name == "host-pointer") fill<<<1, 32>>>(guilty ? host : pinned, 1);
    if (name == "use-after-free") {
        if (guilty) cudaFree(a);  // free a
        fill<<<1, 32>>>(a, 1);
    }
    if (name == "stored-pointer-after-free") {
        cudaMemcpy(b, &a, 8, cudaMemcpyHostToDevice);
        through<<<1, 32>>>((int**)b);
        if (guilty) cudaFree(a);
        through<<<1, 32>>>((int**)b);
    }
    if (name == "copy-after-free") {
        if (guilty) cudaFree(b);
        cudaMemcpy(host, b, 4, cudaMemcpyDeviceToHost);  // copy after free
    }
    if (name == "copy-past-end") cudaMemcpy(a + guilty, host, 128, cudaMemcpyHostToDevice);  // copy past end
    if (name == "rows-past-end") cudaMemcpy2D(a, 32, host, 16, 16, 4 + guilty, cudaMemcpyHostToDevice);  // rows past end
    if (name == "unwritten") {
        cudaMemset(a, 0, guilty ? 32 : 128);
        copy<<<1, 32>>>(b, a);
    }
    if (name == "unwritten-through-copy") {
        cudaMemset(a, 0, guilty ? 120 : 128);
        cudaMemcpy(b, a, 128, cudaMemcpyDeviceToDevice);
        copy<<<1, 32>>>(managed, b);
    }
    if (name == "copies-unwritten") {
        fill<<<1, 32 - guilty>>>(a, 1);
        cudaMemcpy(host, a, 128, cudaMemcpyDeviceToHost);  // copies unwritten
    }
    if (name == "padding") {
        set_members<<<1, 8>>>((Padded*)a);
        copy_structs<<<1, 8>>>((Padded*)b, (Padded*)a);
        cudaMemcpy(host, b, 128, cudaMemcpyDeviceToHost);
        if (guilty) add_one<<<1, 2>>>(a, b);
    }
    if (name == "copy-overlaps") cudaMemcpy(b + 16 - guilty, b, 64, cudaMemcpyDeviceToDevice);  // copy overlaps
    if (name == "host-function") {
        fill<<<1, 32, 0, one>>>(a, 1);
        cudaLaunchHostFunc(one, [](void*) {}, nullptr);
        copy<<<1, 32, 0, guilty ? two : one>>>(b, a);
    }
    if (name == "host-function-waits") {
        static volatile bool is_open = !guilty;
        cudaLaunchHostFunc(one, [](void*) { while (!is_open) {} }, nullptr);
        is_open = true;
    }
    if (name == "volatile") {
        signal<<<1, 1, 0, one>>>(a);
        signal<<<1, 1, 0, guilty ? two : one>>>(a);
    }
    if (name == "pageable-source") {
        cudaMemcpy(a, host, 128, cudaMemcpyHostToDevice);
        copy<<<1, 32, 0, guilty ? apart : one>>>(b, a);
    }
    if (name == "reads-then-frees" || name == "reads-then-exits") {
        fill<<<1, 32>>>(managed, 1);
        if (name == "reads-then-frees") cudaFree(a);
        if (!guilty) cudaDeviceSynchronize();
        host[0] = managed[0];
        if (name == "reads-then-frees") cudaFree(managed);
        return 0;
    }
    if (name == "free-does-not-wait") {
        cudaMallocAsync(&large, 128, one);
        fill<<<1, 32, 0, one>>>(large, 1);
        if (!guilty) cudaStreamSynchronize(one);
        cudaFree(large);
    }
    if (name == "host-uses-freed") {
        if (guilty) cudaFree(managed);
        return *(volatile int*)managed;
    }
    if (name == "double-free") {
        cudaFree(a);
        cudaFree(guilty ? a : b);  // double free
    }
    if (name == "two-streams") {
        fill<<<1, 32, 0, one>>>(a, 1);
        if (!guilty) order(one, two);
        copy<<<1, 32, 0, two>>>(b, a);
    }
    if (name == "event-too-early") {
        if (guilty) order(one, two);
        fill<<<1, 32, 0, one>>>(a, 1);
        if (!guilty) cudaStreamSynchronize(one);
        copy<<<1, 32, 0, two>>>(b, a);
    }
    if (name == "read-then-write") {
        copy<<<1, 32, 0, one>>>(a, b);
        copy<<<1, 32, 0, two>>>(managed, b);
        cudaStreamSynchronize(two);
        if (!guilty) cudaStreamSynchronize(one);
        fill<<<1, 32, 0, two>>>(b, 1);
    }
    if (name == "halves") {
        fill<<<1, 16 + guilty, 0, one>>>(a, 1);
        fill<<<1, 16, 0, two>>>(a + 16, 2);
    }
    if (name == "large-grid") {
        cudaMalloc(&large, 4 << 20);
        fill<<<4095, 256, 0, one>>>(large, 1);
        fill<<<1, 1, 0, two>>>(large + 4095 * 256 - 1000 * guilty, 2);
    }
    if (name == "default-stream") {
        fill<<<1, 32, 0, guilty ? apart : one>>>(a, 1);
        cudaMemcpy(host, a, 128, cudaMemcpyDeviceToHost);  // default stream
    }
    if (name == "memset-does-not-wait") {
        cudaMemset(a, 0, 128);
        copy<<<1, 32, 0, guilty ? apart : one>>>(b, a);
    }
    if (name == "atomics") {
        count<<<1, 32, 0, one>>>(b);
        if (guilty) copy<<<1, 32, 0, two>>>(a, b); else count<<<1, 32, 0, two>>>(b);
    }
    if (name == "constant") {
        scaled<<<1, 32, 0, one>>>(a);
        cudaMemcpyToSymbolAsync(scale, pinned, 4, 0, cudaMemcpyHostToDevice, guilty ? two : one);  // set constant
    }
    if (name == "free-in-another-stream") {
        cudaMallocAsync(&large, 128, one);
        fill<<<1, 32, 0, one>>>(large, 1);
        cudaFreeAsync(large, guilty ? two : one);  // free async
    }
    if (name == "graph") {
        cudaGraph_t graph;
        cudaGraphExec_t exec;
        cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal);
        if (guilty) order(one, two);
        fill<<<1, 32, 0, one>>>(a, 1);
        if (!guilty) order(one, two);
        copy<<<1, 32, 0, two>>>(b, a);
        order(two, one);
        cudaStreamEndCapture(one, &graph);
        cudaGraphInstantiate(&exec, graph);
        cudaGraphLaunch(exec, one);
        if (!guilty) cudaGraphLaunch(exec, two);
    }
    if (name == "host-reuses-source") {
        cudaMemcpyAsync(a, pinned, 128, cudaMemcpyHostToDevice, one);  // staged copy
        cudaStreamSynchronize(guilty ? two : one);
        pinned[5] = 1;
    }
    if (name == "host-reads-early") {
        fill<<<1, 32>>>(managed, 1);
        if (!guilty) cudaDeviceSynchronize();
        return managed[0] != 1;
    }
    if (name == "host-polls") {
        if (guilty) await<<<1, 1>>>(pinned); else signal<<<1, 1>>>(pinned);
        while (!guilty && !*(volatile int*)pinned) {}
    }
    if (name == "ignored-launch") {
        fill<<<0, 32>>>(a, 1);  // ignored launch
        if (!guilty) cudaGetLastError();
    }
    if (name == "not-cooperative") {
        if (guilty) meet<<<2, 32>>>(); else cudaLaunchCooperativeKernel((void*)meet, 2, 32, nullptr);
    }
    if (name == "reads-before-wait") {
        fill<<<1, 32, 0, one>>>(a, 1);
        dependent(one, true, early, b, a, !guilty);
    }
    if (name == "never-waits") {
        fill<<<1, 32, 0, one>>>(a, 1);
        dependent(one, guilty, copy, b, a);
    }
    if (name == "repeated") {
        // From the third on these are not run, until something that they depend on changes.
        for (int i = 0; i < 4; i++) copy<<<1, 32, 0, one>>>(managed, b);
        cudaMemsetAsync(b, 1, 128, one);
        for (int i = 0; i < 4; i++) copy<<<1, 32, 0, one>>>(managed, b);
        cudaDeviceSynchronize();
        managed[3] = 0;
        copy<<<1, 32, 0, one>>>(managed, b);
        copy<<<1, 32, 0, one>>>(managed, b);
        copy<<<1, 32, 0, guilty ? two : one>>>(managed, b);
        cudaDeviceSynchronize();
        return managed[3] != 0x01010101;
    }
    if (name == "another-order") first_wins<<<1 + guilty, 1>>>(b, a);
    if (name == "lacking") {
        cudaIpcMemHandle_t handle;
        if (guilty) cudaIpcGetMemHandle(&handle, a);  // lacking
    }
    cudaDeviceSynchronize();
}
