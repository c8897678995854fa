// Every operation of the table in every type that it takes: on each combination of the type's edge
// values, and on random bit patterns. `check` allows each operation its documented bound.
import "std/types" as types;

fn operands(T, arity) {
    let edges = corpus::edges(T);
    // The cube of all the edges would be a quarter of a million lanes, so these are the cubes of its thirds.
    let third = |first| from_bits(T, edges.bits().to_array().filter(|_bits, i| i % 3 == first));
    let sets = if arity == 3 { [0, 1, 2].map(third) } else { [edges] };
    let parts = sets.map(|set| corpus::combinations(set, arity));
    let operand = |at| concat(parts.map(|columns| columns[at]) + [corpus::patterns(T, 1000)]);
    iota(U32, arity).to_array().map(operand)
}

for T in types::ALL {
    matrix(`${T}`, #{ op: operations(T) }, |c| check(elementwise(c.op.name, operands(T, c.op.arity))));

    test(`${T} select`, || {
        let sides = operands(T, 2);
        check(elementwise("select", [corpus::patterns(BOOL, sides[0].len())] + sides));
    });
}

matrix("F32 flushed", #{ op: operations(F32) }, |c| {
    check(elementwise(c.op.name, operands(F32, c.op.arity), #{ ftz: true }));
});
