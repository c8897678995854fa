// Every kind of allocation, copies, fills and symbols.
#include "show.h"

__device__ int table[4] = {1, 2, 3, 4};
__device__ int* third = &table[2];
__constant__ int scale;
__managed__ int counter = 5;
__device__ int twice(int x) { return 2 * x; }
__device__ int (*function)(int) = twice;

struct Node { Node* next; int value; };

__global__ void use_symbols(int* out) { out[threadIdx.x] = table[threadIdx.x] * scale + *third; atomicAdd(&counter, 1); }
__global__ void apply(int* values, int (*f)(int)) { values[threadIdx.x] = f(values[threadIdx.x]); }
__global__ void sum_list(const Node* node, int* out) { for (*out = 0; node; node = node->next) *out += node->value; }
__global__ void fill_rows(char* rows, size_t pitch) { ((int*)(rows + blockIdx.x * pitch))[threadIdx.x] = blockIdx.x * 10 + threadIdx.x; }

void describe(const char* name, const void* pointer) {
    cudaPointerAttributes a;
    MUST(cudaPointerGetAttributes(&a, pointer));
    printf("%s: type %d, device %d, %d %d\n", name, a.type, a.device, a.devicePointer == pointer, a.hostPointer == pointer);
}

int main() {
    int host[12] = {9, 8, 7, 6, 5, 4, 3, 2, 1}, *a, *b, *pinned, *managed, *mapped;
    SHOW(cudaMalloc(&a, 0)); VALUE(a == nullptr);
    SHOW(cudaMalloc((void**)nullptr, 4)); SHOW(cudaMalloc(&a, size_t(1) << 50));
    SHOW(cudaMalloc(&a, 48)); VALUE(uintptr_t(a) % 256);
    MUST(cudaMalloc(&b, 48));
    SHOW(cudaMemcpy(a, host, 48, cudaMemcpyHostToDevice));
    SHOW(cudaMemset(b, 0x101, 48));
    SHOW(cudaMemcpy(b + 1, a + 2, 8, cudaMemcpyDeviceToDevice));
    SHOW(cudaMemcpy(b + 4, host, 4, cudaMemcpyDefault));
    show_device("copied", b, 6);
    SHOW(cudaMemcpy(host + 10, host, 8, cudaMemcpyHostToHost)); VALUE(host[11]);
    SHOW(cudaMemcpy(a, host, 4, cudaMemcpyKind(9)));
    SHOW(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice)); SHOW(cudaMemset(nullptr, 0, 0));
    SHOW(cudaMemcpyPeer(b, 0, a, 0, 8)); show_device("peer", b, 2);
    SHOW(cudaFree(nullptr)); SHOW(cudaFree(host)); SHOW(cudaFree(a + 1)); SHOW(cudaFreeHost(a));

    unsigned flags;
    SHOW(cudaHostAlloc(&pinned, 16, 0x100));
    SHOW(cudaHostAlloc(&pinned, 16, cudaHostAllocMapped)); SHOW(cudaHostGetFlags(&flags, pinned)); VALUE(flags);
    SHOW(cudaHostGetDevicePointer(&mapped, pinned, 0)); VALUE(mapped == pinned);
    SHOW(cudaHostGetDevicePointer(&mapped, host, 0));
    count_from<<<1, 4>>>(pinned, 20);
    MUST(cudaDeviceSynchronize());
    pinned[1] = -1;
    add_to<<<1, 4>>>(pinned, 100);
    MUST(cudaStreamSynchronize(0));
    show_ints("pinned", pinned, 4);
    int* own = (int*)calloc(4096, 1);
    SHOW(cudaHostRegister(own, 4096, cudaHostRegisterMapped)); SHOW(cudaHostRegister(own, 4096, 0));
    MUST(cudaHostGetDevicePointer(&mapped, own + 1, 0));
    count_from<<<1, 2>>>(mapped, 30);
    MUST(cudaDeviceSynchronize());
    show_ints("registered", own, 4);
    SHOW(cudaHostUnregister(own)); SHOW(cudaHostUnregister(own));

    SHOW(cudaMallocManaged(&managed, 16, 0)); SHOW(cudaMallocManaged(&managed, 0)); SHOW(cudaMallocManaged(&managed, 16));
    for (int i = 0; i < 4; i++) managed[i] = i * i;
    cudaMemLocation gpu = {cudaMemLocationTypeDevice, 0};
    SHOW(cudaMemPrefetchAsync(managed, 16, gpu, 0)); SHOW(cudaMemPrefetchAsync(a, 16, gpu, 0));
    SHOW(cudaMemAdvise(managed, 16, cudaMemAdviseSetReadMostly, gpu));
    add_to<<<1, 4>>>(managed, 1);
    MUST(cudaMemset(managed + 3, 0, 4));
    MUST(cudaDeviceSynchronize());
    show_ints("managed", managed, 4);
    Node* list = nullptr;
    for (int i = 1; i <= 100; i++) {
        Node* node;
        MUST(cudaMallocManaged(&node, sizeof(Node)));
        *node = {list, i};
        list = node;
    }
    sum_list<<<1, 1>>>(list, b);
    show_device("list", b, 1);
    describe("device", a + 1); describe("pinned", pinned); describe("managed", managed); describe("host", host);
    SHOW(cudaFree(pinned)); SHOW(cudaFreeHost(managed));

    char* rows;
    size_t pitch, size;
    SHOW(cudaMallocPitch(&rows, &pitch, 12, 4)); VALUE(pitch);
    fill_rows<<<4, 3>>>(rows, pitch);
    SHOW(cudaMemset2D(rows + pitch + 4, pitch, 0, 8, 2));
    SHOW(cudaMemcpy2D(host, 12, rows, pitch, 12, 4, cudaMemcpyDeviceToHost)); show_ints("rows", host, 12);
    SHOW(cudaMemcpy2D(host, 8, rows, pitch, 12, 4, cudaMemcpyDeviceToHost));
    cudaPitchedPtr box;
    SHOW(cudaMalloc3D(&box, make_cudaExtent(8, 3, 2))); VALUE(box.pitch); VALUE(box.xsize); VALUE(box.ysize);
    SHOW(cudaMemset3D(box, 0xff, make_cudaExtent(8, 3, 2)));
    cudaMemcpy3DParms in = {}, out = {};
    in.srcPtr = out.dstPtr = make_cudaPitchedPtr(host, 8, 8, 3);
    in.dstPtr = out.srcPtr = box;
    in.srcPos = make_cudaPos(4, 0, 0); in.dstPos = make_cudaPos(0, 1, 0);
    in.extent = make_cudaExtent(4, 2, 2); out.extent = make_cudaExtent(8, 3, 2);
    in.kind = out.kind = cudaMemcpyDefault;
    SHOW(cudaMemcpy3D(&in)); SHOW(cudaMemcpy3D(&out)); show_ints("box", host, 12);

    cudaStream_t stream;
    cudaMemPool_t pool, usual;
    cudaMemPoolProps props = {};
    props.allocType = cudaMemAllocationTypePinned; props.location = gpu;
    uint64_t amount = 1 << 30;
    int* pooled;
    MUST(cudaStreamCreate(&stream));
    SHOW(cudaDeviceGetDefaultMemPool(&usual, 0)); SHOW(cudaMemPoolCreate(&pool, &props));
    SHOW(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &amount));
    SHOW(cudaMallocFromPoolAsync(&pooled, 1024, pool, stream));
    count_from<<<1, 4, 0, stream>>>(pooled, 40);
    MUST(cudaMemcpyAsync(pinned, pooled, 16, cudaMemcpyDefault, stream));
    SHOW(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &amount)); VALUE(amount);
    SHOW(cudaFreeAsync(pooled, stream)); MUST(cudaStreamSynchronize(stream)); show_ints("pooled", pinned, 4);
    SHOW(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &amount)); VALUE(amount);
    SHOW(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &amount)); VALUE(amount);
    SHOW(cudaMemPoolTrimTo(pool, 0)); SHOW(cudaMemPoolDestroy(pool)); SHOW(cudaMemPoolDestroy(usual));
    SHOW(cudaMallocAsync(&pooled, 16, stream)); SHOW(cudaFree(pooled));

    int three = 3, *address, (*f)(int);
    SHOW(cudaGetSymbolSize(&size, table)); VALUE(size);
    SHOW(cudaGetSymbolSize(&size, (const void*)host));
    SHOW(cudaMemcpyToSymbol(scale, &three, 4)); SHOW(cudaMemcpyToSymbol(table, &three, 4, 4));
    SHOW(cudaMemcpyToSymbol(scale, &three, 4, 0, cudaMemcpyDeviceToHost));
    SHOW(cudaGetSymbolAddress((void**)&address, table));
    counter += 10;
    add_to<<<1, 4>>>(address, 10);
    use_symbols<<<1, 4>>>(a);
    SHOW(cudaMemcpyFromSymbol(host, table, 16)); show_ints("table", host, 4);
    VALUE(counter);
    SHOW(cudaMemcpyFromSymbol(&f, function, sizeof f));
    apply<<<1, 4>>>(a, f);
    show_device("symbols", a, 4);
    SHOW(cudaFree(address));
    SHOW(cudaFree(a)); SHOW(cudaFree(a)); SHOW(cudaFreeHost(pinned)); SHOW(cudaFree(managed));
}
