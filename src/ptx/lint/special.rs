//! The registers that the hardware provides.

use super::{target::Gate, types::Type};

/// Name, type, vector width and gate.
const REGISTERS: &[(&str, &str, u32, Gate)] = &[
    ("%tid %ntid %ctaid %nctaid", "u32", 4, Gate::OPEN),
    ("%laneid %warpid %nwarpid %smid %nsmid %clock %clock_hi", "u32", 1, Gate::OPEN),
    ("%lanemask_eq %lanemask_le %lanemask_lt %lanemask_ge %lanemask_gt", "u32", 1, Gate::OPEN),
    ("%globaltimer_lo %globaltimer_hi %total_smem_size %dynamic_smem_size", "u32", 1, Gate::OPEN),
    ("%gridid %clock64 %globaltimer", "u64", 1, Gate::OPEN),
    ("%pm0 %pm1 %pm2 %pm3 %pm4 %pm5 %pm6 %pm7", "u32", 1, Gate::OPEN),
    ("%pm0_64 %pm1_64 %pm2_64 %pm3_64 %pm4_64 %pm5_64 %pm6_64 %pm7_64", "u64", 1, Gate::OPEN),
    (
        "%reserved_smem_offset_begin %reserved_smem_offset_end %reserved_smem_offset_cap",
        "b32",
        1,
        Gate::Since((7, 6), 80),
    ),
    ("%reserved_smem_offset_0 %reserved_smem_offset_1", "b32", 1, Gate::Since((7, 6), 80)),
    ("%clusterid %nclusterid %cluster_ctaid %cluster_nctaid", "u32", 4, Gate::Since((7, 8), 90)),
    ("%cluster_ctarank %cluster_nctarank", "u32", 1, Gate::Since((7, 8), 90)),
    ("%is_explicit_cluster", "pred", 1, Gate::Since((7, 8), 90)),
    ("%aggr_smem_size", "u32", 1, Gate::Since((8, 1), 90)),
    ("%current_graph_exec", "u64", 1, Gate::Since((8, 0), 50)),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    REGISTERS.iter().flat_map(|(names, ..)| names.split(' '))
}

pub fn named(name: &str) -> Option<(Type, u32, Gate)> {
    if name.strip_prefix("%envreg").and_then(|index| index.parse::<u8>().ok()).is_some_and(|index| index < 32) {
        return Some((Type::bits(32), 1, Gate::OPEN));
    }
    let &(_, ty, width, gate) = REGISTERS.iter().find(|(names, ..)| names.split(' ').any(|known| known == name))?;
    Some((Type::named(ty)?, width, gate))
}

/// Whether early PTX made it narrower, so that `mov` may still read it as such.
pub fn was_narrower(name: &str) -> bool {
    matches!(name.split('.').next(), Some("%tid" | "%ntid" | "%ctaid" | "%nctaid" | "%gridid"))
}
