// Each is sent straight to the GPU, with no sanitizer before it.
extern "C" __global__ void stray(unsigned* out) { out[1ull << 38] = 1; }
extern "C" __global__ void trap(unsigned* out) { __trap(); }
extern "C" __global__ void misaligned(unsigned* out) { *(volatile unsigned*)((char*)out + 1) = 1; }
extern "C" __global__ void overrun(unsigned* out) { out[0] = out[1] = 1; }
extern "C" __global__ void scribble(unsigned* in, unsigned* out) { *out = *in = 1; }
extern "C" __global__ void one(unsigned* out) { *out = 1; }
