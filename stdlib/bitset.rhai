//! Sets of numbers as u32 words, in which `v` is bit `v % 32` of word `v / 32`, as `pack_nodes` makes them.
import "std/block" as block;

/// Gives how many words hold `count` bits, and at least 1.
fn words(count) { // -> int
    block::groups(count, 32)
}

/// Gives the members of the tensor `set` as an array, in ascending order.
fn members(set) { // -> Array
    let found = [];
    for (word, at) in set {
        for bit in 0..32 { if word.get_bit(bit) { found.push(32 * at + bit); } }
    }
    found
}

/// In a kernel: whether the buffer `set` holds `v`.
fn has(set, v) { // -> Value
    ((set[v / 32] >> (v % 32)) & 1) == 1
}

/// In a kernel: adds `v` to the buffer `set` atomically, and gives whether it was new there.
fn insert(set, v) { // -> Value
    let bit = 1 << (v % 32);
    (atomic_or(set, v / 32, bit) & bit) == 0
}

/// A launch whose `out` is the set of indices where `predicate` holds of the tensor `x`.
fn where_true(x, predicate) { // -> Launch
    let k = kernel("where_true", #{ workgroup: 256 }, || {
        let values = input("x", x.element_type(), x.len());
        let out = inout("out", U32, words(x.len()));
        block::for_each(x.len(), |i| {
            let word = ballot(predicate.call(values[i]));
            when(lane_id() == 0, || { out[i / 32] = word; });
        });
    });
    launch(k, #{ x: x, out: zeros(U32, words(x.len())) }, #{ grid: block::groups(x.len(), 256) })
}

/// A launch whose `out` is the numbers below `count` that are not in `set`.
fn complement(set, count) { // -> Launch
    let k = kernel("complement", #{ workgroup: 256 }, || {
        let given = input("set", U32, words(count));
        let out = output("out", U32, words(count));
        block::for_each(words(count), |i| {
            let left = count - 32 * i;
            out[i] = !given[i] & select(left >= 32, 0xffffffff, (1 << left) - 1);
        });
    });
    launch(k, #{ set: set })
}

/// A launch that compares the sets `a` and `b`. Its `out` counts the members of only `a`, of both, and of only `b`.
fn overlap(a, b) { // -> Launch
    let k = kernel("overlap", #{ workgroup: 256 }, || {
        let left = input("a", U32, a.len());
        let right = input("b", U32, a.len());
        let out = inout("out", U32, 3);
        block::for_each(a.len(), |i| {
            for (part, slot) in [left[i] & !right[i], left[i] & right[i], !left[i] & right[i]] {
                atomic_add(out, slot, popcount(part));
            }
        });
    });
    launch(k, #{ a: a, b: b, out: zeros(U32, 3) }, #{ grid: block::groups(a.len(), 256) })
}
