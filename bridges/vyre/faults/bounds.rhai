import "./known" as known;

known::in_ptx("a load outside a buffer gives element 0", || one_thread(|x, out, past| { out[0] = x[past]; }));
known::in_ptx("a store outside a buffer goes to element 0", || one_thread(|x, out, past| { out[past] = x[0]; }));
known::in_ptx("an atomic outside a buffer is made", || one_thread(|x, out, past| { atomic_add(out, past << 28, x[0]); }));

fn one_thread(body) {
    let k = kernel("past", #{ workgroup: 1 }, || body.call(input("x", U32, 1), inout("out", U32, 1), param("past", U32)));
    launch(k, #{ x: [7], out: [5], past: 1 })
}
