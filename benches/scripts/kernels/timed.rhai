// Prints the seconds of the fastest of some runs of one kernel on the emulator, and saves its output.
import "./choice" as choice;
import "./shared_bytes" as shared_bytes;

fn prepare(name, n, a, b) {
    let square = [n / 128, n / 128];
    if name == "matmul_tma" {
        let map = |buffer, box| tensor_map(buffer, #{ box: box });
        let given = #{
            a: map.call(a.cast(F16).reshape([n, n]), [128, 64]), b: map.call(b.cast(F16).reshape([n, n]), [64, 128]),
            out: map.call(empty(F32, [n, n]), [128, 128]), n: n,
        };
        return launch(triton("kernels.py", name), given, #{ grid: square });
    }
    let how = switch name {
        "sgemm" => #{ from: F32, to: F32, grid: square },
        "hgemm" | "matmul" => #{ from: F16, to: F32, grid: square },
        "attention" => #{ from: F16, to: F32, grid: n / 64 },
        "softmax" => #{ from: F16, to: F16, grid: a.len() / n },
        "histogram" => #{ from: F32, to: U32, grid: 128 },
    };
    let written = if name == "attention" { n * 64 } else { a.len() };
    let is_triton = name in shared_bytes::OF;
    let k = ptx(if is_triton { `${name}.ptx` } else { "kernels.ptx" }, name, #{ workgroup: if is_triton { 128 } else { 256 } }, || {
        input("a", how.from, a.len());
        input("b", how.from, b.len());
        if name == "histogram" { inout("out", U32, 256); } else { output("out", how.to, written); }
        param("n", I32);
        if is_triton { param("scratch", U64); param("profile", U64); }
    });
    let given = #{ a: a.cast(how.from), b: b.cast(how.from), n: n };
    if name == "histogram" { given.out = zeros(U32, 256); }
    if is_triton { given += #{ scratch: 0, profile: 0 }; }
    launch(k, given, #{ grid: how.grid, shared_bytes: if is_triton { shared_bytes::OF[name] } else { 0 } })
}

test("timed", || {
    let run = prepare(choice::WORKLOAD, choice::N, load("a.npy").view(F32), load("b.npy").view(F32));
    let best = 1e9;
    let out = ();
    for round in 0..choice::RUNS {
        let started = timestamp();
        out = dispatch(run, "emulator").out;
        best = min(best, started.elapsed);
    }
    print(best);
    assert(out.len() > 0);
    save(out.cast(F32).view(U32), "ours.npy");
});
