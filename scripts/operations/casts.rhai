// Every cast between the thirteen types, and every bitcast between types of one width.
import "std/types" as types;

fn values(T) { concat([corpus::edges(T), corpus::patterns(T, 1000), random(T, 500, 0, if T == BOOL { 1 } else { 127 })]) }

matrix("cast", #{ from: types::ALL, to: types::ALL }, |c| check(elementwise(|x| cast(x, c.to), [values(c.from)])));

matrix("cast flushed", #{ other: [BOOL, I32, F16, BF16, F64] }, |c| {
    check(elementwise(|x| cast(x, c.other), [values(F32)], #{ ftz: true }));
    check(elementwise(|x| cast(x, F32), [values(c.other)], #{ ftz: true }));
});

for same_width in [[U8, I8], [U16, I16, F16, BF16], [U32, I32, F32], [U64, I64, F64]] {
    matrix("bitcast", #{ from: same_width, to: same_width }, |c| {
        let x = values(c.from);
        let got = check(elementwise(|x| bitcast(x, c.to), [x]));
        assert_eq(got.out.bits(), x.bits());
    });
}

matrix("cast corpus", #{ from: [U32, I32, F32, BOOL], to: [U32, I32, F32, BOOL] }, |c| {
    let corpora = #{ U32: corpus::cast_u32(512), I32: corpus::cast_i32(512), F32: corpus::cast_f32(512), BOOL: corpus::cast_bool(512) };
    check(elementwise(|x| cast(x, c.to), [corpora[`${c.from}`]]));
});
