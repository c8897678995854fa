// vyre's five primitives: first the cases of its own tests, then generated ones of awkward sizes.
import "std/edge_kind" as kind;
import "std/graph" as graph;
import "std/primitives" as primitives;
import "./oracles/primitives" as oracle;
const SIZES = [1, 31, 33, 255, 257, 700];

fn gives(run, outputs) { check(run, #{ expect: outputs }) }
fn cells(count, marked) { tabulate(U32, count, |cell| if cell in marked { 1 } else { 0 }) }

test("popcount, stated", || {
    gives(primitives::bitset_popcount(tensor(U32, [0xffffffff, 0, 0xaa, 0xaa55])), #{ count_words: [32, 0, 4, 8] });
    gives(primitives::bitset_popcount(zeros(U32, 16)), #{ count_words: zeros(U32, 16) });
});
matrix("popcount", #{ n: SIZES }, |c| {
    let words = random(U32, c.n, 1, 1 << 32);
    gives(primitives::bitset_popcount(words), #{ count_words: oracle::bit_counts(words) });
});

test("edge, stated", || {
    let pair = graph::csr(2, [[0, 1, kind::ASSIGNMENT]]);
    gives(primitives::edge(pair, pack_nodes([0], 2), kind::ASSIGNMENT), #{ frontier_out: [2] });
    gives(primitives::edge(pair, pack_nodes([0], 2), kind::CALL_ARG), #{ frontier_out: [0] });
    gives(primitives::edge(graph::csr(0, []), pack_nodes([], 0), kind::ANY), #{ frontier_out: [0] });
});
matrix("edge", #{ n: [1, 31, 33, 400], allow: [kind::CALL_ARG, kind::ASSIGNMENT | kind::RETURN] }, |c| {
    // Node 0 has more edges than a workgroup has threads, and some lead out of the graph.
    let hub = iota(U32, 300).to_array().map(|e| [0, (e + 150) % 300 * 2 + c.n % 2, 1 + e % 3]);
    let edges = hub + graph::random_edges(c.n, c.n);
    let sources = [0, c.n - 1] + random(U32, c.n / 2, 0, c.n).to_array();
    let hop = primitives::edge(graph::csr(c.n, edges), pack_nodes(sources, c.n), c.allow);
    gives(hop, #{ frontier_out: oracle::one_hop(c.n, edges, sources, c.allow) });
});

test("line splices, stated", || for row in [
    ["abcd", [1, 1, 1, 1]], ["ab\\\ncd", [1, 1, 0, 0, 1, 1]], ["\\\r\na", [0, 0, 0, 1]], ["\\\ra", [0, 0, 1]],
    ["\\\n\r", [0, 0, 1]], ["\\\\\n", [1, 0, 0]], ["\r\n\\", [1, 1, 1]], ["", [0]],
] { gives(primitives::line_splice_classify(row[0]), #{ kept_mask_out: row[1] }); });
matrix("line splices", #{ n: SIZES }, |c| {
    let source = random(U32, c.n, 0, 4).to_array().reduce(|text, pick| text + "\\\r\na"[pick], "");
    gives(primitives::line_splice_classify(source), #{ kept_mask_out: oracle::splice_mask(source) });
});
test("line splices in bytes that are no text", || {
    gives(primitives::line_splice_classify(tensor(U8, [0xff, 0x5c, 0x0a, 0, 0x80])), #{ kept_mask_out: [1, 0, 0, 1, 1] });
});

test("planar schedule, stated", || {
    gives(primitives::planar_rewrite_schedule(cells(9, []), 3, 3, 1), #{ chosen: cells(9, []) });
    gives(primitives::planar_rewrite_schedule(cells(16, [0, 10]), 4, 4, 1), #{ chosen: cells(16, [0, 10]) });
});
test("vyre's planar rule lets windows overlap, and the disjoint rule does not", || {
    gives(primitives::planar_rewrite_schedule(cells(9, [1, 3]), 3, 3, 2), #{ chosen: cells(9, [1, 3]) });
    gives(primitives::planar_disjoint_schedule(cells(9, [1, 3]), 3, 3, 2), #{ chosen: cells(9, [1]) });
});
matrix("planar schedule", #{ h: [1, 13], w: [1, 21], k: [1, 2, 4] }, |c| {
    let wanted = concat([random(U32, c.h * c.w - 1, 0, 3), tensor(U32, [7])]);
    let want = |disjoint| #{ chosen: oracle::schedule(wanted, c.w, c.k, disjoint) };
    gives(primitives::planar_rewrite_schedule(wanted, c.h, c.w, c.k), want.call(false));
    let got = gives(primitives::planar_disjoint_schedule(wanted, c.h, c.w, c.k), want.call(true));
    assert_eq(oracle::deepest_overlap(got.chosen, c.w, c.k), 1);
});

fn splits(segments, lengths, values) {
    gives(primitives::rle_segment_lengths(segments), #{ segment_lengths_out: lengths, segment_values_out: values })
}
test("run lengths, stated", || {
    splits(tensor(U32, [0x5aa, 0xa55]), [5, 10], [0xaa, 0x55]);
    splits(tensor(U32, [0, 0x1ff]), [0, 1], [0, 0xff]);
});
matrix("run lengths", #{ n: SIZES }, |c| {
    let segments = random(U32, c.n, 0, 1 << 32);
    splits(segments, segments.map(U32, |word| word / 256), segments.map(U32, |word| word % 256));
});
