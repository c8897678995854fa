//! Directed graphs in compressed sparse rows: work queues, breadth-first search and connected components.
import "std/bitset" as bitset;
import "std/block" as block;

/// What an empty slot of a queue holds, and the depth of a node that was not reached.
export const NONE = 0xffffffff;

/// Gives `#{ nodes, offsets, targets, kinds }` for `nodes` nodes and an array of edges `[from, to]` or
/// `[from, to, kind]`. The kind is 1 if left out. `targets` and `kinds` are padded to one element.
fn csr(nodes, edges) { // -> Map
    let rows = [];
    rows.pad(nodes, []);
    for edge in edges { rows[edge[0]].push([edge[1], edge.get(2) ?? 1]); }
    let offsets = [0];
    let sorted = [];
    for row in rows { sorted += row; offsets.push(sorted.len()); }
    sorted.pad(1, [0, 0]);
    #{
        nodes: nodes, offsets: tensor(U32, offsets),
        targets: tensor(U32, sorted.map(|edge| edge[0])), kinds: tensor(U32, sorted.map(|edge| edge[1])),
    }
}

/// Gives an array of `count` random edges `[from, to, kind]` among `nodes` nodes, with kinds from 1 to 7.
fn random_edges(nodes, count) { // -> Array
    let ends = random(U32, 2 * count, 0, 1 << 30);
    let kinds = random(U32, count, 1, 8);
    let edges = [];
    for (kind, e) in kinds { edges.push([ends[2 * e] % nodes, ends[2 * e + 1] % nodes, kind]); }
    edges
}

/// In a kernel: declares the inputs `offsets` and `targets`, and gives a closure `|v, body|` that calls `body` with
/// the target of each edge from `v`.
fn declare_edges(graph) { // -> FnPtr
    let offsets = input("offsets", U32, graph.nodes + 1);
    let targets = input("targets", U32, graph.targets.len());
    |v, body| each(offsets[v]..offsets[v + 1], |e| { body.call(targets[e]); })
}

/// A launch that puts the members of the set `frontier` into `queue`, which has `capacity` slots, in any order.
/// `length` counts them all, even those that found no room.
fn enqueue(frontier, capacity) { // -> Launch
    let k = kernel("enqueue", #{ workgroup: 64 }, || {
        let set = input("frontier", U32, frontier.len());
        let queue = inout("queue", U32, capacity);
        let length = inout("length", U32, 1);
        block::for_each(frontier.len(), |i| {
            let word = set[i];
            let slot = atomic_add(length, 0, popcount(word));
            repeat_while(|| word != 0 & slot < capacity, || {
                queue[slot] = 32 * i + ctz(word);
                word &= word - 1;
                slot += 1;
            });
        });
    });
    let values = #{ frontier: frontier, queue: full(U32, capacity, global::NONE), length: [0] };
    launch(k, values, #{ grid: block::groups(frontier.len(), 64) })
}

/// A launch that follows each edge from the nodes in the tensor `queue`. Each target that the set `visited` lacks is
/// added to it and, once, to the queue `next`, in any order. `length` counts them.
fn expand(graph, queue, visited) { // -> Launch
    let k = kernel("expand", #{ workgroup: 64 }, || {
        let for_targets = declare_edges(graph);
        let sources = input("queue", U32, queue.len());
        let seen = inout("visited", U32, visited.len());
        let next = inout("next", U32, graph.nodes);
        let length = inout("length", U32, 1);
        block::for_each(queue.len(), |i| for_targets.call(sources[i], |target| {
            when(bitset::insert(seen, target), || { next[atomic_add(length, 0, 1)] = target; });
        }));
    });
    launch(k, #{
        offsets: graph.offsets, targets: graph.targets, queue: queue, visited: visited,
        next: full(U32, graph.nodes, global::NONE), length: [0],
    }, #{ grid: block::groups(queue.len(), 64) })
}

/// A launch whose `depths` is each node's least number of hops from `source`, or `NONE`. The whole search is one
/// kernel, with a grid barrier after each level.
fn breadth_first(graph, source) { // -> Launch
    let n = graph.nodes;
    let none = global::NONE;
    let k = kernel("breadth_first", #{ workgroup: 64 }, || {
        let for_targets = declare_edges(graph);
        let depths = inout("depths", U32, n);
        let deepest = inout("deepest", U32, 1);
        let level = u32(0);
        // A thread that runs ahead can only raise `deepest` while it is at least `level`, so all leave together.
        repeat_while(|| atomic_load(deepest, 0) >= level, || {
            block::for_each(n, |v| when(atomic_load(depths, v) == level, || for_targets.call(v, |target| {
                when(atomic_min(depths, target, level + 1) == none, || { atomic_max(deepest, 0, level + 1); });
            })));
            grid_barrier();
            level += 1;
        });
    });
    let depths = tabulate(U32, n, |v| if v == source { 0 } else { none });
    launch(k, #{ offsets: graph.offsets, targets: graph.targets, depths: depths, deepest: [0] })
}

/// Applies `step` to the tensor `start` until it changes nothing, and gives an array of every state on the way, the
/// first and the repeated last included. Not settling within `rounds` steps is an error.
fn fixpoint(start, rounds, step) { // -> Array
    let states = [start];
    for _round in 0..rounds {
        states.push(step.call(states[-1]));
        if states[-1] == states[-2] { return states; }
    }
    throw `the fixpoint has not settled after ${rounds} rounds`;
}

/// Gives a tensor with the least node of each node's component, whichever way the edges point. It checks one launch
/// for each round.
fn components(graph) { // -> Tensor
    let n = graph.nodes;
    let k = kernel("lower_labels", #{ workgroup: 64 }, || {
        let for_targets = declare_edges(graph);
        let labels = input("labels", U32, n);
        let next = inout("next", U32, n);
        block::for_each(n, |v| for_targets.call(v, |target| {
            atomic_min(next, target, labels[labels[v]]);
            atomic_min(next, v, labels[labels[target]]);
        }));
    });
    let states = fixpoint(iota(U32, n), n + 1, |labels| {
        check(launch(k, #{ offsets: graph.offsets, targets: graph.targets, labels: labels, next: labels })).next
    });
    states[-1]
}
