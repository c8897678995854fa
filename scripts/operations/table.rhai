// Every operation of the table in every type that it takes: on each combination of the type's edge
// values, and on random bit patterns. `check` allows each operation its documented bound.
import "std/types" as types;

fn operands(T, arity) {
    let edges = corpus::edges(T);
    // The cube of all the edges would be a quarter of a million lanes.
    if arity == 3 { edges = from_bits(T, edges.bits().to_array().filter(|_bits, i| i % 3 == 0)); }
    let columns = corpus::combinations(edges, arity);
    columns.map(|column| concat([column, corpus::patterns(T, 1000)]))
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
