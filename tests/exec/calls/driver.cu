// The driver's own calls: contexts, and modules from PTX.
#include "show.h"

const char* PTX = R"(.version 8.0 .target sm_80 .address_size 64
.global .u32 bias = 100;
.entry add(.param .u32 amount, .param .u64 values) {
    .reg .u32 a, b; .reg .u64 p, offset;
    ld.param.u64 p, [values]; mov.u32 a, %tid.x; mul.wide.u32 offset, a, 4; add.u64 p, p, offset;
    ld.global.u32 a, [p]; ld.param.u32 b, [amount]; add.u32 a, a, b; ld.global.u32 b, [bias]; add.u32 a, a, b;
    st.global.u32 [p], a; ret;
})";

int main() {
    int n, host[8] = {1, 2, 3, 4, 5, 6, 7, 8};
    char name[64];
    const char* text;
    size_t bytes;
    unsigned flags;
    CUdevice device;
    CUcontext context, current, second;
    CUdeviceptr a, bias, base;
    SHOW(cuDeviceGetCount(&n)); SHOW(cuDriverGetVersion(&n)); VALUE(n);
    SHOW(cuInit(1)); SHOW(cuInit(0));
    SHOW(cuDeviceGet(&device, 1)); SHOW(cuDeviceGet(&device, 0));
    SHOW(cuDeviceGetName(name, 7, device)); puts(name);
    SHOW(cuDeviceGetAttribute(&n, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device)); VALUE(n);
    SHOW(cuDeviceTotalMem(&bytes, device)); VALUE(bytes >> 33);
    SHOW(cuGetErrorName(CUDA_ERROR_INVALID_PTX, &text)); puts(text);
    SHOW(cuGetErrorString(CUDA_ERROR_NOT_FOUND, &text)); puts(text);
    SHOW(cuGetErrorName(CUresult(12345), &text)); VALUE(text == nullptr);
    SHOW(cuMemAlloc(&a, 32)); SHOW(cuCtxGetCurrent(&current)); VALUE(current == nullptr); SHOW(cuCtxPopCurrent(&current));
    SHOW(cuDevicePrimaryCtxGetState(device, &flags, &n)); VALUE(n);
    SHOW(cuDevicePrimaryCtxRetain(&context, device)); SHOW(cuCtxSetCurrent(context));
    SHOW(cuDevicePrimaryCtxGetState(device, &flags, &n)); VALUE(n);
    SHOW(cuCtxCreate(&second, nullptr, 0, device)); SHOW(cuCtxGetCurrent(&current)); VALUE(current == second);
    SHOW(cuCtxPopCurrent(&current)); SHOW(cuCtxPushCurrent(second)); SHOW(cuCtxDestroy(second));
    SHOW(cuCtxGetCurrent(&current)); VALUE(current == context);
    SHOW(cuCtxGetDevice(&device)); VALUE(device);

    SHOW(cuMemAlloc(&a, 0)); SHOW(cuMemAlloc(&a, 32));
    SHOW(cuMemGetAddressRange(&base, &bytes, a + 8)); VALUE(base == a); VALUE(bytes);
    SHOW(cuPointerGetAttribute(&flags, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, a)); VALUE(flags);
    SHOW(cuPointerGetAttribute(&flags, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CUdeviceptr(host)));
    SHOW(cuMemcpyHtoD(a, host, 32)); SHOW(cuMemsetD32(a + 16, 7, 2)); SHOW(cuMemsetD16(a + 24, 1, 2));
    SHOW(cuMemsetD32(a + 1, 7, 1)); SHOW(cuMemcpyDtoD(a + 28, a, 4));

    CUmodule module;
    CUfunction add;
    CUjit_option options[] = {CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES};
    void* settings[] = {name, (void*)sizeof name};
    SHOW(cuModuleLoad(&module, "no such file"));
    SHOW(cuModuleLoadDataEx(&module, PTX, 2, options, settings));
    SHOW(cuModuleGetFunction(&add, module, "sub")); SHOW(cuModuleGetFunction(&add, module, "add"));
    SHOW(cuModuleGetGlobal(&bias, &bytes, module, "none")); SHOW(cuModuleGetGlobal(&bias, &bytes, module, "bias")); VALUE(bytes);
    SHOW(cuFuncGetAttribute(&n, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, add)); VALUE(n);
    SHOW(cuFuncGetAttribute(&n, CU_FUNC_ATTRIBUTE_PTX_VERSION, add)); VALUE(n);
    SHOW(cuOccupancyMaxActiveBlocksPerMultiprocessor(&n, add, 192, 0)); VALUE(n);
    int grid;
    SHOW(cuOccupancyMaxPotentialBlockSize(&grid, &n, add, nullptr, 0, 0)); VALUE(grid); VALUE(n);

    struct { int amount; CUdeviceptr values; } packed = {10, a};
    void* arguments[] = {&packed.amount, &a};
    bytes = sizeof packed;
    void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, CU_LAUNCH_PARAM_END};
    CUstream stream;
    CUevent event;
    CUgraph graph;
    CUgraphExec exec;
    MUST(cuStreamCreate(&stream, CU_STREAM_DEFAULT)); MUST(cuEventCreate(&event, 0));
    SHOW(cuLaunchKernel(add, 1, 1, 1, 2000, 1, 1, 0, stream, arguments, nullptr));
    SHOW(cuLaunchKernel(add, 1, 1, 1, 8, 1, 1, 0, stream, nullptr, nullptr));
    SHOW(cuLaunchKernel(add, 1, 1, 1, 8, 1, 1, 0, stream, arguments, nullptr));
    SHOW(cuMemsetD32Async(bias, 1000, 1, stream));
    SHOW(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    SHOW(cuLaunchKernel(add, 1, 1, 1, 2, 1, 1, 0, stream, nullptr, extra));
    SHOW(cuStreamEndCapture(stream, &graph)); SHOW(cuGraphInstantiate(&exec, graph, 0)); SHOW(cuGraphLaunch(exec, stream));
    CUlaunchConfig config = {1, 1, 1, 1, 1, 1, 0, stream, nullptr, 0};
    SHOW(cuLaunchKernelEx(&config, add, arguments, nullptr));
    SHOW(cuEventRecord(event, stream)); SHOW(cuEventSynchronize(event));
    SHOW(cuMemcpyDtoH(host, a, 32)); show_ints("driver", host, 8);
    CUDA_MEMCPY2D column = {};
    column.srcMemoryType = CU_MEMORYTYPE_DEVICE; column.srcDevice = a; column.srcPitch = 16; column.srcXInBytes = 4;
    column.dstMemoryType = CU_MEMORYTYPE_HOST; column.dstHost = host; column.dstPitch = 4;
    column.WidthInBytes = 4; column.Height = 2;
    SHOW(cuMemcpy2DUnaligned(&column)); show_ints("column", host, 2);

    CUlinkState link;
    CUmodule linked;
    void* image;
    SHOW(cuLinkCreate(0, nullptr, nullptr, &link));
    SHOW(cuLinkAddData(link, CU_JIT_INPUT_PTX, (void*)PTX, strlen(PTX) + 1, "add", 0, nullptr, nullptr));
    SHOW(cuLinkComplete(link, &image, &bytes)); SHOW(cuModuleLoadData(&linked, image)); SHOW(cuLinkDestroy(link));
    SHOW(cuModuleGetFunction(&add, linked, "add"));

    CUlibrary library;
    CUkernel kernel;
    SHOW(cuLibraryLoadData(&library, PTX, nullptr, nullptr, 0, nullptr, nullptr, 0));
    SHOW(cuLibraryGetKernel(&kernel, library, "add")); SHOW(cuKernelGetFunction(&add, kernel));
    SHOW(cuLaunchKernel(add, 1, 1, 1, 8, 1, 1, 0, 0, arguments, nullptr));
    // The runtime works in the driver's context.
    add_to<<<1, 1>>>((int*)a, 5); show_device("both", (int*)a, 2);
    CUresult (*count)(int*);
    SHOW(cuGetProcAddress("cuDeviceGetCount", (void**)&count, 12000, 0, nullptr)); SHOW(count(&n)); VALUE(n);
    SHOW(cuLibraryUnload(library)); SHOW(cuModuleUnload(module)); SHOW(cuMemFree(a)); SHOW(cuMemFree(a));
    SHOW(cuCtxSynchronize()); SHOW(cuDevicePrimaryCtxRelease(device));
}
