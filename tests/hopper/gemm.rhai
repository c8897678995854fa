// The last tiles hang over each edge.
fn gemm(omit, paths) {
    let m = 250; let n = 44; let k = 296;
    let a = tabulate(F16, m * k, |i| i * 7 % 5 - 2).reshape([m, k]);
    let b = tabulate(F16, n * k, |i| i * 3 % 7 - 3).reshape([n, k]);
    let run = launch(cuda("gemm.cu", "gemm", #{ arch: "sm_90a", defines: #{ OMIT: omit } }), #{
        a: tensor_map(a, #{ box: [64, 64], swizzle: 128 }),
        b: tensor_map(b, #{ box: [8, 64], swizzle: 128 }),
        c: tensor_map(empty(F32, [m, n]), #{ box: [64, 16] }),
        n: n, k: k,
    }, #{ grid: 4, workgroup: 384 });
    check(run, #{ expect: #{ c: matmul(a.cast(F32), b.cast(F32).permute([1, 0])) } } + paths);
}

test("whole", || gemm("nothing", #{}));

for fault in [
    ["init_fence", "race", "`fence.mbarrier_init`"],
    ["first_cluster_barrier", "race", "`cluster.sync()`"],
    ["give_up_registers", "deadlock", "`setmaxnreg.dec`"],
    ["empty_wait", "barrier-divergence", "before the last phase is over"],
    ["expected_bytes", "race", "`expect_tx`"],
    ["full_wait", "race", "mbarrier"],
    ["wgmma_fence", "race", "`wgmma.fence`"],
    ["wgmma_commit", "race", "`wgmma.wait_group`"],
    ["stage_wait", "race", "`wgmma.wait_group`"],
    ["empty_arrival", "deadlock", "arrivals"],
    ["tile_wait", "race", "`wgmma.wait_group`"],
    ["store_wait", "race", "`cp.async.bulk.wait_group.read`"],
    ["barrier_after_store_wait", "race", "meet the others at a barrier"],
    ["proxy_fence", "race", "`fence.proxy.async`"],
    ["barrier_before_store", "race", "barrier"],
    ["store_commit", "race", "`cp.async.bulk.commit_group`"],
    ["last_store_wait", "race", "before the exit"],
    ["last_cluster_barrier", "race", "keep the workgroup alive"],
] {
    test(`without ${fault[0]}`, || {
        let finding = expect_finding(fault[1], || gemm(fault[0], #{ paths: ["emulator"] }));
        assert(finding.fix.contains(fault[2]), `${finding.message}: ${finding.fix}`);
    });
}
