//! Judges a guilty kernel and its innocent twin, which `build` makes when given false and true.

/// NVRTC takes some faults out of the code, and others cannot be told from the PTX at all.
export const COMPILED = ["emulator-nvrtc"];
export const EMULATED = ["emulator", "emulator-nvrtc"];

/// A launch of `body` over `groups` workgroups of `size` threads. It gets `out`, which has a u32 for each thread, and
/// `cells`, which is a buffer or a shared array of as many, in which cell `i` starts as `i`.
fn probe(space, size, groups, body) {
    let n = size * groups;
    let k = kernel("probe", #{ workgroup: size }, || {
        let cells = if space == "shared" { shared_array(U32, size) } else { inout("cells", U32, n) };
        if space == "shared" { cells[lid()] = lid(); barrier(); }
        body.call(cells, output("out", U32, n));
    });
    launch(k, if space == "shared" { #{} } else { #{ cells: iota(U32, n) } }, #{ grid: groups })
}

/// The guilty kernel must give a finding of `kind` on every CPU path, and the innocent one the `out` that `plain`
/// gives for each index. In `charge`:
/// - `start` is `|| throw`, written on the line that `lines` are counted from;
/// - `lines` holds that of the finding, or for a race those of both accesses, in ascending order;
/// - `says` are parts of the message;
/// - `hidden_from` lists the paths that cannot see the fault, if any.
fn judge(kind, charge, build, plain) {
    let start = expect_finding("script", charge.start).line;
    let paths = ["reference", "emulator"] + if has_nvrtc() { ["emulator-nvrtc"] } else { [] };
    let hidden_from = charge.get("hidden_from") ?? [];
    let guilty = build.call(false);
    for path in paths.filter(|path| path !in hidden_from) {
        let finding = expect_finding(kind, || dispatch(guilty, path));
        let lines = if kind == "race" { [finding.line] + finding.related_lines } else { [finding.line] };
        assert_eq(tensor(I32, lines.map(|line| line - start)).sorted(), charge.lines, `the lines on ${path}`);
        // NVRTC may have every thread do a load that only one needs, and then others are named.
        for part in charge.says.filter(|part| path != "emulator-nvrtc" || !part.starts_with("thread")) {
            assert(finding.message.contains(part), `${path}: ${finding.message}`);
        }
    }
    let innocent = build.call(true);
    let out = check(innocent).out;
    let want = tabulate(out.element_type(), out.len(), plain);
    check(innocent, #{ expect: #{ out: want }, paths: paths });
}
