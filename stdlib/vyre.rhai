//! The real programs of `vyre-primitives`, which need `--backend vyre-bridge`. Each function takes what that of
//! `std/primitives` takes, and launches with the grid that vyre's own tests use.
import "std/bitset" as bitset;
import "std/text" as text;

/// A launch of vyre's `bitset_popcount`, which writes `count_words`.
fn bitset_popcount(words) { // -> Launch
    let n = words.len();
    launch(backend_kernel("bitset_popcount", #{ words: n }), #{ input: words, count_words: zeros(U32, n) })
}

/// A launch of vyre's `edge`, which writes `frontier_out`.
fn edge(graph, frontier, allow) { // -> Launch
    let n = graph.nodes;
    let shape = #{ node_count: n, edge_count: graph.offsets[n], edge_kind_mask: allow };
    launch(backend_kernel("edge", shape), #{
        pg_nodes: zeros(U32, n), pg_edge_offsets: graph.offsets, pg_edge_targets: graph.targets,
        pg_edge_kind_mask: graph.kinds, pg_node_tags: zeros(U32, n),
        frontier_in: frontier, frontier_out: zeros(U32, bitset::words(n)),
    }, #{ grid: max(1, n) })
}

/// A launch of vyre's `line_splice_classify`, which reads four bytes to a word and writes `kept_mask_out`.
fn line_splice_classify(source) { // -> Launch
    classify("line_splice_classify", text::byte_count(source), pack_bytes(source))
}

/// The same for vyre's `line_splice_classify_u8`, which reads the bytes one by one.
fn line_splice_classify_u8(source) { // -> Launch
    classify("line_splice_classify_u8", text::byte_count(source), if type_of(source) == "string" { bytes(source) } else { source })
}

private fn classify(name, n, given) {
    launch(backend_kernel(name, #{ byte_count: n }), #{ bytes_in: given, kept_mask_out: zeros(U32, max(1, n)) })
}

/// A launch of vyre's `planar_rewrite_schedule`, which writes `chosen`.
fn planar_rewrite_schedule(candidates, h, w, k) { // -> Launch
    launch(backend_kernel("planar_rewrite_schedule", #{ h: h, w: w, k: k }), #{ candidates: candidates, chosen: zeros(U32, h * w) })
}

/// A launch of vyre's `rle_segment_lengths`, which writes `segment_lengths_out` and `segment_values_out`.
fn rle_segment_lengths(segments) { // -> Launch
    let n = segments.len();
    let k = backend_kernel("rle_segment_lengths", #{ segment_count: n });
    launch(k, #{ segments_in: segments, segment_lengths_out: zeros(U32, n), segment_values_out: zeros(U32, n) })
}
