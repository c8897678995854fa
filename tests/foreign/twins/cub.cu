// CUB's collectives, whose findings belong at the line that calls them.
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include "harness.cuh"

// 1 x 128 -> 1: sum(0, 256)
KERNEL(storage_used_twice) {
    using Reduce = cub::BlockReduce<int, 128>;
    __shared__ Reduce::TempStorage storage;
    int first = Reduce(storage).Sum(in[TID]);  // race
    if (!FAULTY) __syncthreads();
    int second = Reduce(storage).Sum(in[TID + 128]);  // race
    if (TID == 0) out[0] = first + second;
}

// 1 x 128 -> 1: sum(0, 77)
KERNEL(partial_reduction) {
    using Reduce = cub::BlockReduce<float, 128>;
    __shared__ Reduce::TempStorage storage;
    float v;
    if (TID < 77) v = in[TID];
    v = Reduce(storage).Sum(v, 66 + in[0]);
    if (TID == 0) out[0] = v;
}

// 1 x 96 -> 96: sum(0, i)
KERNEL(exclusive_scan) {
    using Scan = cub::BlockScan<int, 96>;
    __shared__ Scan::TempStorage storage;
    Scan(storage).ExclusiveSum(in[TID], out[TID]);
}

// 1 x 64 -> 128: i
KERNEL(radix_sort) {
    using Sort = cub::BlockRadixSort<int, 64, 2>;
    __shared__ Sort::TempStorage storage;
    int keys[2] = {TID * 37 % 128, (TID + 64) * 37 % 128};
    Sort(storage).Sort(keys);
    out[2 * TID] = keys[0], out[2 * TID + 1] = keys[1];
}
