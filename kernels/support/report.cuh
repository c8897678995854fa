#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

namespace report {

typedef unsigned long long Bits;

inline void require(cudaError_t status) {
    if (status != cudaSuccess) {
        std::printf("CUDA error: %s\n", cudaGetErrorString(status));
        std::exit(2);
    }
}

// `len` elements of `size` bytes: those of `first`, and then `rest` in every byte.
inline std::vector<unsigned char> bytes(size_t len, size_t size, const std::vector<Bits>& first, int rest) {
    std::vector<unsigned char> all(len * size + 1, rest);
    for (size_t i = 0; i < first.size(); i++) std::memcpy(&all[i * size], &first[i], size);
    return all;
}

inline void* upload(const std::vector<unsigned char>& contents) {
    void* buffer;
    require(cudaMalloc(&buffer, contents.size()));
    require(cudaMemcpy(buffer, contents.data(), contents.size(), cudaMemcpyHostToDevice));
    return buffer;
}

inline Bits element(void* buffer, size_t size, size_t lane) {
    Bits bits = 0;
    require(cudaMemcpy(&bits, (char*)buffer + lane * size, size, cudaMemcpyDeviceToHost));
    return bits;
}

}  // namespace report
