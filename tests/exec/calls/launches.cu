// Launches that are refused, cooperative and extended ones, tensor maps, textures, `printf` and the heap.
#include <cooperative_groups.h>
#include <cuda/ptx>
#include "show.h"
namespace cg = cooperative_groups;

struct Odd { char tag; double scale; short steps[3]; };

__global__ void mixed(char c, Odd odd, int* out, float f) { out[0] = c + odd.tag + odd.scale * odd.steps[2] + f; }
__global__ void __launch_bounds__(64) bounded() {}
__global__ void reverse(int* values, int last) {
    extern __shared__ int tile[];
    tile[last - threadIdx.x] = values[threadIdx.x];
    __syncthreads();
    values[threadIdx.x] = tile[last - 3 + threadIdx.x];
}
__global__ void rotate(int* values) {
    int next = values[(blockIdx.x + 1) % gridDim.x];
    cg::this_grid().sync();
    if (threadIdx.x == 0) values[blockIdx.x] = next;
}
__global__ void ranks(int* out) { out[blockIdx.x] = cg::this_cluster().block_rank() + 10 * cg::this_cluster().num_blocks(); }
__global__ void __cluster_dims__(2) paired(int* out) { out[blockIdx.x] = cg::this_cluster().block_rank(); }
__global__ void dependent(int* values) { cudaGridDependencySynchronize(); values[threadIdx.x] *= 2; }
__global__ void store_box(const __grid_constant__ CUtensorMap map) {
    __shared__ alignas(128) int tile[8];
    for (int i = 0; i < 8; i++) tile[i] = i + 1;
    cuda::ptx::fence_proxy_async(cuda::ptx::space_shared);
    int at[2] = {4, 0};
    cuda::ptx::cp_async_bulk_tensor(cuda::ptx::space_global, cuda::ptx::space_shared, &map, at, tile);
    cuda::ptx::cp_async_bulk_commit_group();
    cuda::ptx::cp_async_bulk_wait_group(cuda::ptx::n32_t<0>());
}
__global__ void fetch(int* out, cudaTextureObject_t texture) { out[threadIdx.x] = tex1Dfetch<int>(texture, threadIdx.x); }
__global__ void sample(int* out, cudaTextureObject_t texture) { out[threadIdx.x] = tex2D<float>(texture, threadIdx.x - 0.75f, 1.5f); }
__global__ void paint(cudaSurfaceObject_t surface) { surf2Dwrite(1000.f, surface, 4, 1); }
__global__ void greet(int n) { printf("a kernel prints %d\n", n); }
__global__ void take(int* out, int bytes) { void* block = malloc(bytes); *out = block != nullptr; free(block); }

#define LAUNCH(...) __VA_ARGS__; show(#__VA_ARGS__, cudaGetLastError())

int main() {
    int* a;
    MUST(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 64 << 20));
    MUST(cudaMalloc(&a, 64)); MUST(cudaMemset(a, 0, 64));
    LAUNCH(mixed<<<1, 1>>>(1, {2, 0.5, {0, 0, 60}}, a, 400)); show_device("mixed", a, 1);
    LAUNCH(count_from<<<0, 4>>>(a, 0)); LAUNCH(count_from<<<1, 0>>>(a, 0)); LAUNCH(count_from<<<1, 1025>>>(a, 0));
    LAUNCH(count_from<<<1, dim3(1, 1, 65)>>>(a, 0)); LAUNCH(count_from<<<dim3(1, 65536), 1>>>(a, 0));
    LAUNCH(bounded<<<1, 65>>>()); LAUNCH(bounded<<<1, 64>>>());
    SHOW(cudaLaunchKernel((void*)main, 1, 1, nullptr, 0, 0));
    cudaGetLastError();
    count_from<<<1, 4>>>(a, 1);
    LAUNCH(reverse<<<1, 4, 80000>>>(a, 19999));
    SHOW(cudaFuncSetAttribute(reverse, cudaFuncAttributeMaxDynamicSharedMemorySize, 80000));
    LAUNCH(reverse<<<1, 4, 80000>>>(a, 19999)); show_device("reversed", a, 4);

    void* arguments[] = {&a};
    SHOW(cudaLaunchCooperativeKernel((void*)rotate, 4, 32, arguments)); show_device("rotated", a, 4);
    SHOW(cudaLaunchCooperativeKernel((void*)rotate, 265, 1024, arguments));
    cudaLaunchAttribute attribute = {cudaLaunchAttributeCooperative};
    cudaLaunchConfig_t config = {4, 1, 0, 0, &attribute, 1};
    attribute.val.cooperative = 1;
    SHOW(cudaLaunchKernelEx(&config, rotate, a)); show_device("again", a, 4);
    attribute.id = cudaLaunchAttributeClusterDimension;
    attribute.val.clusterDim = {4, 1, 1};
    SHOW(cudaLaunchKernelEx(&config, ranks, a)); show_device("ranks", a, 4);
    SHOW(cudaLaunchKernelEx(&config, paired, a));
    attribute.val.clusterDim = {3, 1, 1};
    SHOW(cudaLaunchKernelEx(&config, ranks, a));
    config.gridDim = 16; attribute.val.clusterDim = {16, 1, 1};
    SHOW(cudaLaunchKernelEx(&config, ranks, a));
    SHOW(cudaFuncSetAttribute(ranks, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
    SHOW(cudaLaunchKernelEx(&config, ranks, a)); show_device("sixteen", a, 16);
    cudaGetLastError();
    LAUNCH(paired<<<3, 1>>>(a)); LAUNCH(paired<<<4, 1>>>(a)); show_device("paired", a, 4);
    config = {1, 4, 0, 0, &attribute, 1};
    attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attribute.val.programmaticStreamSerializationAllowed = 1;
    count_from<<<1, 4>>>(a, 5);
    SHOW(cudaLaunchKernelEx(&config, dependent, a)); show_device("dependent", a, 4);

    decltype(&cuTensorMapEncodeTiled) encode;
    void* nothing;
    cudaDriverEntryPointQueryResult found;
    SHOW(cudaGetDriverEntryPointByVersion("cuNoSuchCall", &nothing, 12000, cudaEnableDefault, &found)); VALUE(found);
    SHOW(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void**)&encode, 12000, cudaEnableDefault, &found));
    CUtensorMap map;
    cuuint64_t extents[] = {8, 2}, stride = 32;
    cuuint32_t box[] = {4, 2}, steps[] = {1, 1};
    auto make = [&](int* base) {
        return encode(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, base, extents, &stride, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                      CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    };
    SHOW(make(a + 1));
    stride = 36; SHOW(make(a));
    stride = 32; SHOW(make(a));
    MUST(cudaMemset(a, 0, 64));
    store_box<<<1, 1>>>(map); show_device("box", a, 16);

    cudaTextureObject_t texture;
    cudaSurfaceObject_t surface;
    cudaResourceDesc resource = {cudaResourceTypeLinear};
    cudaTextureDesc how = {};
    int* out;
    MUST(cudaMalloc(&out, 32));
    resource.res.linear = {a, cudaCreateChannelDesc<int>(), 24};
    SHOW(cudaCreateTextureObject(&texture, &resource, &how, nullptr));
    fetch<<<1, 8>>>(out, texture); show_device("fetched", out, 8);
    SHOW(cudaDestroyTextureObject(texture));
    float texels[6] = {0, 0, 0, 100, 200, 400};
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    cudaArray_t array;
    SHOW(cudaMallocArray(&array, &format, 3, 2, cudaArraySurfaceLoadStore));
    SHOW(cudaMemcpy2DToArray(array, 0, 0, texels, 12, 12, 2, cudaMemcpyHostToDevice));
    resource = {cudaResourceTypeArray}; resource.res.array.array = array;
    how.filterMode = cudaFilterModeLinear;
    MUST(cudaCreateTextureObject(&texture, &resource, &how, nullptr));
    sample<<<1, 6>>>(out, texture); show_device("sampled", out, 6);
    SHOW(cudaCreateSurfaceObject(&surface, &resource));
    paint<<<1, 1>>>(surface);
    SHOW(cudaMemcpy2DFromArray(texels, 12, array, 0, 0, 12, 2, cudaMemcpyDeviceToHost)); VALUE(texels[4]);
    SHOW(cudaDestroySurfaceObject(surface)); SHOW(cudaFreeArray(array));
    float* rows;
    size_t pitch;
    MUST(cudaMallocPitch(&rows, &pitch, 12, 2)); MUST(cudaMemcpy2D(rows, pitch, texels, 12, 12, 2, cudaMemcpyDefault));
    resource = {cudaResourceTypePitch2D}; resource.res.pitch2D = {rows, format, 3, 2, pitch};
    how.addressMode[0] = how.addressMode[1] = cudaAddressModeBorder;
    SHOW(cudaCreateTextureObject(&texture, &resource, &how, nullptr));
    sample<<<1, 6>>>(out, texture); show_device("pitched", out, 6);

    greet<<<1, 1>>>(7);
    puts("the host prints first");
    SHOW(cudaDeviceSynchronize());
    take<<<1, 1>>>(out, 16 << 20); show_device("within the heap", out, 1);
    take<<<1, 1>>>(out, 128 << 20); show_device("past the heap", out, 1);
}
