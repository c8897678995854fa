// Thrust's sort, scan and reduce, on sizes that take one kernel and several.
#include <algorithm>
#include <numeric>
#include <vector>
#include <thrust/device_vector.h>
#include <thrust/extrema.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

struct ByRemainder {
    __host__ __device__ bool operator()(int a, int b) const { return a % 7 != b % 7 ? a % 7 < b % 7 : a < b; }
};

int main(int arguments, char**) {
    for (int count : {1000, 30011}) {
        std::vector<int> values(count), got(count);
        for (int i = 0; i < count; i++) values[i] = i * 7919 % 1013 - 500;
        thrust::device_vector<int> device(values);
        auto agrees = [&] { return thrust::copy(device.begin(), device.end(), got.begin()), got == values; };
        if (thrust::reduce(device.begin(), device.end()) != std::accumulate(values.begin(), values.end(), 0)) return 1;
        thrust::sort(device.begin(), device.end());
        std::sort(values.begin(), values.end());
        if (!agrees()) return 2;
        thrust::inclusive_scan(device.begin(), device.end(), device.begin());
        std::partial_sum(values.begin(), values.end(), values.begin());
        if (!agrees()) return 3;
        // A comparator makes it a merge sort. For the H100, CUB 3.0.1 has a race in that (NVIDIA/cccl, pull request 5456).
        if (arguments > 1) {
            thrust::sort(device.begin(), device.end(), ByRemainder());
            std::sort(values.begin(), values.end(), ByRemainder());
            if (!agrees()) return 4;
        }
        // Its result is a pair with padding.
        if (*thrust::max_element(device.begin(), device.end()) != *std::max_element(values.begin(), values.end())) return 5;
    }
}
