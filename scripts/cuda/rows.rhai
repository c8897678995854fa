// Templates, C++ names, an include folder and NVRTC's flags.
import "std/oracle" as oracle;

fn over_rows(name, x, columns, outputs, workgroup, flags) {
    if !has_nvrtc() { skip("a .cu file needs NVRTC"); }
    let options = #{ workgroup: workgroup, include: ["../../kernels/include"], flags: flags };
    let k = cuda("../../kernels/rows.cu", name, options, || {
        input("x", x.element_type(), x.len()); output("out", x.element_type(), outputs); param("columns", I32);
    });
    launch(k, #{ x: x, columns: columns }, #{ grid: x.len() / columns })
}

fn check_sums(type, columns, workgroup) {
    let x = random(I32, 3 * columns, -999, 999).cast(#{ int: I32, "long long": I64, double: F64 }[type]);
    let sums = sum(x.reshape([3, columns]), #{ axis: -1 });
    check(over_rows(`rows::sum<${type}>`, x, columns, 3, workgroup, []), #{ expect: #{ out: sums } });
}

matrix("row sums", #{ type: ["int", "long long", "double"], columns: [1, 95, 300] }, |c| {
    check_sums(c.type, c.columns, 96)
});

// NVRTC unrolls the loop over the warps, so each count of them takes another way through it.
matrix("row sums by more warps", #{ warps: [1, 2, 4, 5, 6, 11, 32] }, |c| check_sums("int", 1100, 32 * c.warps));

fn check_softmax(x, columns, workgroup, flag) {
    let run = over_rows("rows::softmax", x, columns, x.len(), workgroup, [flag]);
    check(run, #{ expect: #{ out: oracle::softmax(x.reshape([-1, columns])) }, rel: 1e-5 });
}

// Without the row's true peak taken off, these would overflow or vanish.
matrix("row softmax", #{ flag: ["-lineinfo", "-G", "--use_fast_math"], columns: [7, 200], centre: [-200, 200] }, |c| {
    check_softmax(random(F32, 2 * c.columns, c.centre - 2.5, c.centre + 2.5), c.columns, 96, c.flag)
});

matrix("row softmax with its peak in the last column", #{ warps: [1, 3, 6] }, |c| {
    let columns = 32 * c.warps + 1;
    check_softmax(tabulate(F32, columns, |i| if i == columns - 1 { 300 } else { 0 }), columns, 32 * c.warps, "-lineinfo")
});
