// Streams, events, host functions, threads and graphs.
#include <thread>
#include "show.h"

void print_first(void* values) { printf("the host function sees %d\n", *(int*)values); }
void called_back(cudaStream_t, cudaError_t status, void* text) { printf("%s: %d\n", (char*)text, status); }

int main() {
    int *a, *b, *pinned, priority;
    unsigned flags;
    float ms = -1;
    cudaStream_t one, two;
    cudaEvent_t start, done, untimed;
    MUST(cudaMalloc(&a, 16)); MUST(cudaMalloc(&b, 16)); MUST(cudaMallocHost(&pinned, 16));
    SHOW(cudaStreamCreateWithFlags(&one, 8));
    SHOW(cudaStreamCreateWithFlags(&one, cudaStreamNonBlocking)); SHOW(cudaStreamCreateWithPriority(&two, 0, -100));
    SHOW(cudaStreamGetFlags(one, &flags)); VALUE(flags);
    SHOW(cudaStreamGetPriority(two, &priority)); VALUE(priority);
    SHOW(cudaStreamDestroy(0)); SHOW(cudaStreamQuery(one));
    SHOW(cudaEventCreateWithFlags(&start, 64));
    MUST(cudaEventCreate(&start)); MUST(cudaEventCreate(&done));
    MUST(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
    SHOW(cudaEventQuery(done)); SHOW(cudaEventSynchronize(done)); SHOW(cudaStreamWaitEvent(one, done));
    SHOW(cudaEventElapsedTime(&ms, start, done)); SHOW(cudaEventRecord(nullptr));
    MUST(cudaEventRecord(start, one));
    count_from<<<1, 4, 0, one>>>(a, 1);
    SHOW(cudaEventRecord(untimed, one)); SHOW(cudaStreamWaitEvent(two, untimed));
    add_to<<<1, 4, 0, two>>>(a, 10);
    add_to<<<1, 4>>>(a, 100);
    MUST(cudaMemcpyAsync(pinned, a, 16, cudaMemcpyDeviceToHost, two));
    MUST(cudaLaunchHostFunc(two, print_first, pinned));
    MUST(cudaStreamAddCallback(two, called_back, (void*)"called back", 0));
    MUST(cudaEventRecord(done, two));
    while (cudaEventQuery(done) == cudaErrorNotReady) {}
    show_ints("streams", pinned, 4);
    SHOW(cudaEventElapsedTime(&ms, start, done)); VALUE(ms > 0);
    SHOW(cudaEventElapsedTime(&ms, start, untimed));
    std::thread([&] {
        SHOW(cudaGetLastError());
        add_to<<<1, 4, 0, cudaStreamPerThread>>>(a, 1000);
        SHOW(cudaStreamSynchronize(cudaStreamPerThread));
    }).join();
    SHOW(cudaGetLastError());
    show_device("threads", a, 4);

    cudaGraph_t graph, other;
    cudaGraphExec_t exec;
    cudaStreamCaptureStatus status;
    size_t count = 0;
    int* scratch;
    SHOW(cudaStreamBeginCapture(0, cudaStreamCaptureModeGlobal)); SHOW(cudaStreamEndCapture(one, &graph));
    SHOW(cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal));
    SHOW(cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal));
    MUST(cudaEventRecord(untimed, one)); MUST(cudaStreamWaitEvent(two, untimed));
    SHOW(cudaStreamIsCapturing(two, &status)); VALUE(status);
    add_to<<<1, 4, 0, one>>>(a, 1);
    MUST(cudaMemsetAsync(b, 0, 16, two));
    MUST(cudaEventRecord(untimed, two)); MUST(cudaStreamWaitEvent(one, untimed));
    MUST(cudaMemcpyAsync(b, a + 2, 8, cudaMemcpyDeviceToDevice, one));
    MUST(cudaMemcpyAsync(pinned, b, 16, cudaMemcpyDeviceToHost, one));
    MUST(cudaLaunchHostFunc(one, print_first, pinned));
    SHOW(cudaStreamEndCapture(one, &graph));
    SHOW(cudaStreamIsCapturing(two, &status)); VALUE(status);
    SHOW(cudaGraphGetNodes(graph, nullptr, &count)); VALUE(count);
    SHOW(cudaGraphGetRootNodes(graph, nullptr, &count)); VALUE(count);
    SHOW(cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &count)); VALUE(count);
    show_device("not yet run", a, 4);
    SHOW(cudaGraphClone(&other, graph)); SHOW(cudaGraphDestroy(graph));
    SHOW(cudaGraphInstantiate(&exec, other)); SHOW(cudaGraphUpload(exec, two));
    for (cudaStream_t stream : {one, two}) MUST(cudaGraphLaunch(exec, stream));
    MUST(cudaStreamSynchronize(two));
    show_ints("captured", pinned, 4);
    SHOW(cudaGraphExecDestroy(exec));

    MUST(cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal));
    SHOW(cudaMallocAsync(&scratch, 16, one));
    count_from<<<1, 4, 0, one>>>(scratch, 50);
    MUST(cudaMemcpyAsync(b, scratch, 16, cudaMemcpyDefault, one));
    SHOW(cudaFreeAsync(scratch, one));
    MUST(cudaStreamEndCapture(one, &graph)); MUST(cudaGraphInstantiate(&exec, graph));
    for (int i = 0; i < 2; i++) MUST(cudaGraphLaunch(exec, two));
    show_device("allocated in a graph", b, 4);

    // What a capture forbids ends it.
    auto capturing = [&](cudaStreamCaptureMode mode, auto work) {
        MUST(cudaStreamBeginCapture(two, mode));
        work();
        MUST(cudaStreamIsCapturing(two, &status)); VALUE(status);
        SHOW(cudaMemsetAsync(b, 0, 4, two));
        SHOW(cudaStreamEndCapture(two, &graph)); VALUE(graph != nullptr);
    };
    capturing(cudaStreamCaptureModeGlobal, [&] { SHOW(cudaStreamSynchronize(two)); });
    capturing(cudaStreamCaptureModeGlobal, [&] { SHOW(cudaMalloc(&scratch, 4)); });
    capturing(cudaStreamCaptureModeRelaxed, [&] { SHOW(cudaMalloc(&scratch, 4)); });
    capturing(cudaStreamCaptureModeRelaxed, [&] { SHOW(cudaDeviceSynchronize()); });
    capturing(cudaStreamCaptureModeGlobal, [&] { SHOW(cudaMemcpy(b, a, 4, cudaMemcpyDefault)); });
    capturing(cudaStreamCaptureModeGlobal, [&] { SHOW(cudaStreamWaitEvent(two, done)); });
    capturing(cudaStreamCaptureModeGlobal, [&] { MUST(cudaEventRecord(start, two)); SHOW(cudaEventSynchronize(start)); });
    capturing(cudaStreamCaptureModeGlobal, [&] {
        MUST(cudaEventRecord(untimed, two)); MUST(cudaStreamWaitEvent(one, untimed));
        MUST(cudaMemsetAsync(a, 0, 4, one));
    });
    cudaGetLastError();

    cudaGraphNode_t fill, add, copy, empty, child;
    cudaGraphNodeType type;
    int amount = 2;
    void* arguments[] = {&a, &amount};
    cudaMemsetParams words = {a, 0, 70000, 4, 4, 1};
    cudaKernelNodeParams kernel = {(void*)add_to, 1, 4, 0, arguments, nullptr};
    SHOW(cudaGraphCreate(&graph, 0));
    SHOW(cudaGraphAddMemcpyNode1D(&copy, graph, nullptr, 0, pinned, a, 16, cudaMemcpyDeviceToHost));
    SHOW(cudaGraphAddMemsetNode(&fill, graph, nullptr, 0, &words));
    SHOW(cudaGraphAddKernelNode(&add, graph, &fill, 1, &kernel));
    SHOW(cudaGraphAddEmptyNode(&empty, graph, &add, 1));
    SHOW(cudaGraphAddDependencies(graph, &empty, &copy, nullptr, 1));
    SHOW(cudaGraphNodeGetType(fill, &type)); VALUE(type);
    amount = 3;
    auto launch = [&](const char* name) { MUST(cudaGraphLaunch(exec, 0)); MUST(cudaStreamSynchronize(0)); show_ints(name, pinned, 4); };
    MUST(cudaGraphInstantiateWithFlags(&exec, graph, 0)); launch("built");
    SHOW(cudaGraphExecKernelNodeSetParams(exec, add, &kernel)); launch("changed");
    cudaKernelNodeParams known;
    SHOW(cudaGraphKernelNodeGetParams(add, &known));
    VALUE(known.func == kernel.func); VALUE(known.blockDim.x); VALUE(*(int*)known.kernelParams[1]);
    SHOW(cudaGraphKernelNodeGetParams(fill, &known));
    amount = 4;
    cudaGraphExecUpdateResultInfo info;
    SHOW(cudaGraphKernelNodeSetParams(add, &kernel));
    SHOW(cudaGraphExecUpdate(exec, graph, &info)); VALUE(info.result); launch("updated");
    SHOW(cudaGraphExecUpdate(exec, other, &info)); VALUE(info.result);
    MUST(cudaGraphCreate(&other, 0));
    SHOW(cudaGraphAddChildGraphNode(&child, other, nullptr, 0, graph));
    kernel.kernelParams[0] = &pinned;
    MUST(cudaGraphAddKernelNode(&add, other, &child, 1, &kernel));
    MUST(cudaGraphInstantiate(&exec, other)); launch("nested");
    SHOW(cudaGraphAddDependencies(graph, &copy, &fill, nullptr, 1)); SHOW(cudaGraphInstantiate(&exec, graph));
    for (int flags : {0, int(cudaGraphInstantiateFlagAutoFreeOnLaunch)}) {
        MUST(cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal)); MUST(cudaMallocAsync(&scratch, 4, one));
        MUST(cudaStreamEndCapture(one, &graph)); MUST(cudaGraphInstantiate(&exec, graph, flags));
        SHOW(cudaGraphLaunch(exec, one)); SHOW(cudaGraphLaunch(exec, one));
    }
    SHOW(cuStreamWriteValue32(one, CUdeviceptr(a + 1), 77, 0)); MUST(cudaStreamSynchronize(one)); show_device("written", a + 1, 1);
    SHOW(cudaMemcpyAsync(pinned, &amount, 4, cudaMemcpyHostToHost, one)); VALUE(pinned[0]);
    SHOW(cudaEventDestroy(done)); SHOW(cudaStreamDestroy(one));
}
