fn judge(name, given, grid, says) {
    given.out = empty(I32, 64 * grid);
    let run = |faulty| launch(cuda("shortcuts.cu", name, #{ defines: #{ FAULTY: faulty } }), given, #{ grid: grid, workgroup: 64 });
    let finding = expect_finding("race", || sanitize(run.call(true)));
    assert(finding.message.contains(says), finding.message);
    check(run.call(false), #{ expect: #{ out: full(I32, 64 * grid, 4) }, scratch: if "x" in given { ["x"] } else { [] } });
}

cases("in shared memory", [
    #{ name: "two_stages", says: "stages" },
    #{ name: "scattered", says: "tile" },
    #{ name: "in_place", says: "tile" },
    #{ name: "counted", says: "bins" },
    #{ name: "long_ago", says: "tile" },
], |c| judge(c.name, #{}, 1, c.says));

test("a buffer that is written late", || judge("written_late", #{ x: full(I32, 8 * 65536 + 1, 1) }, 8, "x[300000]"));
test("a few long workgroups", || judge("long_ones", #{ x: full(I32, 8 * 65536, 1) }, 8, "out[319]"));
