//! The registers that the hardware provides.

use super::{Gate, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
#[rustfmt::skip]
pub enum Special {
    Tid, Ntid, Ctaid, Nctaid,
    Laneid, Warpid, Nwarpid, Smid, Nsmid, Gridid,
    LanemaskEq, LanemaskLe, LanemaskLt, LanemaskGe, LanemaskGt,
    Clock, ClockHi, Clock64, Globaltimer, GlobaltimerLo, GlobaltimerHi,
    TotalSmemSize, DynamicSmemSize, AggrSmemSize, CurrentGraphExec,
    ReservedSmemOffsetBegin, ReservedSmemOffsetEnd, ReservedSmemOffsetCap,
    Clusterid, Nclusterid, ClusterCtaid, ClusterNctaid, ClusterCtarank, ClusterNctarank, IsExplicitCluster,
    #[strum(disabled)] ReservedSmemOffset(u8),
    #[strum(disabled)] Envreg(u8),
    #[strum(disabled)] Pm(u8),
    #[strum(disabled)] Pm64(u8),
}

use Special::*;

impl Special {
    pub fn named(name: &str) -> Option<Self> {
        let name = name.strip_prefix('%')?;
        let number =
            |stem, suffix, count| name.strip_prefix(stem)?.strip_suffix(suffix)?.parse().ok().filter(|&it| it < count);
        (name.parse().ok())
            .or_else(|| number("envreg", "", 32).map(Envreg))
            .or_else(|| number("pm", "", 8).map(Pm))
            .or_else(|| number("pm", "_64", 8).map(Pm64))
            .or_else(|| number("reserved_smem_offset_", "", 2).map(ReservedSmemOffset))
    }

    pub fn ty(self) -> Type {
        match self {
            Gridid | Clock64 | Globaltimer | Pm64(_) | CurrentGraphExec => Type::U64,
            ReservedSmemOffsetBegin
            | ReservedSmemOffsetEnd
            | ReservedSmemOffsetCap
            | ReservedSmemOffset(_)
            | Envreg(_) => Type::B32,
            IsExplicitCluster => Type::Pred,
            _ => Type::U32,
        }
    }

    /// Whether it has the parts `.x`, `.y` and `.z`.
    pub fn is_vector(self) -> bool {
        matches!(self, Tid | Ntid | Ctaid | Nctaid | Clusterid | Nclusterid | ClusterCtaid | ClusterNctaid)
    }

    pub fn gate(self) -> Gate {
        match self {
            ReservedSmemOffsetBegin | ReservedSmemOffsetEnd | ReservedSmemOffsetCap | ReservedSmemOffset(_) => {
                Gate::Since((7, 6), 80)
            }
            Clusterid | Nclusterid | ClusterCtaid | ClusterNctaid | ClusterCtarank | ClusterNctarank
            | IsExplicitCluster => Gate::Since((7, 8), 90),
            AggrSmemSize => Gate::Since((8, 1), 90),
            CurrentGraphExec => Gate::Since((8, 0), 50),
            _ => Gate::Open,
        }
    }

    /// Whether early PTX made it narrower, so that `mov` may still read it as such.
    pub fn was_narrower(self) -> bool {
        matches!(self, Tid | Ntid | Ctaid | Nctaid | Gridid)
    }
}
