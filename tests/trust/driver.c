// A CUDA driver that loads anything and launches nothing. ARCH, BUSY and SHARED describe its one GPU.
#include <stdlib.h>
#include <string.h>
#define SUCCEEDS(name) int name() { return 0; }

int cuGetErrorString(int code, const char **text) { *text = "an error"; return 0; }
int cuDriverGetVersion(int *version) { *version = 13000; return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGet(int *device, int number) { *device = 0; return 0; }
int cuDeviceGetName(char *name, int len, int device) { strcpy(name, "Mock"); return 0; }
int cuDeviceGetAttribute(int *value, int which, int device) {
    *value = which == 75 ? ARCH / 10 : which == 76 ? ARCH % 10 : SHARED;
    return 0;
}
int cuDevicePrimaryCtxRetain(void **context, int device) { return BUSY ? 46 : 0; }
int cuMemAlloc_v2(void **address, size_t len) { *address = calloc(len, 1); return 0; }
int cuMemsetD8_v2(void *to, char byte, size_t len) { memset(to, byte, len); return 0; }
int cuMemcpyHtoD_v2(void *to, void *from, size_t len) { memcpy(to, from, len); return 0; }
int cuMemcpyDtoH_v2(void *to, void *from, size_t len) { memcpy(to, from, len); return 0; }
int cuFuncGetAttribute(int *value, int which, void *function) { *value = 1024; return 0; }
SUCCEEDS(cuInit) SUCCEEDS(cuCtxSetCurrent) SUCCEEDS(cuCtxSynchronize) SUCCEEDS(cuMemFree_v2)
SUCCEEDS(cuModuleLoadDataEx) SUCCEEDS(cuModuleGetFunction) SUCCEEDS(cuModuleUnload)
SUCCEEDS(cuFuncSetAttribute) SUCCEEDS(cuLaunchKernel)
