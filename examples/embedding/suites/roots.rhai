// `integer_roots` is a Rust function, from ../main.rs.
matrix("integer root", #{ n: [1, 127, 1000] }, |c| {
    let x = concat([corpus::edges(U32), corpus::patterns(U32, c.n)]);
    check(elementwise(|x| u32(sqrt(f64(x))), [x]), #{ expect: #{ out: integer_roots(x) } });
});
