// Workgroups that wait for each other, and cooperative groups.
import "std/block" as block;

matrix("scan in one launch", #{ n: [1, 128, 1000] }, |c| {
    if !has_nvrtc() { skip("a .cu file needs NVRTC"); }
    let groups = block::groups(c.n, 128);
    let k = cuda("../../kernels/scan.cu", "scan", #{ workgroup: 128 }, || {
        input("x", U32, c.n); output("out", U32, c.n);
        inout("ticket", U32, 1); inout("ready", U32, groups); output("totals", U32, groups); param("n", U32);
    });
    let x = random(U32, c.n, 0, 1000);
    check(launch(k, #{ x: x, ticket: [0], ready: zeros(U32, groups), n: c.n }), #{
        expect: #{ out: tabulate(U32, c.n, |i| x.slice(0..i + 1).sum()), ticket: [groups] },
    });
});
