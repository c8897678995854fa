// Queues and fixpoints over graphs, against plain searches of their edge lists.
import "std/bitset" as bitset;
import "std/graph" as graph;
const SHAPES = ["chain", "star", "sparse", "dense"];
const SIZES = [1, 33, 130];

fn edges_of(shape, n) {
    switch shape {
        "chain" => iota(U32, n - 1).to_array().map(|v| [v, v + 1]),
        "star" => iota(U32, n).to_array().map(|v| [0, v]),
        "sparse" => graph::random_edges(n, 2 * n / 3),
        "dense" => graph::random_edges(n, 3 * n),
    }
}

fn padded(items, slots) { items.pad(slots, graph::NONE); items }

/// Each node's hops from `source`.
fn depths(n, edges, source) {
    let neighbours = [];
    neighbours.pad(n, []);
    for edge in edges { neighbours[edge[0]].push(edge[1]); }
    let found = padded([], n);
    found[source] = 0;
    let waiting = [source];
    while !waiting.is_empty() {
        let v = waiting.shift();
        for next in neighbours[v] { if found[next] == graph::NONE { found[next] = found[v] + 1; waiting.push(next); } }
    }
    found
}

test("compressed rows", || assert_eq(graph::csr(4, [[2, 0, 8], [0, 3], [2, 1, 4]]), #{
    nodes: 4, offsets: [0, 1, 1, 3, 3], targets: [3, 0, 1], kinds: [1, 8, 4],
}));

matrix("a frontier as a queue", #{ n: [1, 20, 33, 2100] }, |c| {
    let frontier = pack_nodes([0, c.n - 1] + random(U32, c.n / 2, 0, c.n).to_array(), c.n);
    let members = bitset::members(frontier);
    let want = #{ queue: padded(members, c.n), length: [members.len()] };
    check(graph::enqueue(frontier, c.n), #{ expect: want, unordered: ["queue"] });
});

test("a queue that is too short is filled, and the rest are counted", || {
    check(graph::enqueue(pack_nodes([33, 35, 40, 63], 64), 3), #{ expect: #{ queue: [33, 35, 40], length: [4] } });
});

matrix("a search by queues", #{ shape: ["star", "dense"], n: SIZES + [400] }, |c| {
    let edges = edges_of(c.shape, c.n);
    let rows = graph::csr(c.n, edges);
    let hops = depths(c.n, edges, 0);
    let nodes = iota(U32, c.n).to_array();
    let queue = tensor(U32, [0]);
    let visited = pack_nodes([0], c.n);
    for level in 1..=c.n {
        let next = nodes.filter(|v| hops[v] == level);
        let seen = pack_nodes(nodes.filter(|v| hops[v] <= level), c.n);
        let want = #{ next: padded(next, c.n), length: [next.len()], visited: seen };
        let got = check(graph::expand(rows, queue, visited), #{ expect: want, unordered: ["next"] });
        if next.is_empty() { break; }
        queue = got.next[0..got.length[0]];
        visited = got.visited;
    }
});

matrix("breadth-first search in one launch", #{ shape: SHAPES, n: SIZES }, |c| {
    let edges = edges_of(c.shape, c.n);
    let source = if c.shape == "star" { 0 } else { c.n / 3 };
    check(graph::breadth_first(graph::csr(c.n, edges), source), #{ expect: #{ depths: depths(c.n, edges, source) } });
});

matrix("connected components", #{ shape: SHAPES, n: SIZES }, |c| {
    let edges = edges_of(c.shape, c.n);
    // The oracle is a union-find in which the lesser root wins.
    let parents = iota(U32, c.n).to_array();
    let root = |v| { while parents[v] != v { v = parents[v]; } v };
    for edge in edges {
        let roots = [root.call(edge[0]), root.call(edge[1])];
        parents[max(roots[0], roots[1])] = min(roots[0], roots[1]);
    }
    assert_eq(graph::components(graph::csr(c.n, edges)), tabulate(U32, c.n, root));
});
