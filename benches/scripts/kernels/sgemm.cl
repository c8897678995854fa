// The SGEMM of kernels.cu, for Oclgrind.
__kernel void sgemm(__global const float *a, __global const float *b, __global float *out, int n) {
    __local float left[8][128], right[8][128];
    int t = get_local_id(0), row = t / 16 * 8, column = t % 16 * 8, x = get_group_id(0), y = get_group_id(1);
    a += y * 128 * n, b += x * 128, out += y * 128 * n + x * 128;
    float sums[8][8] = {};
    for (int first = 0; first < n; first += 8) {
        float4 four = vload4(0, a + t / 2 * n + first + t % 2 * 4);
        float parts[] = {four.x, four.y, four.z, four.w};
        for (int k = 0; k < 4; k++) left[t % 2 * 4 + k][t / 2] = parts[k];
        vstore4(vload4(0, b + (first + t / 32) * n + t % 32 * 4), 0, &right[t / 32][t % 32 * 4]);
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
        for (int k = 0; k < 8; k++)
            for (int i = 0; i < 8; i++)
                for (int j = 0; j < 8; j++) sums[i][j] += left[k][row + i] * right[k][column + j];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int i = 0; i < 8; i++)
        for (int j = 0; j < 8; j += 4) vstore4(vload4(0, &sums[i][j]), 0, out + (row + i) * n + column + j);
}
