// Compiler passes that run as kernels, a launch for each level or round.
import "std/bitset" as bitset;
import "std/graph" as graph;
import "std/optimizer" as optimizer;
const SQUARE = ["mul", ["add", 2, 3], ["add", 2, 3]];

/// A random expression with this many leaves, which are few enough in kind to repeat.
fn random_expression(leaves) {
    let picks = random(U32, 2, 0, 1000);
    if leaves == 1 { return [0, 1, 2, 7, 33, 0xfffffff1, 0x80000001, #{ variable: picks[1] % 2 }][picks[0] % 8]; }
    let left = max(1, leaves / 2 - picks[1] % 2);
    [optimizer::OPS[picks[0] % 10], random_expression(left), random_expression(leaves - left)]
}

/// Each part of an expression, in post-order, as its `text`, its `hash` and, if it is constant, its `value`.
fn parts(expression) {
    let hash = |words| words.reduce(|hash, word| ((hash ^ word) * 0x01000193) & 0xffffffff, 0x811c9dc5);
    if type_of(expression) == "map" {
        return [#{ text: `v${expression.variable}`, hash: hash.call([5, expression.variable]), value: () }];
    }
    if type_of(expression) != "array" {
        return [#{ text: `${expression}`, hash: hash.call([1, expression]), value: expression }];
    }
    let op = expression[0];
    let left = parts(expression[1]);
    let right = parts(expression[2]);
    left + right + [#{
        text: `(${op} ${left[-1].text} ${right[-1].text})`,
        hash: hash.call([11, 1 + optimizer::OPS.index_of(|name| name == op), left[-1].hash, right[-1].hash]),
        value: apply(op, left[-1].value, right[-1].value),
    }]
}

fn apply(op, a, b) {
    if a == () || b == () || (b == 0 && op in ["div", "rem"]) { return (); }
    0xffffffff & switch op {
        "add" => a + b, "sub" => a - b, "mul" => wrapping_mul(a, b), "div" => a / b, "rem" => a % b,
        "and" => a & b, "or" => a | b, "xor" => a ^ b, "shl" => a << (b % 32), "shr" => a >> (b % 32),
    }
}

fn folds_as_in_rhai(tree) {
    let values = parts(tree).map(|part| part.value);
    assert_eq(optimizer::fold_constants(optimizer::arena(tree)), #{
        foldable: values.map(|value| if value == () { 0 } else { 1 }), value: values.map(|value| value ?? 0),
    });
}

test("the arena, stated", || assert_eq(optimizer::arena(SQUARE), #{
    kinds: [1, 1, 11, 1, 1, 11, 11], depths: [0, 0, 1, 0, 0, 1, 2],
    a0: [2, 3, 1, 2, 3, 1, 3], a1: [0, 0, 0, 0, 0, 3, 2], a2: [0, 0, 1, 0, 0, 4, 5],
}));

test("constant folding, stated", || {
    let folded = optimizer::fold_constants(optimizer::arena(SQUARE));
    assert_eq(folded, #{ foldable: full(U32, 7, 1), value: [2, 3, 5, 2, 3, 5, 25] });
});

matrix("constant folding of each operation", #{ op: optimizer::OPS }, |c| {
    folds_as_in_rhai([c.op, [c.op, 0xfffffff1, 35], [c.op, [c.op, 9, 0], [c.op, #{ variable: 4 }, 1]]]);
});

matrix("constant folding", #{ leaves: [1, 17, 129] }, |c| folds_as_in_rhai(random_expression(c.leaves)));

test("common subexpressions, stated", || {
    let found = optimizer::common_subexpressions(optimizer::arena(SQUARE));
    assert_eq(found.hash[6], 0x2654007b);
    assert_eq(found.canonical, [0, 1, 2, 0, 1, 2, 6]);
});

matrix("common subexpressions", #{ leaves: [1, 9, 67] }, |c| {
    let repeated = random_expression(c.leaves);
    let tree = ["sub", ["add", repeated, random_expression(3)], ["add", #{ variable: 1 }, repeated]];
    let all = parts(tree);
    let texts = all.map(|part| part.text);
    assert_eq(optimizer::common_subexpressions(optimizer::arena(tree)), #{
        hash: all.map(|part| part.hash), canonical: all.map(|part| texts.index_of(|text| text == part.text)),
    });
});

test("liveness, stated", || {
    let uses = optimizer::use_graph([
        #{ defines: "a" }, #{ defines: "b", uses: ["a"] }, #{ defines: "c" }, #{ uses: ["b"] },
    ]);
    assert_eq(uses, #{ nodes: 5, offsets: [0, 1, 1, 2, 2, 3], targets: [4, 1, 2], kinds: [1, 2, 2] });
    assert_eq(optimizer::liveness(uses).map(|live| live[0]), [1, 17, 21, 23, 23]);
});

test("a definition inside a body ends with it", || {
    let program = [#{ defines: "a" }, #{ body: [#{ defines: "a" }] }, #{ uses: ["a"] }];
    assert_eq(bitset::members(optimizer::liveness(optimizer::use_graph(program))[-1]), [0, 1, 2, 4]);
});

matrix("liveness", #{ statements: [1, 31, 32, 90] }, |c| {
    let program = [];
    for _statement in 0..c.statements {
        let picks = random(U32, 2, 0, 7);
        program.push(#{ uses: [`v${picks[0]}`] } + if picks[1] == 0 { #{} } else { #{ defines: `v${picks[1]}` } });
    }
    // The oracle goes backward once, noting which names are still wanted.
    let wanted = #{};
    let live = [0];
    for at in range(c.statements - 1, -1, -1) {
        if "defines" in program[at] && wanted.remove(program[at].defines) == () { continue; }
        live.push(at + 1);
        wanted[program[at].uses[0]] = true;
    }
    assert_eq(optimizer::liveness(optimizer::use_graph(program))[-1], pack_nodes(live, c.statements + 1));
});

test("a fixpoint that never settles is an error", || {
    let flip = |state| check(elementwise("not", [state])).out;
    let finding = expect_finding("script", || graph::fixpoint(zeros(U32, 1), 5, flip));
    assert(finding.message.contains("after 5 rounds"), finding.message);
});
