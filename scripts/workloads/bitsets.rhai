// Bitsets and predicates, against arrays of their members.
import "std/bitset" as bitset;
const SIZES = [1, 31, 32, 33, 257, 1000];

fn below(n) { iota(U32, n).to_array() }

fn some_of(n) {
    let coins = random(BOOL, n, 0, 1);
    below(n).filter(|v| coins[v])
}

matrix("members of a packed set", #{ n: SIZES }, |c| {
    let members = some_of(c.n);
    assert_eq(bitset::members(pack_nodes(members, c.n)), members);
});

matrix("a predicate as a set", #{ n: SIZES, of: ["tags", "floats"] }, |c| {
    let x = if c.of == "tags" { random(U32, c.n, 0, 16) } else { corpus::classify_f32(c.n) };
    let holds = if c.of == "tags" { |tag| (tag & 6) != 2 } else { |v| is_finite(v) & v >= 0.0 };
    let members = below(c.n).filter(|i| holds.call(x[i]));
    check(bitset::where_true(x, holds), #{ expect: #{ out: pack_nodes(members, c.n) } });
});

matrix("complement", #{ n: [0] + SIZES }, |c| {
    let members = some_of(c.n);
    let others = pack_nodes(below(c.n).filter(|v| v !in members), c.n);
    check(bitset::complement(pack_nodes(members, c.n), c.n), #{ expect: #{ out: others } });
});

const LOGIC = #{ and: |a, b| a && b, or: |a, b| a || b, xor: |a, b| a != b };

matrix("sets combined word by word", #{ op: LOGIC.keys(), n: [33, 257] }, |c| {
    let a = some_of(c.n);
    let b = some_of(c.n);
    let want = pack_nodes(below(c.n).filter(|v| call(LOGIC[c.op], v in a, v in b)), c.n);
    check(elementwise(c.op, [pack_nodes(a, c.n), pack_nodes(b, c.n)]), #{ expect: #{ out: want } });
});

matrix("overlap", #{ n: SIZES + [8300] }, |c| {
    // 0: in neither set; 1: only in `a`; 2: in both; 3: only in `b`.
    let places = random(U32, c.n, 0, 4);
    let at = |wanted| below(c.n).filter(|v| places[v] == wanted);
    let parts = [1, 2, 3].map(|place| at.call(place));
    let run = bitset::overlap(pack_nodes(parts[0] + parts[1], c.n), pack_nodes(parts[1] + parts[2], c.n));
    check(run, #{ expect: #{ out: parts.map(|part| part.len()) } });
});
