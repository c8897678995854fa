// Arithmetic on whole tensors, held to answers worked out one number at a time.
let m = tensor(I32, [1, -2, 3, 4, 5, -6]);

test("operations take tensors, and plain numbers beside them", || {
    assert_eq(2 * m + m, [3, -6, 9, 12, 15, -18]);
    assert_eq(10 - abs(m), [9, 8, 7, 6, 5, 4]);
    assert_eq(-m & 3, [3, 2, 1, 0, 3, 2]);
    assert_eq(lt(m, 0), [false, true, false, false, false, true]);
    let x = random(F32, 3000, 0.0, 9.0);
    assert_eq(sqrt(x), tabulate(F32, 3000, |i| sqrt(x[i])));
});

test("the extreme of a tensor hides no NaN", || {
    let errors = from_bits(F32, [0, 0x7fc00000, 0]);
    assert(is_nan(max(errors)) && is_nan(min(errors)));
    assert_eq(max(errors[0..1]), 0.0);
});

test("reductions and scans go along rows", || {
    assert_eq([m.sum(), m.min(), m.max()], [5, -6, 5]);
    assert_eq(m.reduce_rows("add", 3), [2, 3]);
    assert_eq(m.scan_rows("max", 2), [1, 1, 3, 4, 5, 5]);
    expect_finding("script", || m.reduce_rows("add", 4));
});

test("gather and transpose move elements", || {
    assert_eq(m.gather(tensor(U32, [5, 0, 0])), [-6, 1, 1]);
    assert_eq(m.transpose(3), [1, 4, -2, 5, 3, -6]);
    expect_finding("script", || m.gather(tensor(I32, [-1])));
});

test("matmul", || {
    assert_eq(matmul(m.cast(F32), tensor(F32, [1, 0, 0, 1, 2, 2]), 3), [7, 4, -8, -7]);
});
