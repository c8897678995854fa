// What <stdint.h>, <stddef.h> and <limits.h> give a kernel.
#pragma once
#include <cuda/std/climits>
#include <cuda/std/cstddef>
#include <cuda/std/cstdint>
namespace std { using namespace cuda::std; }
