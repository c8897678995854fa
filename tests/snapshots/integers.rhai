// The guards where PTX leaves a result open, narrow types, and conversions.
let k = kernel("integers", #{ workgroup: 32 }, || {
    let a = input("a", I16, 32); let b = input("b", I16, 32);
    let quotient = output("quotient", I16, 32); let half = output("half", F16, 32); let byte = output("byte", U8, 32);
    let i = gid();
    quotient[i] = saturating_add(a[i] / b[i], a[i] >> b[i]);
    half[i] = cast(a[i], F16);
    byte[i] = cast(half[i], U8);
});
test("integers", || check(launch(k, #{ a: iota(I16, 32), b: iota(I16, 32) })));
