//! vyre's five primitives, with its buffer names and order. Every buffer is u32, and the outputs start zeroed.
import "std/bitset" as bitset;
import "std/block" as block;
import "std/text" as text;

/// A launch whose `count_words` is the number of set bits in each of `words`.
fn bitset_popcount(words) { // -> Launch
    let n = words.len();
    let k = kernel("bitset_popcount", #{ workgroup: 256 }, || {
        let given = input("input", U32, n);
        let counts = inout("count_words", U32, n);
        block::for_each(n, |i| { counts[i] = popcount(given[i]); });
    });
    launch(k, #{ input: words, count_words: zeros(U32, n) })
}

/// A launch whose `frontier_out` is the set of nodes that are one hop from the set `frontier`, along edges whose
/// kind shares a bit with `allow`. `graph` is from `graph::csr`; an edge to a node that it lacks is ignored.
fn edge(graph, frontier, allow) { // -> Launch
    let n = graph.nodes;
    let k = kernel("edge", #{ workgroup: 256 }, || {
        input("nodes", U32, n);
        let offsets = input("offsets", U32, n + 1);
        let targets = input("targets", U32, graph.targets.len());
        let kinds = input("kinds", U32, graph.kinds.len());
        input("tags", U32, n);
        let sources = input("frontier_in", U32, bitset::words(n));
        let reached = inout("frontier_out", U32, bitset::words(n));
        let v = group_id();
        when(v < n & bitset::has(sources, v), || block::share_out(offsets[v], offsets[v + 1], |e| {
            when((kinds[e] & allow) != 0 & targets[e] < n, || { bitset::insert(reached, targets[e]); });
        }));
    });
    launch(k, #{
        nodes: zeros(U32, n), offsets: graph.offsets, targets: graph.targets, kinds: graph.kinds, tags: zeros(U32, n),
        frontier_in: frontier, frontier_out: zeros(U32, bitset::words(n)),
    }, #{ grid: max(1, n) })
}

/// A launch whose `kept_mask_out` has a word for each byte of `source`, which is a string or a U8 tensor: 0 for the
/// bytes of a backslash and the LF, CR or CR LF after it, and 1 for the others.
fn line_splice_classify(source) { // -> Launch
    const BACKSLASH = 0x5c;
    const CR = 0x0d;
    const LF = 0x0a;
    let n = text::byte_count(source);
    let packed = pack_bytes(source);
    let k = kernel("line_splice_classify", #{ workgroup: 256 }, || {
        let words = input("bytes_in", U32, packed.len());
        let kept = inout("kept_mask_out", U32, max(1, n));
        // An index before the text wraps to one far after it.
        let byte = |at| when(at < n, || text::byte_at(words, at), || 0);
        block::for_each(n, |i| {
            let near = [i - 2, i - 1, i, i + 1].map(|at| byte.call(at));
            let opens = near[2] == BACKSLASH & (near[3] == LF | near[3] == CR);
            let follows = near[1] == BACKSLASH & (near[2] == LF | near[2] == CR);
            let closes = near[0] == BACKSLASH & near[1] == CR & near[2] == LF;
            kept[i] = select(opens | follows | closes, 0, 1);
        });
    });
    launch(k, #{ bytes_in: packed, kept_mask_out: zeros(U32, max(1, n)) })
}

/// A launch that scans the `h` by `w` grid `candidates` row by row, and sets `chosen` to 1 at each nonzero cell that
/// has no chosen cell less than `k` above it and to its left. This is vyre's rule, and its windows can overlap.
fn planar_rewrite_schedule(candidates, h, w, k) { // -> Launch
    schedule(candidates, h, w, k, 0)
}

/// The same as `planar_rewrite_schedule`, but it looks above and to the right too, so no two `k` by `k` windows meet.
fn planar_disjoint_schedule(candidates, h, w, k) { // -> Launch
    schedule(candidates, h, w, k, k - 1)
}

private fn schedule(candidates, h, w, k, rightward) {
    if h < 1 || w < 1 || k < 1 { throw "a planar schedule needs `h`, `w` and `k` of at least 1"; }
    let scan = kernel("planar_schedule", #{ workgroup: 256 }, || {
        let wanted = input("candidates", U32, h * w);
        let chosen = inout("chosen", U32, h * w);
        when(gid() == 0, || each(0..h * w, |cell| {
            let row = cell / w;
            let column = cell % w;
            let free = wanted[cell] != 0;
            each(saturating_sub(row, k - 1)..=row, |r| {
                each(saturating_sub(column, k - 1)..=min(column + rightward, w - 1), |c| {
                    free &= chosen[r * w + c] == 0;
                });
            });
            chosen[cell] = cast(free, U32);
        }));
    });
    launch(scan, #{ candidates: candidates, chosen: zeros(U32, h * w) })
}

/// A launch that splits each word of `segments`: its low byte goes to `segment_values_out`, and the rest to
/// `segment_lengths_out`.
fn rle_segment_lengths(segments) { // -> Launch
    let n = segments.len();
    let k = kernel("rle_segment_lengths", #{ workgroup: 256 }, || {
        let given = input("segments_in", U32, n);
        let lengths = inout("segment_lengths_out", U32, n);
        let values = inout("segment_values_out", U32, n);
        block::for_each(n, |i| { lengths[i] = given[i] >> 8; values[i] = given[i] & 255; });
    });
    launch(k, #{ segments_in: segments, segment_lengths_out: zeros(U32, n), segment_values_out: zeros(U32, n) })
}
