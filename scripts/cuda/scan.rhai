// Workgroups that wait for each other, and cooperative groups.
import "std/block" as block;

matrix("scan in one launch", #{ n: [1, 128, 1000], workgroup: [128, 352] }, |c| {
    if !has_nvrtc() { skip("a .cu file needs NVRTC"); }
    let groups = block::groups(c.n, c.workgroup);
    let k = cuda("../../kernels/scan.cu", "scan", #{ workgroup: c.workgroup }, || {
        input("x", U32, c.n); output("out", U32, c.n);
        inout("ticket", U32, 1); inout("ready", U32, groups); output("totals", U32, groups); param("n", U32);
    });
    let x = random(U32, c.n, 0, 1000);
    let ends = min((iota(I64, groups) + 1) * c.workgroup, c.n);
    check(launch(k, #{ x: x, ticket: [0], ready: zeros(U32, groups), n: c.n }), #{ expect: #{
        out: cumsum(x), ticket: [groups], ready: full(U32, groups, 1), totals: take(cumsum(x), ends - 1),
    } });
});
