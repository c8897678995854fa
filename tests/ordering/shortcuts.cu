// Races that the sanitizer's shortcuts could hide. Each kernel has its fault only if FAULTY is true.
#define TID ((int)threadIdx.x)

// The next stage is written while the last is read, and one element of it lies in the wrong stage.
__global__ void two_stages(int *out) {
    __shared__ __align__(16) int stages[2][256];
    ((int4 *)stages[0])[TID] = make_int4(1, 1, 1, 1);
    __syncthreads();
    int4 four = ((int4 *)stages[0])[TID ^ 1];
    stages[1][TID * 4 - FAULTY] = 7;
    out[TID] = four.x + four.y + four.z + four.w;
    __syncthreads();
    out[TID] += stages[1][TID / 2 * 4 + 4 - FAULTY] - 7;
}

// Two lanes of one store meet.
__global__ void scattered(int *out) {
    __shared__ int tile[128];
    tile[TID * 2 % (FAULTY ? 126 : 128)] = TID;
    __syncthreads();
    out[TID] = tile[2] + 3;
}

// Each thread reads and then writes neighbouring elements, but perhaps not the same ones.
__global__ void in_place(int *out) {
    __shared__ int tile[65];
    tile[TID] = tile[64] = 2;
    __syncthreads();
    tile[TID] = tile[TID + FAULTY] * 2;
    __syncthreads();
    out[TID] = tile[63 - TID];
}

__global__ void counted(int *out) {
    __shared__ int bins[16];
    if (TID < 16) bins[TID] = 0;
    __syncthreads();
    atomicAdd(bins + TID * 5 % 16, 1);
    if (!FAULTY) __syncthreads();
    out[TID] = bins[TID % 16];
}

// Thousands of other reads lie between the first and the write.
__global__ void long_ago(int *out) {
    __shared__ int tile[6000];
    for (int i = TID; i < 6000; i += 64) tile[i] = i < 64;
    __syncthreads();
    int sum = 4 * tile[63 - TID];
    for (int i = 64; i < 5900; i++) sum += tile[i + TID];
    if (!FAULTY) __syncthreads();
    tile[TID] = sum;
    __syncthreads();
    out[TID] = tile[TID ^ 1];
}

// A buffer looks like an input until the last workgroup writes it.
__global__ void written_late(int *x, int *out) {
    int sum = 0;
    for (int i = TID; i < 65536; i += 64) sum += x[blockIdx.x * 65536 + i];
    if (blockIdx.x == 7 && TID == 0) x[FAULTY ? 300000 : 8 * 65536] = 5;
    out[blockIdx.x * 64 + TID] = sum / 256;
}

// Long workgroups, of which one writes another's element.
__global__ void long_ones(int *x, int *out) {
    int sum = 0;
    for (int i = TID; i < 8 * 65536; i += 64) sum += x[i];
    out[blockIdx.x * 64 + TID - (FAULTY && blockIdx.x == 5)] = sum / 2048 + FAULTY * blockIdx.x;
}
