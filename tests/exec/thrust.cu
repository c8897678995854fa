// Thrust's sort, scan and reduce, on sizes that take one kernel and several.
#include <algorithm>
#include <numeric>
#include <vector>
#include <thrust/device_vector.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

int main() {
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
    }
}
