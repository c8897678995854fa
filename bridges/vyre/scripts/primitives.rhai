// The real programs of vyre-primitives. Each is held to the answers in vyre's own tests, and on generated inputs to
// the kernel of `std/primitives`, which was written apart from it.
import "std/edge_kind" as kind;
import "std/graph" as graph;
import "std/primitives" as ours;
import "std/vyre" as vyre;
const SIZES = [1, 31, 33, 255, 257, 700];

fn cells(count, marked) { tabulate(U32, count, |cell| if cell in marked { 1 } else { 0 }) }

cases("popcount, stated", [#{ x: [0xffffffff, 0, 0xaa, 0xaa55], want: [32, 0, 4, 8] }, #{ x: zeros(U32, 16).to_array(), want: zeros(U32, 16) }], |c| {
    check(vyre::bitset_popcount(tensor(U32, c.x)), #{ expect: #{ count_words: c.want } });
});
matrix("popcount", #{ n: SIZES }, |c| {
    let words = corpus::mixed(U32, c.n + 7);
    check(vyre::bitset_popcount(words), #{ oracle: ours::bitset_popcount(words) });
});

cases("edge, stated", [#{ allow: kind::ASSIGNMENT, want: 2 }, #{ allow: kind::CALL_ARG, want: 0 }], |c| {
    let pair = graph::csr(2, [[0, 1, kind::ASSIGNMENT]]);
    check(vyre::edge(pair, pack_nodes([0], 2), c.allow), #{ expect: #{ frontier_out: [c.want] } });
});
matrix("edge", #{ n: [1, 31, 33, 70], allow: [kind::CALL_ARG, kind::ASSIGNMENT | kind::RETURN] }, |c| {
    let edges = graph::csr(c.n, [[0, 0, 7], [0, c.n + 5, 7]] + graph::random_edges(c.n, 3 * c.n));
    let sources = pack_nodes([0, c.n - 1] + random(U32, c.n / 2, 0, c.n).to_array(), c.n);
    check(vyre::edge(edges, sources, c.allow), #{ oracle: ours::edge(edges, sources, c.allow) });
});

cases("line splices, stated", [
    #{ text: "abcd", mask: [1, 1, 1, 1] }, #{ text: "ab\\\ncd", mask: [1, 1, 0, 0, 1, 1] }, #{ text: "\\\r\na", mask: [0, 0, 0, 1] },
    #{ text: "\\\ra", mask: [0, 0, 1] }, #{ text: "\\\n\r", mask: [0, 0, 1] }, #{ text: "\\\\\n", mask: [1, 0, 0] },
    #{ text: "\r\n\\", mask: [1, 1, 1] },
], |c| for run in [vyre::line_splice_classify(c.text), vyre::line_splice_classify_u8(c.text)] {
    check(run, #{ expect: #{ kept_mask_out: c.mask } });
});
matrix("line splices in bytes that are no text", #{ n: SIZES }, |c| {
    let source = concat([tensor(U8, [0xff]), take(tensor(U8, [0x5c, 0x0d, 0x0a, 0xff, 0]), random(U32, c.n, 0, 5))]);
    for run in [vyre::line_splice_classify(source), vyre::line_splice_classify_u8(source)] {
        check(run, #{ oracle: ours::line_splice_classify(source) });
    }
});

// In the last, the two windows share a cell, though vyre promises that none do.
cases("planar schedule, stated", [#{ side: 3, k: 1, at: [] }, #{ side: 4, k: 1, at: [0, 10] }, #{ side: 3, k: 2, at: [1, 3] }], |c| {
    let marked = cells(c.side * c.side, c.at);
    check(vyre::planar_rewrite_schedule(marked, c.side, c.side, c.k), #{ expect: #{ chosen: marked } });
});
matrix("planar schedule", #{ h: [1, 13], w: [1, 21], k: [1, 2, 4] }, |c| {
    let wanted = concat([tensor(U32, [7]), random(U32, c.h * c.w - 1, 0, 3)]);
    check(vyre::planar_rewrite_schedule(wanted, c.h, c.w, c.k), #{ oracle: ours::planar_rewrite_schedule(wanted, c.h, c.w, c.k) });
});

cases("run lengths, stated", [
    #{ x: [0x5aa, 0xa55], lengths: [5, 10], values: [0xaa, 0x55] }, #{ x: [0, 0x1ff], lengths: [0, 1], values: [0, 0xff] },
], |c| {
    let want = #{ segment_lengths_out: c.lengths, segment_values_out: c.values };
    check(vyre::rle_segment_lengths(tensor(U32, c.x)), #{ expect: want });
});
matrix("run lengths", #{ n: SIZES }, |c| {
    let segments = corpus::mixed(U32, c.n + 7);
    check(vyre::rle_segment_lengths(segments), #{ oracle: ours::rle_segment_lengths(segments) });
});
