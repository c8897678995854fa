// Templates, C++ names, an include folder and NVRTC's flags.
import "std/ml" as ml;

fn over_rows(name, x, columns, outputs, flags) {
    if !has_nvrtc() { skip("a .cu file needs NVRTC"); }
    let options = #{ workgroup: 96, include: ["../../kernels/include"], flags: flags };
    let k = cuda("../../kernels/rows.cu", name, options, || {
        input("x", x.element_type(), x.len()); output("out", x.element_type(), outputs); param("columns", I32);
    });
    launch(k, #{ x: x, columns: columns }, #{ grid: x.len() / columns })
}

matrix("row sums", #{ type: ["int", "long long", "double"], columns: [1, 95, 300] }, |c| {
    let x = random(I32, 3 * c.columns, -999, 999).cast(#{ int: I32, "long long": I64, double: F64 }[c.type]);
    let sums = tabulate(x.element_type(), 3, |row| x.slice(row * c.columns..(row + 1) * c.columns).sum());
    check(over_rows(`rows::sum<${c.type}>`, x, c.columns, 3, []), #{ expect: #{ out: sums } });
});

matrix("row softmax", #{ flag: ["-lineinfo", "-G", "--use_fast_math"], columns: [7, 200] }, |c| {
    // Without the row's peak taken off, these would overflow.
    let x = random(F32, 2 * c.columns, 95.0, 100.0);
    check(over_rows("rows::softmax", x, c.columns, x.len(), [c.flag]), #{ oracle: ml::softmax(x, c.columns), rel: 1e-5 });
});
