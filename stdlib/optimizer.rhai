//! Compiler passes as kernels: constant folding, common subexpressions and liveness. Each checks a launch a round.
import "std/block" as block;
import "std/graph" as graph;
import "std/primitives" as primitives;

/// The binary operations, in the order of their codes, which start at 1.
export const OPS = ["add", "sub", "mul", "div", "rem", "and", "or", "xor", "shl", "shr"];
const LITERAL = 1;
const VARIABLE = 5;
const BINARY = 11;

/// Flattens `expression`, which is a u32, `#{ variable: number }` or `[op, left, right]`, into rows in post-order.
/// Gives the u32 tensors `#{ kinds, a0, a1, a2, depths }`.
fn arena(expression) { // -> Map
    let rows = [];
    rows.add_rows(expression);
    let columns = #{};
    for (name, at) in ["kinds", "a0", "a1", "a2", "depths"] { columns[name] = tensor(U32, rows.map(|row| row[at])); }
    columns
}

private fn add_rows(expression) {
    if type_of(expression) == "array" {
        let code = global::OPS.index_of(|op| op == expression[0]) + 1;
        if code == 0 { throw `an expression's operation is one of ${global::OPS}, not ${expression[0]}`; }
        let left = this.add_rows(expression[1]);
        let right = this.add_rows(expression[2]);
        this.push([global::BINARY, code, left, right, 1 + max(this[left][4], this[right][4])]);
    } else if type_of(expression) == "map" {
        this.push([global::VARIABLE, expression.variable, 0, 0, 0]);
    } else {
        this.push([global::LITERAL, expression, 0, 0, 0]);
    }
    this.len() - 1
}

private fn declare(table) {
    let columns = #{};
    for name in table.keys() { columns[name] = input(name, U32, table.kinds.len()); }
    columns
}

// Launches `visit` for the rows at each depth in turn, over the zeroed buffers `results`, and gives those.
private fn by_level(name, table, results, visit) {
    let n = table.kinds.len();
    let k = kernel(name, #{ workgroup: 256 }, || {
        let buffers = declare(table);
        let level = input("level", U32, 1);
        for result in results { buffers[result] = inout(result, U32, n); }
        block::for_each(n, |i| when(buffers.depths[i] == level[0], || { visit.call(buffers, i); }));
    });
    let state = #{};
    for result in results { state[result] = zeros(U32, n); }
    for level in 0..=table.depths[n - 1] { state = check(launch(k, table + state + #{ level: [level] })); }
    state
}

/// Gives `#{ foldable, value }` for the rows of an `arena`: 1 and its value for a row that holds no variable and no
/// division by zero, and two zeros for any other.
fn fold_constants(table) { // -> Map
    let ops = global::OPS;
    let kind = #{ literal: global::LITERAL, binary: global::BINARY };
    by_level("fold_constants", table, ["foldable", "value"], |b, i| {
        when(b.kinds[i] == kind.literal, || { b.foldable[i] = 1; b.value[i] = b.a0[i]; });
        when(b.kinds[i] == kind.binary, || {
            let left = b.value[b.a1[i]];
            let right = b.value[b.a2[i]];
            for (op, at) in ops {
                let is_defined = if op in ["div", "rem"] { right != 0 } else { true };
                when(b.a0[i] == at + 1 & b.foldable[b.a1[i]] == 1 & b.foldable[b.a2[i]] == 1 & is_defined, || {
                    b.foldable[i] = 1;
                    b.value[i] = Fn(op).call(left, right);
                });
            }
        });
    })
}

/// Gives `#{ hash, canonical }` for the rows of an `arena`: a hash of each row's expression, and the first row that
/// is the same expression.
fn common_subexpressions(table) { // -> Map
    let n = table.kinds.len();
    let binary = global::BINARY;
    let hashed = by_level("hash_rows", table, ["hash"], |b, i| {
        let hash = u32(0x811c9dc5);
        let absorb = |word| { hash = (hash ^ word) * 0x01000193; };
        absorb.call(b.kinds[i]);
        absorb.call(b.a0[i]);
        when(b.kinds[i] == binary, || { absorb.call(b.hash[b.a1[i]]); absorb.call(b.hash[b.a2[i]]); });
        b.hash[i] = hash;
    });
    let k = kernel("canonical_rows", #{ workgroup: 256 }, || {
        let b = declare(table + hashed);
        let canonical = output("canonical", U32, n);
        let key = |row| [b.hash[row], b.kinds[row], b.a0[row], b.hash[b.a1[row]], b.hash[b.a2[row]]];
        block::for_each(n, |i| {
            let own = key.call(i);
            each(0..=i, |j| {
                let same = bool(true);
                for (part, at) in key.call(j) { same &= part == own[at]; }
                when(same, || { canonical[i] = j; break_loop(); });
            });
        });
    });
    hashed + check(launch(k, table + hashed))
}

/// Gives the graph of an array of `statements`, each a map with any of `defines` (a name), `uses` (names) and `body`
/// (statements). Node 0 is the root, and the statements follow in prefix order. Edges of kind 1 run from the root to
/// each statement that defines nothing, and edges of kind 2 from a use to its definition.
fn use_graph(statements) { // -> Map
    let found = #{ nodes: 1, edges: [] };
    found.add_statements(statements, #{});
    graph::csr(found.nodes, found.edges)
}

private fn add_statements(statements, scope) {
    for statement in statements {
        let node = this.nodes;
        this.nodes += 1;
        if "uses" in statement {
            for name in statement.uses { if name in scope { this.edges.push([node, scope[name], 2]); } }
        }
        if "body" in statement { this.add_statements(statement.body, scope); }
        if "defines" in statement { scope[statement.defines] = node; } else { this.edges.push([0, node, 1]); }
    }
}

/// Gives an array of the set of live nodes in a `use_graph`, first at the start and then after each round.
fn liveness(uses) { // -> Array
    graph::fixpoint(pack_nodes([0], uses.nodes), uses.nodes, |live| {
        let reached = check(primitives::edge(uses, live, 1 | 2)).frontier_out;
        tabulate(U32, live.len(), |word| live[word] | reached[word])
    })
}
