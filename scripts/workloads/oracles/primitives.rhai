//! The five primitives in plain Rhai, each by another method than its kernel's.

fn bit_counts(words) {
    words.map(U32, |word| { let count = 0; while word > 0 { count += word % 2; word /= 2; } count })
}

/// `edges` are `[from, to, kind]`, and `sources` is an array of nodes.
fn one_hop(nodes, edges, sources, allow) {
    let taken = edges.filter(|edge| edge[0] in sources && (edge[2] & allow) != 0 && edge[1] < nodes);
    pack_nodes(taken.map(|edge| edge[1]), nodes)
}

/// Blanks out each splice, the longest kind first.
fn splice_mask(source) {
    source.replace("\\\r\n", "###");
    source.replace("\\\n", "##");
    source.replace("\\\r", "##");
    if source == "" { [0] } else { bytes(source).map(U32, |byte| if byte == '#'.to_int() { 0 } else { 1 }) }
}

/// Each chosen cell bars later ones below it: those to its right, and if `disjoint` those to its left too.
fn schedule(candidates, w, k, disjoint) {
    let barred = #{};
    let chosen = [];
    for (wanted, cell) in candidates {
        chosen.push(if wanted != 0 && `${cell / w},${cell % w}` !in barred { 1 } else { 0 });
        if chosen[-1] == 0 { continue; }
        for down in 0..k {
            for right in (if disjoint { 1 - k } else { 0 })..k { barred[`${cell / w + down},${cell % w + right}`] = 1; }
        }
    }
    chosen
}

/// The most `k` by `k` windows of chosen cells that cover any one cell.
fn deepest_overlap(chosen, w, k) {
    let depths = #{};
    for (is_chosen, cell) in chosen {
        for at in 0..is_chosen * k * k {
            let key = `${cell / w + at / k},${cell % w + at % k}`;
            depths[key] = (depths.get(key) ?? 0) + 1;
        }
    }
    depths.values().reduce(|most, depth| max(most, depth), 0)
}
