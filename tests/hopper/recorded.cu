// Kernels that show what an instruction does, for `recorded.rhai`.
#include "ptx.cuh"

constexpr int TILE = 8192;

// The coordinates are innermost first.
struct Copy { int axes, at[5]; bool is_im2col; short offsets[3]; int start; };

#define COORDINATES "r"(c.at[0]), "r"(c.at[1]), "r"(c.at[2]), "r"(c.at[3]), "r"(c.at[4])
#define OPERANDS :: "r"(at(tile + c.start)), "l"(map), "r"(barrier), COORDINATES, "h"(c.offsets[0]), "h"(c.offsets[1]), "h"(c.offsets[2]) : "memory"
#define AT_1 "[%1, {%3}]"
#define AT_2 "[%1, {%3, %4}]"
#define AT_3 "[%1, {%3, %4, %5}]"
#define AT_4 "[%1, {%3, %4, %5, %6}]"
#define AT_5 "[%1, {%3, %4, %5, %6, %7}]"
#define LOAD(n, mode, offsets) if (c.axes == n) asm volatile("cp.async.bulk.tensor." #n "d.shared::cluster.global." mode "." TRACKED " [%0], " AT_##n ", [%2]" offsets ";" OPERANDS)
#define STORE(n, op, mode) if (c.axes == n) asm volatile("cp." op "async.bulk.tensor." #n "d.global.shared::cta." mode ".bulk_group " AT_##n ", [%0];" OPERANDS)

// The last byte tells whether the copy has brought exactly so many `bytes`.
__device__ void load_and_show(const CUtensorMap *map, Copy c, int bytes, unsigned char *out) {
    __shared__ alignas(1024) unsigned char tile[TILE];
    __shared__ unsigned long long filled;
    unsigned barrier = at(&filled);
    for (int i = TID; i < TILE; i += 32) tile[i] = 0xee;
    if (TID == 0) init(barrier, 1);
    fence_async();
    __syncwarp();
    if (TID == 0) {
        expect(barrier, bytes);
        if (c.is_im2col) {
            LOAD(3, "im2col", ", {%8}"); LOAD(4, "im2col", ", {%8, %9}"); LOAD(5, "im2col", ", {%8, %9, %10}");
        } else {
            LOAD(1, "tile", ""); LOAD(2, "tile", ""); LOAD(3, "tile", ""); LOAD(4, "tile", ""); LOAD(5, "tile", "");
        }
    }
    bool is_whole = false;
    for (int tries = 0; tries < 200 && !is_whole; tries++) is_whole = is_over(barrier, 0);
    for (int i = TID; i < TILE; i += 32) out[i] = i == TILE - 1 ? is_whole : tile[i];
}

KERNEL load_box(MAP(map), Copy c, int bytes, unsigned char *out) { load_and_show(&map, c, bytes, out); }

KERNEL load_through_pointer(const CUtensorMap *map, Copy c, int bytes, unsigned char *out) { load_and_show(map, c, bytes, out); }

enum Store { plain, add, least, most, inc, dec, both, either, differ };

KERNEL store_box(MAP(tensor), Copy c, Store how, const unsigned char *in) {
    __shared__ alignas(1024) unsigned char tile[TILE];
    for (int i = TID; i < TILE; i += 32) tile[i] = in[i];
    fence_async();
    __syncwarp();
    if (TID > 0) return;
    const CUtensorMap *map = &tensor;
    unsigned barrier = 0;
    switch (how) {
        case plain:
            if (c.is_im2col) {
                STORE(3, "", "im2col_no_offs"); STORE(4, "", "im2col_no_offs"); STORE(5, "", "im2col_no_offs");
            } else {
                STORE(1, "", "tile"); STORE(2, "", "tile"); STORE(3, "", "tile"); STORE(4, "", "tile"); STORE(5, "", "tile");
            }
            break;
        case add: STORE(2, "reduce.", "add"); break;
        case least: STORE(2, "reduce.", "min"); break;
        case most: STORE(2, "reduce.", "max"); break;
        case inc: STORE(2, "reduce.", "inc"); break;
        case dec: STORE(2, "reduce.", "dec"); break;
        case both: STORE(2, "reduce.", "and"); break;
        case either: STORE(2, "reduce.", "or"); break;
        case differ: STORE(2, "reduce.", "xor"); break;
    }
    finish_stores();
}

#define REPLACE(field, operands) "tensormap.replace.tile." field ".shared::cta.b1024." operands ";"

// Changes every field of a map, or makes one from zeros.
KERNEL replace_fields(MAP(like), bool from_zeros, const short *x, CUtensorMap *made, Copy c, unsigned char *out) {
    __shared__ alignas(128) unsigned words[32];
    words[TID] = from_zeros ? 0 : ((const unsigned *)&like)[TID];
    __syncwarp();
    if (TID == 0) {
        asm volatile(REPLACE("global_address", "b64 [%0], %1") REPLACE("rank", "b32 [%0], 1")
                     REPLACE("box_dim", "b32 [%0], 0, 32") REPLACE("box_dim", "b32 [%0], 1, 12")
                     REPLACE("global_dim", "b32 [%0], 0, 40") REPLACE("global_dim", "b32 [%0], 1, 9")
                     REPLACE("global_stride", "b64 [%0], 0, 96")
                     REPLACE("element_stride", "b32 [%0], 0, 1") REPLACE("element_stride", "b32 [%0], 1, 2")
                     REPLACE("elemtype", "b32 [%0], 10") REPLACE("interleave_layout", "b32 [%0], 0")
                     REPLACE("swizzle_mode", "b32 [%0], 2") REPLACE("fill_mode", "b32 [%0], 1")
                     :: "r"(at(words)), "l"(x + 8) : "memory");
    }
    __syncwarp();
    asm volatile("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%0], [%1], 128;"
                 "fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" :: "l"(made), "r"(at(words)) : "memory");
    load_and_show(made, c, 6 * 64, out);
}

#define READ(name) asm("mov.u32 %0, %%" name ";" : "=r"(*out++))
#define READ_XYZ(name) READ(name ".x"); READ(name ".y"); READ(name ".z")

KERNEL cluster_registers(unsigned *out) {
    __shared__ int own;
    out += 19 * (blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z));
    READ_XYZ("clusterid"); READ_XYZ("nclusterid"); READ_XYZ("cluster_ctaid"); READ_XYZ("cluster_nctaid");
    READ("cluster_ctarank"); READ("cluster_nctarank");
    asm("{ .reg .pred p; mov.pred p, %%is_explicit_cluster; selp.u32 %0, 1, 0, p; }" : "=r"(*out++));
    void *first = __cluster_map_shared_rank(&own, 0);
    *out++ = __cluster_query_shared_rank(&own);
    *out++ = at(&own) - in_rank(at(&own), 0);
    *out++ = __isCtaShared(first);
    *out++ = __isClusterShared(first);
}

// What a swizzle sees of each variable's address.
KERNEL shared_addresses(unsigned *out) {
    __shared__ alignas(16) char first[48];
    __shared__ alignas(128) char second[400];
    __shared__ alignas(16) char third[16];
    extern __shared__ __align__(128) char dynamic[];
    char *all[] = {first, second, third, dynamic};
    for (char *variable : all) *out++ = in_rank(at(variable), 0) % 1024;
}

#define TO_PEER(instruction, value) asm volatile(instruction " [%0], " value ", [%1];" :: "r"(to), "r"(told), "r"(v), "l"(wide) : "memory"); to += 16
#define RED_ASYNC(op, value) TO_PEER("red.async.relaxed.cluster.shared::cluster." TRACKED "." op, value)
#define BULK_TO_PEER(op, reduction) \
    asm volatile("cp." op "async.bulk.shared::cluster.shared::cta." TRACKED reduction " [%0], [%1], 16, [%2];" \
                 :: "r"(to), "r"(at(sent[TID])), "r"(told) : "memory"); to += 16

// Each thread writes to the next workgroup of its cluster in every asynchronous way.
KERNEL write_to_peer(const unsigned *in, unsigned *out) {
    __shared__ alignas(16) unsigned got[32][80], sent[32][4];
    __shared__ unsigned long long filled;
    in += (blockIdx.x * 32 + TID) * 84;
    for (int i = 0; i < 84; i++) (i < 80 ? got[TID][i] : sent[TID][i - 80]) = in[i];
    if (TID == 0) init(at(&filled), 1), expect(at(&filled), 32 * (28 + 40 + 128));
    fence_async();
    cluster_sync();
    unsigned peer = (rank() + 1) % 4, to = in_rank(at(got[TID]), peer), told = in_rank(at(&filled), peer), v = in[80];
    unsigned long long wide = v * 0x100000003ull;
    TO_PEER("st.async.weak.shared::cluster." TRACKED ".b32", "%2");
    TO_PEER("st.async.weak.shared::cluster." TRACKED ".b64", "%3");
    TO_PEER("st.async.weak.shared::cluster." TRACKED ".v4.b32", "{%2, %2, %2, %2}");
    RED_ASYNC("add.u64", "%3"); RED_ASYNC("add.s32", "%2"); RED_ASYNC("inc.u32", "%2"); RED_ASYNC("dec.u32", "%2");
    RED_ASYNC("min.s32", "%2"); RED_ASYNC("max.u32", "%2"); RED_ASYNC("and.b32", "%2"); RED_ASYNC("or.b32", "%2");
    RED_ASYNC("xor.b32", "%2");
    BULK_TO_PEER("", ""); BULK_TO_PEER("reduce.", ".add.u64"); BULK_TO_PEER("reduce.", ".min.s32");
    BULK_TO_PEER("reduce.", ".max.u32"); BULK_TO_PEER("reduce.", ".inc.u32"); BULK_TO_PEER("reduce.", ".dec.u32");
    BULK_TO_PEER("reduce.", ".and.b32"); BULK_TO_PEER("reduce.", ".xor.b32");
    wait(at(&filled), 0);
    for (int i = 0; i < 80; i++) out[(blockIdx.x * 32 + TID) * 80 + i] = got[TID][i];
    cluster_sync();
}

#define ON_BARRIER(operation) asm volatile("mbarrier." operation ";" :: "r"(barrier) : "memory"); show()

// After each operation, the parity of the phase that is not complete.
KERNEL count_bytes(unsigned *out) {
    __shared__ unsigned long long object;
    unsigned barrier = at(&object);
    auto show = [&] {
        asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                     : "=r"(*out++) : "r"(barrier) : "memory");
    };
    ON_BARRIER("init.shared.b64 [%0], 2");
    ON_BARRIER("expect_tx.shared.b64 [%0], 100");
    ON_BARRIER("arrive.shared.b64 _, [%0], 2");
    ON_BARRIER("complete_tx.shared.b64 [%0], 99");
    ON_BARRIER("complete_tx.shared.b64 [%0], 1");
    ON_BARRIER("complete_tx.shared.b64 [%0], 64");
    ON_BARRIER("arrive.shared.b64 _, [%0]");
    ON_BARRIER("arrive_drop.expect_tx.shared.b64 _, [%0], 64");
    ON_BARRIER("arrive.expect_tx.shared.b64 _, [%0], 8");
    ON_BARRIER("complete_tx.shared.b64 [%0], 8");
    ON_BARRIER("arrive.shared.b64 _, [%0]");
}

#define TEX(axes, result, type, coordinates) \
    asm("tex." axes ".v4." result "." type " {%0, %1, %2, %3}, [%4, {" coordinates "}];" \
        : "=r"(texel.x), "=r"(texel.y), "=r"(texel.z), "=r"(texel.w) : "l"(image), "r"(p.x), "r"(p.y), "r"(p.z))
#define TEX_AS(result) \
    if (axes == 0) TEX("1d", result, "s32", "%5"); \
    if (axes == 1) TEX("1d", result, "f32", "%5"); \
    if (axes == 2) TEX("2d", result, "f32", "%5, %6"); \
    if (axes == 3) TEX("3d", result, "f32", "%5, %6, %7, %7")

// No axes stand for a fetch by index.
KERNEL read_texture(unsigned long long image, int axes, bool as_floats, const uint4 *points, uint4 *out) {
    uint4 p = points[TID], texel = {};
    if (as_floats) { TEX_AS("f32"); } else { TEX_AS("s32"); }
    out[TID] = texel;
}

// Reads from a point that may be outside, and writes to the thread's own texel, of which some are outside.
KERNEL reach_surface(unsigned long long from, unsigned long long to, const int *points, unsigned *out) {
    int x = points[2 * TID] * 8, y = points[2 * TID + 1];
    unsigned short half;
    out += 4 * TID;
    asm volatile("suld.b.2d.v2.b32.clamp {%0, %1}, [%2, {%3, %4}];" : "=r"(out[0]), "=r"(out[1]) : "l"(from), "r"(x), "r"(y));
    asm volatile("suld.b.2d.b32.zero {%0}, [%1, {%2, %3}];" : "=r"(out[2]) : "l"(from), "r"(x + 4), "r"(y));
    asm volatile("suld.b.2d.b16.trap {%0}, [%1, {%2, %3}];" : "=h"(half) : "l"(from), "r"(TID % 8 * 2), "r"(TID % 3));
    out[3] = half;
    asm volatile("sust.b.3d.b32.zero [%0, {%1, %2, %3, %3}], {%4};" :: "l"(to), "r"(TID % 8 * 4), "r"(TID / 8 % 4), "r"(TID / 32), "r"(out[0]));
}
